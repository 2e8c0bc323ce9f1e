//! A host in a process of its own, which can be killed and paused. It is this test binary, run again.

use std::env;
use std::io::{self, Read};
use std::process::Command;
use std::time::Duration;

use crate::rig::{Node, Settings};
use crate::support::Process;

pub struct HostProcess {
    pub process: Process,
    pub id: String,
}

impl HostProcess {
    pub fn start(settings: &Settings) -> Self {
        let Settings {
            postgres,
            nats,
            lease,
        } = settings;
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "host_process::serve", "--ignored", "--nocapture"])
            .env(
                "QB_HOST",
                format!("{postgres} {nats} {}", lease.as_millis()),
            );
        let mut process = Process::start(&mut command);
        Self {
            id: process.stdout.after("hosting as "),
            process,
        }
    }

    #[track_caller]
    pub fn shut_down(self) {
        let finished = self.process.finish();
        assert!(finished.status.success(), "{finished:?}");
    }
}

#[test]
#[ignore = "it is the host that other tests start, until its input closes"]
fn serve() {
    let Ok(settings) = env::var("QB_HOST") else {
        return;
    };
    let [postgres, nats, lease] = settings.split(' ').collect::<Vec<_>>()[..] else {
        panic!("QB_HOST is {settings:?}");
    };
    let lease = Duration::from_millis(lease.parse().unwrap());
    let (node, _) = Node::host(&Settings {
        postgres: postgres.into(),
        nats: nats.into(),
        lease,
    });
    println!("hosting as {}", node.cluster.id());
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    node.shut_down();
}
