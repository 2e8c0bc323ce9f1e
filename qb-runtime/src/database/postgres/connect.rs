//! Finds the primary among the hosts, and makes sure that a connection to it has a session of its own.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::net::lookup_host;
use tokio::time::sleep;

use super::address::{Address, Host};
use super::connection::Connection;
use super::failure::{Failure, TIME_LIMIT, limited};

/// A pooler that is busy may give a client the same process by chance.
const POOLER_ROUNDS: usize = 4;
const POOL_IS_FULL_AFTER: Duration = Duration::from_millis(500);

/// Nothing has been set on the connection.
pub async fn to_primary(address: &Address) -> Result<Connection, Failure> {
    let connection = find_primary(address).await?;
    if !address
        .hosts_with_sessions
        .lock()
        .contains(&connection.host)
    {
        if !limited(
            address.connect_timeout + TIME_LIMIT,
            has_own_session(address, &connection),
        )
        .await?
        {
            return Err(Failure::Refused(
                "is behind a pooler that shares sessions, as in transaction mode: connect directly, or through one in session mode".into(),
            ));
        }
        address
            .hosts_with_sessions
            .lock()
            .push(connection.host.clone());
    }
    Ok(connection)
}

async fn find_primary(address: &Address) -> Result<Connection, Failure> {
    let (silent, mut put_off, mut failures) =
        (address.silent_host.lock().clone(), None, Vec::new());
    for named in &address.hosts {
        let resolved = limited(address.connect_timeout, resolve(named)).await;
        for host in resolved
            .map_err(|failure| failures.push(failure))
            .unwrap_or_default()
        {
            if Some(&host) == silent.as_ref() {
                put_off = Some(host);
            } else if let Some(connection) = attempt(address, &host, &mut failures).await {
                return Ok(connection);
            }
        }
    }
    if let Some(host) = put_off
        && let Some(connection) = attempt(address, &host, &mut failures).await
    {
        return Ok(connection);
    }
    // A server's own word says more than a host that is down.
    let failure = failures
        .into_iter()
        .max_by_key(|failure| failure.code().is_some());
    Err(failure.unwrap_or_else(|| Failure::Refused("has no address: check the host's name".into())))
}

async fn attempt(
    address: &Address,
    host: &Host,
    failures: &mut Vec<Failure>,
) -> Option<Connection> {
    let opened = limited(address.connect_timeout, Connection::open(address, host)).await;
    if let Err(Failure::TimedOut(_)) = opened {
        *address.silent_host.lock() = Some(host.clone());
    }
    opened.map_err(|failure| failures.push(failure)).ok()
}

/// Each address gets a time limit of its own, which tokio-postgres gives only to the socket.
async fn resolve(host: &Host) -> Result<Vec<Host>, Failure> {
    if host.ip.is_some() || host.is_socket() {
        return Ok(vec![host.clone()]);
    }
    let found = lookup_host((&*host.name, host.port))
        .await
        .map_err(|error| {
            Failure::Refused(format!("cannot find the host {:?}: {error}", host.name))
        })?;
    Ok(found
        .map(|found| Host {
            ip: Some(found.ip()),
            ..host.clone()
        })
        .collect())
}

/// No pooler tells its mode. One that shares sessions moves a client between the server's processes, or lends the
/// client's process to a second client.
async fn has_own_session(address: &Address, own: &Connection) -> Result<bool, Failure> {
    let is_unmoved = async || Ok::<_, Failure>(own.server_process().await? == own.process);
    let Ok(other) = limited(
        address.connect_timeout,
        Connection::log_in(address, &own.host),
    )
    .await
    else {
        // A limit on connections has refused it.
        return is_unmoved().await;
    };
    for _ in 0..POOLER_ROUNDS {
        // Only a client that keeps its process is served ahead of one that waits for a full pool.
        let overtake = pin!(async {
            sleep(POOL_IS_FULL_AFTER).await;
            is_unmoved().await
        });
        let process = match select(pin!(other.server_process()), overtake).await {
            Either::Left((process, _)) => process.ok(),
            Either::Right((is_unmoved, _)) => return is_unmoved,
        };
        // Twice, since a pooler that goes round two processes would keep each client on one.
        if process.as_ref() == Some(&own.process) || !is_unmoved().await? || !is_unmoved().await? {
            return Ok(false);
        }
    }
    Ok(true)
}
