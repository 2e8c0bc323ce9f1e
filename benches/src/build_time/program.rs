//! The generated program. Every actor is spawned and gets each of its events, so that the compiler
//! must generate code for all of them. The last event is a request for the actor's total.

pub const HANDLERS: u64 = 10;

/// Templates, in which `$N` is the number of an actor or of a handler.
pub struct Dialect {
    pub name: &'static str,
    dependencies: &'static str,
    /// Holds the places `$EVENTS`, `$HANDLERS` and `$SENDS`.
    actor: &'static str,
    event: &'static str,
    handler: &'static str,
    send: &'static str,
    /// Holds the place `$CALLS`.
    main: &'static str,
    call: &'static str,
}

pub const QB: Dialect = Dialect {
    name: "qb",
    dependencies: r#"qb-runtime = { path = "../../../qb-runtime" }"#,
    actor: "
mod actor$N {
    use qb_runtime::prelude::*;
$EVENTS
    #[event(reply = u64)]
    struct Total;

    #[actor]
    struct Tally(u64);

    #[actor]
    impl Tally {
$HANDLERS
        #[on]
        fn total(&self, _: Total) -> u64 { self.0 }
    }

    pub fn run(engine: &Engine) -> u64 {
        let tally = engine.spawn(Tally(0));
$SENDS
        tally.ask(Total).wait().unwrap()
    }
}
",
    event: "    #[event] struct Add$N { amount: u64 }\n",
    handler: "        #[on] fn add$N(&mut self, event: Add$N) { self.0 += $N * event.amount; }\n",
    send: "        tally.send(Add$N { amount: 1 });\n",
    main: r#"
fn main() {
    let engine = qb_runtime::Engine::builder().cores(1).start().unwrap();
    let mut sum = 0;
$CALLS
    println!("{sum}");
}
"#,
    call: "    sum += actor$N::run(&engine);\n",
};

pub const KAMEO: Dialect = Dialect {
    name: "kameo",
    dependencies: r#"kameo = { version = "0.22", default-features = false, features = ["macros"] }
tokio = { version = "1", features = ["rt"] }"#,
    actor: "
mod actor$N {
    use kameo::prelude::*;
$EVENTS
    #[derive(Actor)]
    struct Tally(u64);

    #[kameo::messages]
    impl Tally {
$HANDLERS
        #[message]
        fn total(&self) -> u64 { self.0 }
    }

    pub async fn run() -> u64 {
        let tally = Tally::spawn(Tally(0));
$SENDS
        tally.ask(Total).send().await.unwrap()
    }
}
",
    // Kameo's macro declares an event for each handler.
    event: "",
    handler: "        #[message] fn add$N(&mut self, amount: u64) { self.0 += $N * amount; }\n",
    send: "        assert!(tally.tell(Add$N { amount: 1 }).try_send().is_ok());\n",
    main: r#"
fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut sum = 0;
$CALLS
    println!("{sum}");
}
"#,
    call: "    sum += runtime.block_on(actor$N::run());\n",
};

impl Dialect {
    pub fn manifest(&self) -> String {
        let Self {
            name, dependencies, ..
        } = self;
        format!(
            "[workspace]\n\n[package]\nname = \"in-{name}\"\nedition = \"2024\"\n\n[dependencies]\n{dependencies}\n"
        )
    }

    pub fn source(&self, actors: u64) -> String {
        let per_handler = |template| repeat(template, HANDLERS - 1);
        let actor = self
            .actor
            .replace("$EVENTS", &per_handler(self.event))
            .replace("$HANDLERS", &per_handler(self.handler))
            .replace("$SENDS", &per_handler(self.send));
        repeat(&actor, actors) + &self.main.replace("$CALLS", &repeat(self.call, actors))
    }
}

pub fn expected_sum(actors: u64) -> u64 {
    actors * (1..HANDLERS).sum::<u64>()
}

fn repeat(template: &str, count: u64) -> String {
    (1..=count)
        .map(|number| template.replace("$N", &number.to_string()))
        .collect()
}
