//! Shows a running engine, through the socket that `Builder::console` opens.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use qb_top::{App, Client, draw, escape, escape_json, plain_text, watch};
use ratatui::crossterm::event::{self, Event};

const USAGE: &str = "\
Usage: qb-top [--once | --json] SOCKET

Shows the engine that was started with Builder::console(SOCKET).

  --once     print one snapshot as plain text
  --json     print one snapshot as JSON
  --help     print this
  --version  print the version
";
const KEY_POLL: Duration = Duration::from_millis(100);

fn main() -> ExitCode {
    let mut arguments = pico_args::Arguments::from_env();
    let outcome = if arguments.contains(["-h", "--help"]) {
        print(USAGE)
    } else if arguments.contains(["-V", "--version"]) {
        print(concat!("qb-top ", env!("CARGO_PKG_VERSION"), "\n"))
    } else {
        let (once, json) = (arguments.contains("--once"), arguments.contains("--json"));
        match arguments.finish().as_slice() {
            [path] if !path.as_encoded_bytes().starts_with(b"-") => run(path.into(), once, json),
            _ => {
                eprint!("{USAGE}");
                return ExitCode::from(2);
            }
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("qb-top: {}", escape(&error.to_string()));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(path: PathBuf, once: bool, json: bool) -> io::Result<()> {
    if !once && !json {
        return show(path);
    }
    let line = Client::connect(&path)?.fetch()?;
    let snapshot = qb_top::parse(&line)?;
    print(&if json {
        escape_json(&line) + "\n"
    } else {
        plain_text(&snapshot)
    })
}

/// A reader such as `head` may stop early.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn show(path: PathBuf) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return Err(io::Error::other(
            "the output is no terminal: use --once or --json",
        ));
    }
    let (mut app, updates) = (App::new(&path), watch(path));
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        let mut has_changed = true;
        while !app.has_quit() {
            for update in updates.try_iter() {
                app.update(update);
                has_changed = true;
            }
            if has_changed {
                terminal.draw(|frame| draw(frame, &mut app))?;
            }
            has_changed = event::poll(KEY_POLL)?;
            if has_changed && let Event::Key(key) = event::read()? {
                app.press(key);
            }
        }
        Ok(())
    });
    ratatui::restore();
    outcome
}
