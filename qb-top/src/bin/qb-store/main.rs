//! Shows what a store holds and what is stuck in it, and acts on that, beside a running program.
#![forbid(unsafe_code)]

mod change;
mod console;
mod error;
mod look;
mod target;

use std::path::Path;
use std::process::ExitCode;

use qb_runtime::Store;

use self::console::Console;
use self::error::Error;
use self::target::Target;

const USAGE: &str = "\
Usage: qb-store STORE COMMAND [OPTIONS]

STORE is a SQLite file or a Postgres URL. Its program may be running.
ENTITY is a name and a key, such as orders/41. WHICH is that, or a name alone.

  list                  what waits for each name of entities
  list NAME             the keys that have a state
  show ENTITY           its state, rows, reminders, stored events and runs
  stuck [NAME]          runs that are failing or paused, and events that are set aside
  retry WHICH [EVENT]   try the events that are set aside at once, or the one with this id
  discard WHICH [EVENT] delete them, so that the events behind them go on
  cancel ENTITY [RUN]   cancel its runs, or one, so that they are undone
  erase ENTITY          have its program undo its runs, and delete all that it stores
  backup FILE           write a consistent copy to a new SQLite file

  --json     print JSON in place of tables
  --yes      do not ask before discard, cancel or erase
  --offline  with erase: delete the rows without the program
  --help     print this
  --version  print the version

Exit codes: 0 done, 1 failed, 2 wrong arguments, 3 not found, 4 not confirmed.
";

fn main() -> ExitCode {
    run(pico_args::Arguments::from_env()).map_or_else(Error::report, |()| ExitCode::SUCCESS)
}

/// No error repeats an argument that may be the URL, since that can hold a password.
fn run(mut arguments: pico_args::Arguments) -> Result<(), Error> {
    let console = Console {
        is_json: arguments.contains("--json"),
        is_confirmed: arguments.contains(["-y", "--yes"]),
    };
    let is_offline = arguments.contains("--offline");
    if arguments.contains(["-h", "--help"]) {
        return console.print(USAGE);
    } else if arguments.contains(["-V", "--version"]) {
        return console.print(concat!("qb-store ", env!("CARGO_PKG_VERSION"), "\n"));
    }
    let words = arguments.finish();
    let words: Option<Vec<_>> = words
        .iter()
        .map(|word| word.to_str().filter(|word| !word.starts_with("--")))
        .collect();
    let Some([location, command, rest @ ..]) = words.as_deref() else {
        return Err(Error::Usage);
    };
    let target = |text| Target::find(open(location)?, text);
    let number = |rest: &[&str]| match rest {
        [] => Ok(None),
        [number] => number.trim().parse().map(Some).or(Err(Error::Usage)),
        _ => Err(Error::Usage),
    };
    match (&*command.to_lowercase(), rest) {
        ("erase", [entity]) => change::erase(&console, &target(entity)?, is_offline),
        _ if is_offline => Err(Error::Usage),
        ("list", []) => look::overview(&console, &open(location)?),
        ("list", [name]) => look::keys(&console, &target(name)?),
        ("show", [entity]) => look::entity(&console, &target(entity)?),
        ("stuck", []) => look::stuck(&console, &open(location)?, None),
        ("stuck", [which]) => {
            target(which).and_then(|it| look::stuck(&console, &it.store, Some(&it)))
        }
        ("retry", [which, event @ ..]) => change::retry(&console, &target(which)?, number(event)?),
        ("discard", [which, event @ ..]) => {
            change::discard(&console, &target(which)?, number(event)?)
        }
        ("cancel", [entity, run @ ..]) => change::cancel(&console, &target(entity)?, number(run)?),
        ("backup", [file]) if !file.contains("://") => {
            change::back_up(&console, &open(location)?, file)
        }
        _ => Err(Error::Usage),
    }
}

/// A URL, or libpq's `key=value` form.
fn is_address(text: &str) -> bool {
    (text.contains("://") || text.contains('=') || text.contains('@')) && !Path::new(text).exists()
}

fn open(location: &str) -> Result<Store, Error> {
    Ok(match is_address(location) {
        true => Store::existing_postgres(location)?,
        false => Store::existing_sqlite(location)?,
    })
}
