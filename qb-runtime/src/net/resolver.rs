//! From what `connect` was given to socket addresses.

use std::any::Any;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6, ToSocketAddrs};
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

use futures_channel::oneshot;

use crate::scheduler::{current_span, in_span};
use crate::sys::BlockingPool;

/// Apart from the pool of `ask::blocking`, so that no lookup waits behind a user's work.
static POOL: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::new("qb-resolve", 64));

type Addresses = io::Result<Vec<SocketAddr>>;

/// Dropping the future skips a lookup that has not begun. A simulator has no helper threads, and looks up in line.
pub async fn resolve<T: ToSocketAddrs + Send + 'static>(
    address: T,
    is_simulated: bool,
) -> Addresses {
    if is_simulated || is_literal(&address) {
        return address.to_socket_addrs().map(Vec::from_iter);
    }
    let (answer, outcome) = oneshot::channel();
    let request = current_span();
    POOL.run(Box::new(move || {
        if answer.is_canceled() {
            return;
        }
        // `T` may be a user's type. Its panic is passed on to the ask.
        let look_up = AssertUnwindSafe(|| address.to_socket_addrs().map(Vec::from_iter));
        _ = answer.send(in_span(request.as_ref(), || panic::catch_unwind(look_up)));
    }))?;
    outcome
        .await
        .map_err(io::Error::other)?
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Whether `to_socket_addrs` is known not to block. The trait does not say, so this goes by the type.
fn is_literal(address: &dyn Any) -> bool {
    let is_ip = |host: &str| host.parse::<IpAddr>().is_ok();
    let is_ip_and_port = |text: &str| text.parse::<SocketAddr>().is_ok();
    address.is::<SocketAddr>()
        || address.is::<SocketAddrV4>()
        || address.is::<SocketAddrV6>()
        || address.is::<(IpAddr, u16)>()
        || address.is::<(Ipv4Addr, u16)>()
        || address.is::<(Ipv6Addr, u16)>()
        || address.is::<&[SocketAddr]>()
        || (address.downcast_ref::<&str>()).is_some_and(|text| is_ip_and_port(text))
        || (address.downcast_ref::<String>()).is_some_and(|text| is_ip_and_port(text))
        || (address.downcast_ref::<(&str, u16)>()).is_some_and(|(host, _)| is_ip(host))
        || (address.downcast_ref::<(String, u16)>()).is_some_and(|(host, _)| is_ip(host))
}
