//! axum on the engine's cores, until SIGINT or SIGTERM.

use std::net::TcpListener;
use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Router;
use qb_runtime::{BoxError, Builder, Engine};

/// After a signal, open connections get this long beyond the time for a request.
const GRACE: Duration = Duration::from_secs(1);

pub fn engine(request_timeout: Duration) -> Builder {
    // Servers get half of a shutdown's time.
    let shutdown_timeout = request_timeout.saturating_add(GRACE).saturating_mul(2);
    let builder = Engine::builder()
        .tokio_on_cores()
        .shutdown_timeout(shutdown_timeout);
    #[cfg(unix)]
    let builder = builder.stop_on_signals();
    builder
}

pub fn run(engine: Engine, listener: TcpListener, routes: Router) -> Result<(), BoxError> {
    let (address, has_said) = (listener.local_addr()?, Arc::new(Once::new()));
    engine.serve(listener, move |listener, stop| {
        let has_said = has_said.clone();
        axum::serve(listener, routes.clone()).with_graceful_shutdown(async move {
            stop.await;
            has_said.call_once(|| println!("stopping; a second signal ends the process at once"));
        })
    })?;
    println!("listening on {address}");
    Ok(engine.join().into_result()?)
}
