//! What a simulated socket is bound to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
#[cfg(unix)]
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub enum Address {
    Ip(SocketAddr),
    /// No file is made for it.
    #[cfg(unix)]
    Unix(PathBuf),
}

impl Address {
    pub fn ip(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            #[cfg(unix)]
            Self::Unix(_) => None,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ip(one), Self::Ip(other)) => overlap(*one, *other),
            #[cfg(unix)]
            (Self::Unix(one), Self::Unix(other)) => one == other,
            #[cfg(unix)]
            _ => false,
        }
    }
}

/// `0.0.0.0` stands for every IPv4 address, and `[::]` for every address.
pub fn overlap(one: SocketAddr, other: SocketAddr) -> bool {
    let covers = |wide: SocketAddr, narrow: SocketAddr| {
        wide.ip().is_unspecified() && (wide.is_ipv6() || narrow.is_ipv4())
    };
    one.port() == other.port()
        && (one.ip() == other.ip() || covers(one, other) || covers(other, one))
}

pub fn loopback_like(address: SocketAddr) -> IpAddr {
    match address {
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    }
}

/// Hands out the ports from 32768 up, in turn.
#[derive(Default)]
pub struct Ports(u16);

impl Ports {
    const COUNT: u16 = 32_768;

    pub fn next(&mut self) -> u16 {
        self.0 = (self.0 + 1) % Self::COUNT;
        Self::COUNT + self.0
    }

    /// `wanted` if it is free. For port 0, the next port that is.
    pub fn claim(
        &mut self,
        wanted: SocketAddr,
        is_taken: impl Fn(SocketAddr) -> bool,
    ) -> Option<SocketAddr> {
        if wanted.port() != 0 {
            return (!is_taken(wanted)).then_some(wanted);
        }
        (0..Self::COUNT)
            .map(|_| SocketAddr::new(wanted.ip(), self.next()))
            .find(|&address| !is_taken(address))
    }
}
