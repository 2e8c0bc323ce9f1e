//! One server, in a process of its own.

use std::net::TcpListener;
use std::thread;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tokio::runtime::Builder;

use super::{by_hand, on_qb};
use crate::http_rates::Service;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Qb,
    TokioActors,
    NoActors,
}

#[derive(Args)]
pub struct Peer {
    service: Service,
    kind: Kind,
}

impl Peer {
    pub fn serve(&self) -> Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        println!("listening on {}", listener.local_addr()?);
        if self.kind == Kind::Qb {
            return on_qb::serve(self.service, listener);
        }
        // On one CPU, Tokio is faster without its work stealing.
        let mut builder = match thread::available_parallelism()?.get() {
            1 => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        listener.set_nonblocking(true)?;
        builder.enable_all().build()?.block_on(async {
            let routes = match self.kind {
                Kind::NoActors => by_hand::without_actors(self.service),
                _ => by_hand::with_actors(self.service),
            };
            Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
        })
    }
}
