//! One test on every kind of store.

use qb_runtime::Store;
use qb_runtime::testkit::Sim;

use crate::postgres_fixture::Postgres;

/// Runs `test` on a new, empty store of each kind. Postgres takes most of the time, so it needs `QB_ON_POSTGRES`.
pub fn on_every_store(test: impl Fn(&Store)) {
    let folder = tempfile::tempdir().unwrap();
    let server = std::env::var_os("QB_ON_POSTGRES").and_then(|_| Postgres::shared());
    let postgres = server.map(|server| Store::postgres(&server.new_url()).unwrap());
    for store in [
        Store::memory(),
        Store::sqlite(folder.path().join("test.db")).unwrap(),
    ]
    .into_iter()
    .chain(postgres)
    {
        println!("on {store:?}");
        test(&store);
    }
}

/// The same in a simulator, for a few seeds.
pub fn simulate(test: impl Fn(&Sim, &Store)) {
    for seed in 0..3 {
        on_every_store(|store| test(&Sim::new(seed), store));
    }
}
