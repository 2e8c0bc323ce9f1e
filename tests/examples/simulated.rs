//! What the tests of the example servers share on the simulated network.

use std::time::Duration;

use qb_runtime::OnPanic;
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Peer, Sim};

use crate::tls::{self, Secure};

pub const SECOND: Duration = Duration::from_secs(1);

/// Runs `test` for each seed, on an engine like the servers' own, in which no actor may fail.
pub fn explore(seeds: u64, test: impl Fn(&Sim)) {
    let (tell, failures) = std::sync::mpsc::channel();
    let build = |seed| {
        let tell = tell.clone();
        let builder = Engine::builder().cores(3).on_panic(OnPanic::StopActor);
        Sim::from_builder(
            seed,
            builder.on_failure(move |failure| _ = tell.send(failure.to_string())),
        )
    };
    Sim::explore_with(seeds, build, |sim| {
        test(sim);
        assert_eq!(failures.try_recv().ok(), None);
    });
}

/// What has arrived, once a second has passed.
pub fn heard(sim: &Sim, peer: &Peer) -> String {
    sim.advance(SECOND);
    String::from_utf8(peer.read()).unwrap()
}

/// For a server and its client. If the build has TLS, every other seed uses it.
pub fn security(sim: &Sim) -> [Secure; 2] {
    match sim.seed() % 2 {
        #[cfg(feature = "tls")]
        1 => {
            use crate::certificates::{Authority, NAME};
            use std::sync::Arc;

            let authority = Authority::new();
            let server = Arc::new(authority.issue().server(None));
            let client = Arc::new(authority.client());
            [
                Arc::new(move |stream| stream.tls_server(server.clone())),
                Arc::new(move |stream| stream.tls_client(client.clone(), NAME)),
            ]
        }
        _ => [tls::plain(), tls::plain()],
    }
}
