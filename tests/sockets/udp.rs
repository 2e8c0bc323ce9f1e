//! UDP.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc::{self, Receiver, Sender};

use qb_runtime::EngineHandle;
use qb_runtime::net::{Datagram, Udp};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::rig::{PATIENCE, engine, next};
use crate::sim_rig::SECOND;

#[actor]
struct Station(Sender<Datagram>);

#[actor]
impl Station {
    #[call]
    fn bind(&self, address: SocketAddr, #[ctx] ctx: &mut Ctx<Self>) -> io::Result<Udp> {
        ctx.bind_udp(address)
    }

    #[call]
    async fn nap(&mut self) {
        ask::sleep(10 * SECOND).await.unwrap();
    }

    #[call]
    fn run(&self, work: Box<dyn FnOnce() + Send>) -> () {
        work();
    }

    #[on]
    fn hear(&self, datagram: Datagram) {
        if let Some(text) = datagram.bytes.strip_prefix(b"echo ") {
            datagram.udp.send_to(text, datagram.peer);
        } else {
            _ = self.0.send(datagram);
        }
    }
}

fn any_port() -> SocketAddr {
    "127.0.0.1:0".parse().unwrap()
}

fn station(engine: &EngineHandle) -> (Addr<Station>, Receiver<Datagram>) {
    let (tell, heard) = mpsc::channel();
    (engine.spawn(Station(tell)), heard)
}

fn simulated(sim: &Sim) -> (Addr<Station>, Udp, Receiver<Datagram>) {
    let (station, heard) = station(sim);
    (
        station,
        sim.run(station.bind(any_port())).unwrap().unwrap(),
        heard,
    )
}

fn client(udp: Udp) -> UdpSocket {
    let client = UdpSocket::bind(any_port()).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    client.connect(udp.local_addr()).unwrap();
    client
}

#[test]
fn datagrams_of_every_size_go_both_ways_whole() {
    let engine = engine(2);
    let (station, heard) = station(&engine);
    let udp = station.bind(any_port()).wait().unwrap().unwrap();
    let (client, mut buffer) = (client(udp), vec![0; 70_000]);
    let longest = if cfg!(target_os = "linux") {
        65_507
    } else {
        9000
    };
    for bytes in [0, 1, longest].map(|size| vec![7; size]) {
        client.send(&bytes).unwrap();
        let datagram = next(&heard);
        assert_eq!(
            (datagram.peer, datagram.udp),
            (client.local_addr().unwrap(), udp)
        );
        assert!(datagram.bytes == bytes);
        udp.send_to(&bytes, datagram.peer);
        let count = client.recv(&mut buffer).unwrap();
        assert!(buffer[..count] == bytes);
    }
    assert_eq!(engine.stats().dropped_datagrams(), 0);
    let taken = station.bind(udp.local_addr()).wait().unwrap();
    assert_eq!(taken.unwrap_err().kind(), ErrorKind::AddrInUse);
}

#[test]
fn an_oversized_datagram_and_one_for_a_closed_socket_are_counted() {
    let engine = engine(1);
    let (station, _heard) = station(&engine);
    let udp = station.bind(any_port()).wait().unwrap().unwrap();
    let client = client(udp);
    let peer = client.local_addr().unwrap();
    let work = move || {
        udp.send_to(vec![0; 65_508], peer);
        udp.send_to("small", peer);
        udp.close();
        udp.send_to("late", peer);
    };
    station.run(Box::new(work)).wait().unwrap();
    assert_eq!(client.recv(&mut [0; 100]).unwrap(), 5);
    assert_eq!(engine.stats().dropped_datagrams(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn what_the_system_drops_while_the_core_is_blocked_is_counted() {
    const SENT: u64 = 2000;
    let engine = engine(1);
    let (station, heard) = station(&engine);
    let udp = station.bind(any_port()).wait().unwrap().unwrap();
    let client = client(udp);
    let flood = move || (0..SENT).for_each(|_| _ = client.send(&[0; 30_000]).unwrap());
    station.run(Box::new(flood)).wait().unwrap();
    let mut received = 0;
    while received + engine.stats().dropped_datagrams() < SENT {
        next(&heard);
        received += 1;
    }
    assert!(received < SENT);
    assert_eq!(received + engine.stats().dropped_datagrams(), SENT);
}

#[test]
fn a_busy_actor_keeps_a_bounded_queue_and_the_rest_is_counted() {
    Sim::explore(5, |sim| {
        let [(_, sender, _), (busy, udp, heard)] = [(); 2].map(|()| simulated(sim));
        busy.nap();
        sim.run_until_idle();
        (0..100).for_each(|_| sender.send_to([0; 60_000], udp.local_addr()));
        sim.advance(SECOND);
        assert_eq!(
            (heard.try_iter().count(), sim.stats().dropped_datagrams()),
            (0, 83)
        );
        sim.advance(10 * SECOND);
        assert_eq!(heard.try_iter().count(), 17);
    });
}

#[test]
fn simulated_datagrams_overtake_each_other_and_wait_out_a_partition() {
    let mut was_reordered = false;
    Sim::explore(10, |sim| {
        let [(_, udp, heard), (_, echo, _)] = [(); 2].map(|()| simulated(sim));
        sim.partition(echo.local_addr());
        for text in ["echo a", "echo b", &"x".repeat(65_508)] {
            udp.send_to(text, echo.local_addr());
        }
        sim.advance(SECOND);
        assert_eq!(
            (heard.try_iter().count(), sim.stats().dropped_datagrams()),
            (0, 1)
        );
        sim.heal(echo.local_addr());
        sim.advance(SECOND);
        let mut answers: Vec<_> = heard.try_iter().map(|it| (it.bytes, it.peer)).collect();
        was_reordered |= !answers.is_sorted();
        answers.sort();
        assert_eq!(
            answers,
            ["a", "b"].map(|text| (text.into(), echo.local_addr()))
        );
    });
    assert!(was_reordered);
}

#[test]
fn the_socket_ends_with_its_actor_and_what_waited_is_counted() {
    Sim::explore(5, |sim| {
        let [(other, sender, _), (owner, udp, _)] = [(); 2].map(|()| simulated(sim));
        owner.nap();
        sim.run_until_idle();
        (0..3).for_each(|_| sender.send_to("", udp.local_addr()));
        sim.advance(SECOND);
        owner.kill();
        sim.run_until_idle();
        assert_eq!(sim.stats().dropped_datagrams(), 3);
        sim.run(other.bind(udp.local_addr())).unwrap().unwrap();
    });
}
