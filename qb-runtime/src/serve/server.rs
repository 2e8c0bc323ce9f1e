//! A server on each core, and its place in the engine's life.

use std::net::TcpListener;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::{fmt, future, io};

use super::check_for_tokio;
use super::listener::{Listener, Share};
use crate::actor::EngineHandle;
use crate::outcome::{BoxError, Cause, catch};
use crate::scheduler::{Shared, run_on_live_core_of};
use crate::sys::LatchWait;

/// A future that ends when the engine's shutdown is asked for. The server should then finish its open requests, and end.
#[derive(Clone)]
#[must_use = "a server that ignores its `Stop` holds a shutdown up, and is cut off"]
pub struct Stop(LatchWait);

impl Future for Stop {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(context)
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop").finish_non_exhaustive()
    }
}

/// The servers of one call. It is dropped when the last has ended.
struct Servers {
    engine: Arc<Shared>,
    has_failed: AtomicBool,
}

impl Drop for Servers {
    fn drop(&mut self) {
        // Otherwise the program would go on without its server, and nobody would get the report.
        if *self.has_failed.get_mut() {
            self.engine.begin_shutdown();
        }
        self.engine.remove_server();
    }
}

impl EngineHandle {
    /// Runs a server on each core, as a Tokio task, and shares the connections of `listener` evenly among them.
    ///
    /// Servers keep [`join`](crate::Engine::join) waiting. A shutdown first resolves their [`Stop`], and gives them half its
    /// timeout, during which the engine works as before. An `Err` or a panic of a server is a failure in the
    /// [`RunReport`](crate::RunReport), and its connections go to the others. If none is left, the engine shuts down.
    ///
    /// # Errors
    /// Without [`tokio_on_cores`](crate::Builder::tokio_on_cores), during a shutdown, and if the system has no
    /// descriptor for each core.
    ///
    /// # Example
    /// ```
    /// let engine = qb_runtime::Engine::builder().tokio_on_cores().start()?;
    /// engine.serve(std::net::TcpListener::bind("127.0.0.1:0")?, |mut listener, stop| async move {
    ///     let greeter = tokio::spawn(async move {
    ///         loop {
    ///             let (_stream, peer) = listener.accept().await;
    ///             println!("hello, {peer}");
    ///         }
    ///     });
    ///     stop.await;
    ///     greeter.abort();
    ///     std::io::Result::Ok(())
    /// })?;
    /// engine.shutdown().into_result()?;
    /// # Ok::<(), qb_runtime::BoxError>(())
    /// ```
    pub fn serve<F, S, E>(&self, listener: TcpListener, server: F) -> io::Result<()>
    where
        F: Fn(Listener, Stop) -> S + Send + Sync + 'static,
        S: IntoFuture<Output = Result<(), E>> + 'static,
        E: Into<BoxError>,
    {
        let cannot = |why| io::Error::other(format!("cannot serve: {why}"));
        check_for_tokio(&self.shared).map_err(cannot)?;
        let shares = Share::for_each_core(&listener, &self.shared)?;
        if !self.shared.add_server() {
            return Err(cannot("the engine is shutting down"));
        }
        let servers = Arc::new(Servers {
            engine: self.shared.clone(),
            has_failed: false.into(),
        });
        let server = Arc::new(server);
        for share in shares {
            let (servers, server, core) = (servers.clone(), server.clone(), share.core);
            let own_id = self.shared.ports[core].own_id();
            let run = async move || {
                let stop = Stop(servers.engine.stop_request.wait());
                let serving = async { server(share.listen()?, stop).await.map_err(Into::into) };
                if let Err(mut cause) = outcome_of(serving).await {
                    cause.message.insert_str(0, "its server has ended: ");
                    servers.has_failed.store(true, Relaxed);
                    servers.engine.report_unowned(own_id, core, None, cause);
                }
            };
            run_on_live_core_of(own_id, move |_| drop(tokio::task::spawn_local(run())));
        }
        Ok(())
    }
}

async fn outcome_of(server: impl Future<Output = Result<(), BoxError>>) -> Result<(), Cause> {
    let mut server = pin!(server);
    let poll = |context: &mut Context<'_>| match catch(|| server.as_mut().poll(context)) {
        Ok(polled) => polled.map_err(Cause::error),
        Err(panic) => Poll::Ready(Err(*panic)),
    };
    future::poll_fn(poll).await
}
