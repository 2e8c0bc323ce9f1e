//! A program whose tills can be made to fail, and the command.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use qb_runtime::ask::Backoff;
use qb_runtime::prelude::*;
use qb_runtime::store::{Log, Map};
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Entities, Store};
use serde_json::Value;

use crate::postgres_fixture::Postgres;

const DAY: Duration = Duration::from_secs(86_400);

#[actor]
pub struct Till {
    cents: u64,
    sales: Log<u64>,
    prices: Map<u64, u64>,
    tills: Entities<Till>,
    is_jammed: Arc<AtomicBool>,
}

#[actor(durable = self.cents, rows = [self.sales, self.prices])]
impl Till {
    #[call(wire)]
    pub fn take(&mut self, cents: u64) -> () {
        assert!(!self.is_jammed.load(Ordering::SeqCst), "jammed\x1b[2J");
        self.cents += cents;
        self.sales.push(cents);
        self.prices.insert(cents, 1);
    }

    #[call(wire)]
    pub fn pass(&mut self, to: String, cents: u64, #[ctx] ctx: &mut Ctx<Self>) -> () {
        self.tills.get(to).send(TillTake { cents });
        ctx.remind("close", DAY, TillTake { cents: 0 });
    }

    #[call]
    pub fn cents(&self) -> u64 {
        self.cents
    }

    #[workflow]
    pub async fn lend(flow: Flow<Self>) -> Result<(), BoxError> {
        flow.update("lend", |till, _| till.cents += 1000).await?;
        flow.undo_update("take back", |till, _| till.cents -= 1000);
        Ok(flow.sleep("term", DAY).await?)
    }
}

pub struct Program {
    pub engine: Engine,
    pub tills: Entities<Till>,
    pub is_jammed: Arc<AtomicBool>,
}

impl Program {
    pub fn start(location: &str) -> Self {
        let store = match location.contains("://") {
            true => Store::postgres(location),
            false => Store::sqlite(location),
        };
        let engine = Engine::builder()
            .cores(1)
            .on_failure(|_| ())
            .start()
            .unwrap();
        let is_jammed = Arc::new(AtomicBool::new(false));
        let shared = is_jammed.clone();
        let once = Backoff::exponential(DAY, DAY).attempts(1);
        let tills = engine
            .entities("tills")
            .store(&store.unwrap())
            .retry(once)
            .start(move |me| Till {
                cents: 0,
                sales: Log::new("sales"),
                prices: Map::new("prices"),
                tills: me.entities(),
                is_jammed: shared.clone(),
            });
        Self {
            tills: tills.unwrap(),
            engine,
            is_jammed,
        }
    }

    /// It wakes a till that sleeps, and makes none that is awake read the store.
    pub fn cents(&self, key: &str) -> u64 {
        self.tills.get(key).cents().wait().unwrap()
    }
}

/// With the path or the URL of a store that is yet to be made.
pub fn on_each_database(test: impl Fn(&str)) {
    let folder = tempfile::tempdir().unwrap();
    test(folder.path().join("tills.db").to_str().unwrap());
    Postgres::shared().inspect(|server| test(&server.new_url()));
}

/// The exit code, and all that was printed.
pub fn run_with(input: &str, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_qb-store"));
    let command = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // It may end without reading.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        text.chars().all(|it| it == '\n' || !it.is_control()),
        "{text:?}"
    );
    (output.status.code().unwrap(), text)
}

#[track_caller]
pub fn expect(code: i32, arguments: &[&str], parts: &[&str]) -> String {
    let (its_code, text) = run_with("", arguments);
    assert!(
        its_code == code && parts.iter().all(|part| text.contains(part)),
        "{arguments:?} gave {its_code}:\n{text}"
    );
    text
}

#[track_caller]
pub fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&expect(0, &[arguments, &["--json"]].concat(), &[])).unwrap()
}

/// Another process has no event to wait on.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about");
        thread::sleep(Duration::from_millis(20));
    }
}
