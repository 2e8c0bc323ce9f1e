//! Descriptors: running out of them, and giving them back.

use std::fs::File;
use std::net::TcpStream;
use std::time::Duration;
use std::{iter, thread};

use procfs::process::Process;
use qb_runtime::net::ConnOptions;

use crate::connecting::{door, listen};
use crate::isolation::isolated;
use crate::rig::{engine, next, serve};

#[test]
fn waiting_clients_are_accepted_once_descriptors_are_free_and_the_core_sleeps_until_then() {
    isolated(|| {
        rlimit::Resource::NOFILE.set(64, 64).unwrap();
        let engine = engine(1);
        let (door, arrivals) = door(&engine);
        let address = listen(door, "127.0.0.1:0").unwrap().local_addr();
        let process = Process::myself().unwrap();
        let ticks = || process.stat().map(|stat| stat.utime + stat.stime).unwrap();
        let ticks_before = ticks();

        // The core is held while the clients connect, so that all of them are waiting when it finds no descriptor.
        let (release, held) = std::sync::mpsc::channel::<()>();
        let (tell, is_held) = std::sync::mpsc::channel();
        engine.spawn_on(0, move || {
            tell.send(()).unwrap();
            _ = held.recv();
            crate::rig::Servant::new(std::sync::mpsc::channel().0)
        });
        next(&is_held);
        let clients = [(); 5].map(|()| TcpStream::connect(address).unwrap());
        let ballast = Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()));
        drop(release);
        assert!(
            next(&arrivals)
                .unwrap_err()
                .to_string()
                .contains("Too many open files")
        );
        thread::sleep(Duration::from_secs(1));

        drop(ballast);
        for client in &clients {
            assert_eq!(next(&arrivals).unwrap().peer, client.local_addr().unwrap());
        }
        assert!(ticks() - ticks_before < procfs::ticks_per_second() / 10);
    });
}

#[test]
fn an_engine_gives_all_its_descriptors_back() {
    isolated(|| {
        let descriptors = || Process::myself().unwrap().fd_count().unwrap();
        // The first runtime of a process opens a pair of sockets for signals, which Tokio keeps.
        #[cfg(feature = "ecosystem")]
        drop(tokio::runtime::Runtime::new().unwrap());
        let before = descriptors();
        let engine = engine(2);
        listen(door(&engine).0, "127.0.0.1:0").unwrap();
        let mut served = serve(&engine, ConnOptions::new());
        served.client.assert_echoes();
        assert!(!engine.shutdown().has_error());
        assert_eq!(served.client.rest(), "");
        assert_eq!(descriptors(), before);
    });
}
