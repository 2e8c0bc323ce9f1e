use qb_runtime::Engine;

fn main() {
    let _ = Engine::builder().on_failure(async |failure| drop(failure.message().to_owned()));
}
