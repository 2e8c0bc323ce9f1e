//! Connecting, as an ask.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;
use std::vec;

use super::Stream;
use super::dialer::dial;
use super::resolver::resolve;
#[cfg(feature = "testkit")]
use super::simulated::{Address, Network};
use crate::ask::{self, Ask, BoxAsk, CurrentSimulation};
use crate::sys::Executor;

/// How long an address gets while the name has others to try.
const TIMEOUT_PER_ADDRESS: Duration = Duration::from_secs(3);

/// An ask for a TCP connection to `address`. It blocks no core: a host name is resolved on a helper thread, which
/// never waits behind [`ask::blocking`]. An IP address needs no lookup.
///
/// The addresses of a name are tried in turn. If none answers, the ask fails as `Refused`, with an [`io::Error`] as its
/// source. The last address gets as long as the system allows, so add a [`timeout`](Ask::timeout).
pub fn connect<T: ToSocketAddrs + Send + 'static>(address: T) -> impl Ask<Reply = Stream> {
    CurrentSimulation.and_ask(|simulation| {
        ask::future(resolve(address, simulation.is_some())).and_ask(|resolved| match resolved {
            Ok(addresses) => try_in_turn(simulation, addresses.into_iter()),
            Err(error) => refuse("cannot resolve the address", &error),
        })
    })
}

#[cfg_attr(not(feature = "testkit"), expect(unused_variables))]
async fn dial_in(simulation: Option<Arc<Executor>>, address: SocketAddr) -> io::Result<Stream> {
    #[cfg(feature = "testkit")]
    if let Some(network) = simulation.as_deref().map(Network::of) {
        return network
            .dial(Address::Ip(address))
            .await
            .map(Stream::simulated);
    }
    dial(address).await
}

fn try_in_turn(
    simulation: Option<Arc<Executor>>,
    mut addresses: vec::IntoIter<SocketAddr>,
) -> BoxAsk<Stream> {
    let Some(address) = addresses.next() else {
        return refuse("the name has no address", &io::ErrorKind::NotFound.into());
    };
    let attempt =
        ask::future(dial_in(simulation.clone(), address)).and_ask(move |outcome| match outcome {
            Ok(stream) => ask::ready(stream).boxed(),
            Err(error) => refuse(&format!("cannot connect to {address}"), &error),
        });
    if addresses.len() == 0 {
        return attempt.boxed();
    }
    attempt
        .timeout(TIMEOUT_PER_ADDRESS)
        .settled()
        .and_ask(|outcome| {
            outcome.map_or_else(
                |_| try_in_turn(simulation, addresses),
                |stream| ask::ready(stream).boxed(),
            )
        })
        .boxed()
}

pub fn refuse(what: &str, error: &io::Error) -> BoxAsk<Stream> {
    ask::fail(io::Error::new(error.kind(), format!("{what}: {error}"))).boxed()
}
