//! Connecting, as an ask.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;
use std::vec;

use super::dialer::dial;
use super::resolver::resolve;
use super::{NOT_SIMULATED, Stream};
use crate::ask::{self, Ask, BoxAsk, RequireRealEngine};

/// How long an address gets while the name has others to try.
const TIMEOUT_PER_ADDRESS: Duration = Duration::from_secs(3);

/// An ask for a TCP connection to `address`. It blocks no core: a host name is resolved on a helper thread, which
/// never waits behind [`ask::blocking`]. An IP address needs no lookup.
///
/// The addresses of a name are tried in turn. If none answers, the ask fails as `Refused`, with an [`io::Error`] as its
/// source. The last address gets as long as the system allows, so add a [`timeout`](Ask::timeout). In the simulator
/// the ask fails as `WouldDeadlock`, which [`ask::retry`] does not try again.
pub fn connect<T: ToSocketAddrs + Send + 'static>(address: T) -> impl Ask<Reply = Stream> {
    RequireRealEngine(NOT_SIMULATED)
        .and_ask(|()| ask::future(resolve(address)))
        .and_ask(|resolved| match resolved {
            Ok(addresses) => try_in_turn(addresses.into_iter()),
            Err(error) => refuse("cannot resolve the address", &error),
        })
}

fn try_in_turn(mut addresses: vec::IntoIter<SocketAddr>) -> BoxAsk<Stream> {
    let Some(address) = addresses.next() else {
        return refuse("the name has no address", &io::ErrorKind::NotFound.into());
    };
    let attempt = ask::future(dial(address)).and_ask(move |outcome| match outcome {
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
                |_| try_in_turn(addresses),
                |stream| ask::ready(stream).boxed(),
            )
        })
        .boxed()
}

fn refuse(what: &str, error: &io::Error) -> BoxAsk<Stream> {
    ask::fail(io::Error::new(error.kind(), format!("{what}: {error}"))).boxed()
}
