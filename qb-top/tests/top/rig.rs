//! An engine with a console, and a qb-top that watches it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;
use qb_top::{App, Update, draw, watch};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

#[event]
pub struct Nap;

#[event(reply = ())]
pub struct Ping;

#[event]
pub struct Crash(pub &'static str);

/// Keeps the core until the other end is dropped.
#[event]
pub struct Block(pub mpsc::Receiver<()>);

/// Awaits the other, which then awaits this one.
#[event(reply = ())]
pub struct Visit(pub Addr<Subject>);

#[event(reply = Addr<Subject>)]
pub struct Spawn(pub &'static str, pub usize);

#[actor]
pub struct Subject;

#[actor]
impl Subject {
    #[on]
    async fn nap(&mut self, _: Nap) {
        _ = ask::sleep(HOUR).await;
    }

    #[on]
    fn ping(&self, _: Ping) {}

    #[on]
    fn crash(&self, Crash(why): Crash) -> Result<(), &'static str> {
        Err(why)
    }

    #[on]
    fn block(&self, Block(gate): Block) {
        _ = gate.recv();
    }

    #[on]
    async fn visit(&mut self, Visit(other): Visit, ctx: &mut Ctx<Self>) {
        _ = other.ask(Visit(ctx.addr())).await;
    }

    #[on]
    fn spawn(&self, Spawn(name, core): Spawn, ctx: &mut Ctx<Self>) -> Addr<Subject> {
        ctx.reserve_on(core).name(name).spawn(|| Subject)
    }
}

pub struct Rig {
    pub engine: Engine,
    pub path: PathBuf,
    pub directory: TempDir,
}

pub fn start(path: &Path, cores: usize) -> Engine {
    let builder = Engine::builder().cores(cores).on_failure(|_| ());
    builder
        .shutdown_timeout(Duration::from_millis(1))
        .console(path)
        .start()
        .unwrap()
}

impl Rig {
    pub fn new(cores: usize) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("qb.sock");
        Self {
            engine: start(&path, cores),
            path,
            directory,
        }
    }

    pub fn subject(&self, name: &str, core: usize) -> Addr<Subject> {
        let policy = Restart::on_failure().limit(1000, HOUR);
        let subject = self
            .engine
            .reserve_on(core)
            .name(name)
            .supervise(policy, || Subject);
        subject.started().wait().unwrap();
        subject
    }

    pub fn backlog(&self, name: &str, events: usize) {
        let subject = self.subject(name, 0);
        subject.send(Nap);
        (0..events).for_each(|_| subject.send(Ping));
    }
}

pub struct Top {
    pub app: App,
    updates: Receiver<Update>,
}

impl Top {
    pub fn new(path: &Path) -> Self {
        Self {
            app: App::new(path),
            updates: watch(path.to_owned()),
        }
    }

    pub fn screen_of(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| draw(frame, &mut self.app)).unwrap();
        let rows = terminal
            .backend()
            .buffer()
            .content
            .chunks(width.max(1).into());
        let row = |cells: &[ratatui::buffer::Cell]| cells.iter().map(|it| it.symbol()).collect();
        rows.map(row).collect::<Vec<String>>().join("\n")
    }

    /// The screen after these keys.
    pub fn press(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                '↓' => KeyCode::PageDown,
                _ => KeyCode::Char(key),
            };
            self.app.press(code.into());
        }
        self.screen_of(80, 24)
    }

    /// Takes updates until the screen has all of these on it.
    #[track_caller]
    pub fn until(&mut self, parts: &[&str]) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.app
                .update(self.updates.recv_timeout(PATIENCE).unwrap());
            let screen = self.press("");
            if parts.iter().all(|part| screen.contains(part)) {
                return screen;
            }
            assert!(Instant::now() < deadline, "{parts:?} never came:\n{screen}");
        }
    }
}

/// The first word of each row of the table.
pub fn rows(screen: &str) -> Vec<&str> {
    let below_titles = screen
        .lines()
        .skip_while(|line| !line.contains("1 Actors"))
        .skip(2);
    let rows = below_titles.filter(|line| !line.contains("q quit"));
    rows.filter_map(|line| line.split_whitespace().next())
        .collect()
}
