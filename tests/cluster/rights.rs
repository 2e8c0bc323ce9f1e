//! What a process must be allowed, and must wait for, before it serves.

use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use qb_runtime::{Cluster, Store};

use crate::account::{Account, AccountCalls};
use crate::nats_fixture::Server;
use crate::postgres_fixture::Postgres;
use crate::proxy::Mode;
use crate::rig::{Node, Rig, Settings};
use crate::support::assert_in_order;

#[test]
fn a_nats_user_without_a_right_to_the_clusters_subjects_cannot_join() {
    let Some(postgres) = Postgres::shared() else {
        return;
    };
    let store = Store::postgres(&postgres.new_url()).unwrap();
    let join = |permissions: &str| {
        let users = format!(
            "authorization {{ users = [{{ user: ann, password: sesame, permissions: {{ {permissions} }} }}] }}"
        );
        let nats = Server::configured(&users)?;
        let engine = Engine::builder().cores(1).start().unwrap();
        let bridge = Bridge::connect(&engine, &nats.url().replace("//", "//ann:sesame@")).unwrap();
        Some(Cluster::builder("bank").join(&bridge, &store).map(drop))
    };
    for (permissions, refused) in [
        (
            r#"publish: { deny: ["qb.bank.*.in"] }"#,
            "Publish to \"qb.bank.",
        ),
        (
            r#"publish: { deny: ["qb.bank.all"] }"#,
            "Publish to \"qb.bank.all",
        ),
        (r#"publish: ["qb.bank.>"]"#, "Publish to \"_INBOX."),
        (r#"subscribe: ["_INBOX.>"]"#, "Subscription to \"qb.bank."),
        (r#"subscribe: ["qb.bank.>"]"#, "Subscription to \"_INBOX."),
    ] {
        let Some(joined) = join(permissions) else {
            return;
        };
        assert_in_order(
            &joined.unwrap_err().to_string(),
            &["no permission", refused, "`qb.bank.>`"],
        );
    }
    let enough = r#"publish: ["qb.bank.>", "_INBOX.>"], subscribe: ["qb.bank.>", "_INBOX.>"]"#;
    join(enough).unwrap().unwrap();
}

#[test]
fn a_postgres_user_without_a_right_to_the_leases_cannot_host() {
    let Some(rig) = Rig::start() else { return };
    Store::postgres(&rig.direct.postgres).unwrap();
    let name = rig.sql("SELECT current_schema");
    rig.sql(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA {name} TO {name};
         GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name}; GRANT USAGE ON qb_ids TO {name}; REVOKE UPDATE ON qb_hosts FROM {name}"
    ));
    let node = Node::join(&Settings {
        postgres: rig
            .direct
            .postgres
            .replace("//qb@", &format!("//{name}:secret@")),
        ..rig.direct.clone()
    });
    let builder = node.engine.entities("accounts").cluster(&node.cluster);
    let error = builder
        .start(|me| Account::new(&me, ""))
        .map(drop)
        .unwrap_err();
    assert_in_order(&error.to_string(), &["GRANT UPDATE ON", "qb_hosts"]);
}

#[test]
fn a_host_waits_for_the_lease_of_a_process_outside_the_cluster() {
    let Some(rig) = Rig::start() else { return };
    let (proxies, engine) = (rig.proxies(), Engine::builder().start().unwrap());
    let alone = engine
        .entities("accounts")
        .store(&Store::postgres(&proxies.settings.postgres).unwrap());
    let stale = alone.start(|me| Account::new(&me, "")).unwrap().get("a");
    assert_eq!(stale.read().wait().unwrap().payments, 0);
    proxies.postgres.set(Mode::Cut);
    let (_host, accounts) = Node::host(&rig.direct);
    accounts.get("a").pay(1, "b".into()).wait().unwrap();
    stale.read().wait().unwrap_err();
}
