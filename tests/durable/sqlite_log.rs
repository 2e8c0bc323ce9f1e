//! The write-ahead log, when the program opens the store's files itself and another process uses them.

use std::fs;
use std::path::Path;

use qb_runtime::Store;
use qb_runtime::testkit::Sim;

use crate::logbook::*;
use crate::programs::tool;

/// What the `sqlite3` shell prints, if it is installed.
fn shell(path: &Path, sql: &str) -> Option<String> {
    let output = tool("sqlite3")?.arg(path).arg(sql).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Some(String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

fn copy_folder(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

#[test]
fn no_write_is_lost_after_the_program_has_copied_the_files_and_a_shell_has_read_them() {
    let [folder, backup, after_crash] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let (path, sim) = (folder.path().join("test.db"), Sim::new(0));
    let book = logbooks(&sim, &Store::sqlite(&path).unwrap()).get(1);
    sim.run(book.note("before".into())).unwrap();
    copy_folder(folder.path(), backup.path());
    // A shell that believes itself alone truncates the index, which this process has mapped.
    let index = folder.path().join("test.db-shm");
    let padded = fs::metadata(&index).unwrap().len() * 4;
    let file = fs::File::options().write(true).open(&index);
    file.unwrap().set_len(padded).unwrap();
    let Some(rows) = shell(&path, "SELECT count(*) FROM qb_state") else {
        return;
    };
    assert_eq!(rows, "1");
    for _ in 1..100 {
        sim.run(book.note("after".into())).unwrap();
    }

    copy_folder(folder.path(), after_crash.path());
    let (sim, store) = (
        Sim::new(1),
        Store::sqlite(after_crash.path().join("test.db")),
    );
    let lines = sim.run(logbooks(&sim, &store.unwrap()).get(1).lines());
    assert_eq!(lines.unwrap().len(), 100);
    assert_eq!(fs::metadata(&index).unwrap().len(), padded);
}

#[test]
fn a_store_that_closes_leaves_the_programs_own_connection_its_locks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let (store, own) = (
        Store::sqlite(&path),
        rusqlite::Connection::open(&path).unwrap(),
    );
    own.execute_batch("CREATE TABLE own (n)").unwrap();
    drop(store.unwrap());
    if shell(&path, "SELECT * FROM own").is_some() {
        own.execute_batch("INSERT INTO own VALUES (7)").unwrap();
        assert_eq!(shell(&path, "SELECT * FROM own").unwrap(), "7");
    }
}

#[test]
fn the_last_store_to_close_removes_the_log_and_keeps_no_file_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("test.db");
    let open_files = || {
        let files = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let paths = files.filter_map(|file| fs::read_link(file.path()).ok());
        paths.filter(|open| open.parent() == path.parent()).count()
    };
    let first = Store::sqlite(&path).unwrap();
    drop(Store::sqlite(&path).unwrap());
    let after_one = open_files();
    (0..5).for_each(|_| drop(Store::sqlite(&path).unwrap()));
    assert_eq!(open_files(), after_one);
    drop(first);
    assert_eq!(open_files(), 0);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
