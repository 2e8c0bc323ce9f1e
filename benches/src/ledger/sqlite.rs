//! An SQLite file, with the settings that qb uses.

use std::path::PathBuf;

use anyhow::Result;
use qb_runtime::Store;
use rusqlite::{Connection, params};
use tempfile::TempDir;

use super::by_hand::{Database, Writes};
use super::payments::ENTITIES;

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    _folder: TempDir,
}

impl Sqlite {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("ledger.db");
        Store::sqlite(&path)?;
        let connection = Connection::open(&path)?;
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 8000",
        )?;
        Ok(Self {
            connection,
            path,
            _folder: folder,
        })
    }
}

fn key(account: usize) -> Vec<u8> {
    account.to_string().into_bytes()
}

impl Database for Sqlite {
    fn store(&self) -> Result<Store> {
        Ok(Store::sqlite(&self.path)?)
    }

    fn location(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn commit(&mut self, writes: &Writes) -> Result<()> {
        let transaction = self.connection.transaction()?;
        let prepare = |sql| transaction.prepare_cached(sql);
        {
            // `OR FAIL` spares an undo log for each statement.
            let mut put = prepare(match writes.revision {
                1 => {
                    "INSERT INTO qb_state (entities, key, revision, version, state) VALUES (?1, ?2, ?3, 1, ?4)"
                }
                _ => {
                    "UPDATE OR FAIL qb_state SET revision = ?3, state = ?4 WHERE entities = ?1 AND key = ?2"
                }
            })?;
            for &(account, balance) in &writes.states {
                put.execute(params![
                    ENTITIES,
                    key(account),
                    writes.revision,
                    balance.to_string()
                ])?;
            }
            let mut insert = prepare(
                "INSERT INTO qb_events (entities, key, id, due, tries, sender, wire, event)
                VALUES (?1, ?2, ?3, 0, 0, ?4, 'credit', ?5)",
            )?;
            for (id, payment) in &writes.stored {
                let sender = format!("{ENTITIES}/{}", payment.from).into_bytes();
                insert.execute(params![
                    ENTITIES,
                    key(payment.to),
                    id,
                    sender,
                    payment.amount.to_string()
                ])?;
            }
            let mut delete = prepare("DELETE FROM qb_events WHERE id = ?1")?;
            for (id, _) in &writes.handled {
                delete.execute([id])?;
            }
        }
        Ok(transaction.commit()?)
    }

    fn balances(&mut self) -> Result<Vec<u64>> {
        let mut select = self
            .connection
            .prepare("SELECT state FROM qb_state ORDER BY length(key), key")?;
        let states = select.query_map([], |row| row.get::<_, String>(0))?;
        states.map(|state| Ok(state?.parse()?)).collect()
    }

    fn stored_events(&mut self) -> Result<i64> {
        let count = "SELECT count(*) FROM qb_events";
        Ok(self.connection.query_one(count, [], |row| row.get(0))?)
    }
}
