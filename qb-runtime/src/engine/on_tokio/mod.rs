//! A core that drives a Tokio runtime of its own. Its loop is one of that runtime's tasks, so the thread sleeps in
//! Tokio's poller alone.

mod alarm;
mod sockets;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{io, mem};

use tokio::runtime::{self, LocalOptions, LocalRuntime};
use tokio::task::coop::unconstrained;
use tokio::task::yield_now;

use self::alarm::Alarm;
use self::sockets::Sockets;
use super::run_loop::{Next, RunLoop};
use super::start_error::StartError;
use crate::outcome::explain_forbidden_calls;
use crate::scheduler::{Core, Current, Port, Progress, Shared, Stage};
use crate::sys::{enable_budget, unpin};

/// A core that stays busy lets Tokio run its tasks and poll its sockets this often.
const SLICE: Duration = Duration::from_micros(100);

/// Marks an engine whose cores run Tokio.
#[derive(Default)]
pub struct OnTokio(pub std::sync::OnceLock<()>);

pub fn run(
    shared: &Arc<Shared>,
    index: usize,
    run_loop: RunLoop,
    started: impl FnOnce(Result<(), StartError>),
) {
    let built = build(shared.ports[index]).and_then(|runtime| {
        let alarm = {
            let _inside = runtime.enter();
            Alarm::new()?
        };
        Ok((runtime, alarm))
    });
    let (runtime, alarm) = match built {
        Ok(built) => built,
        Err(error) => return started(Err(error.into())),
    };
    shared.extension::<OnTokio>().0.get_or_init(|| ());
    started(Ok(()));
    explain_forbidden_calls();
    enable_budget(runtime.handle());
    let driver = Driver {
        run_loop,
        alarm,
        sockets: Sockets::default(),
        slice_began: None,
    };
    let core = Core::new(shared.clone(), index);
    Current::enter(&core, || {
        let task = runtime.spawn_local(unconstrained(driver.run()));
        runtime.block_on(task).expect("a pass never panics");
    });
    let inside = runtime.enter();
    core.close();
    drop(inside);
    // It drops the tasks. Work from `spawn_blocking` cannot be cancelled, and might never end.
    runtime.shutdown_background();
}

fn build(port: &'static Port) -> io::Result<LocalRuntime> {
    runtime::Builder::new_current_thread()
        .enable_all()
        .thread_name("qb-tokio-blocking")
        .on_thread_start(unpin)
        // Another thread wakes the loop through this queue, which must not wait behind all the tasks.
        .global_queue_interval(2)
        .on_thread_park(|| port.set_running_tasks(false))
        .on_thread_unpark(|| port.set_running_tasks(true))
        .build_local(LocalOptions::default())
}

struct Driver {
    run_loop: RunLoop,
    alarm: Alarm,
    sockets: Sockets,
    /// When the loop was first seen to be busy since Tokio last polled its sockets for it.
    slice_began: Option<Instant>,
}

/// Why the loop stops making passes.
enum Break {
    Closed,
    SliceIsOver,
    /// It is idle, and has woken tasks, which will probably give it more.
    WokeTasks,
    Idle,
}

impl Driver {
    async fn run(mut self) {
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        Core::running(|core| core.share_thread(&waker));
        loop {
            match Core::running(|core| self.work(core)) {
                Break::Closed => return,
                Break::SliceIsOver => _ = self.let_tokio_poll(false).await,
                Break::WokeTasks => {
                    // Unlike `yield_now`, this costs no system call.
                    waker.wake_by_ref();
                    with_tasks_running(false, until_woken()).await;
                }
                Break::Idle => self.wait_for_work().await,
            }
        }
    }

    fn work(&mut self, core: &Core) -> Break {
        let mut has_woken = false;
        while core.shared().stage() != Stage::Closed {
            let progress = self.run_loop.pass(core);
            has_woken |= core.take_woken_task();
            if (has_woken || progress == Progress::Idle) && !core.has_work() {
                return if has_woken {
                    Break::WokeTasks
                } else {
                    Break::Idle
                };
            }
            if self.run_loop.is_about_to_poll() {
                let now = Instant::now();
                if now - *self.slice_began.get_or_insert(now) >= SLICE {
                    return Break::SliceIsOver;
                }
            }
        }
        Break::Closed
    }

    async fn let_tokio_poll(&mut self, is_idle: bool) -> bool {
        self.slice_began = None;
        with_tasks_running(is_idle, yield_now()).await
    }

    async fn wait_for_work(&mut self) {
        let mut wait = Core::running(|core| self.run_loop.begin_wait(core));
        // Only another thread's answer is worth a spin. A task's request comes from a socket, and wakes the loop cheaply.
        wait.expects_thread |= Core::running(Core::take_has_published);
        if !wait.expects_thread {
            wait.spin_for = Duration::ZERO;
        }
        while wait.spin_for.is_zero() || !Core::running(|core| self.run_loop.spin(core)) {
            match Core::running(|core| self.run_loop.look(core, &mut wait)) {
                Next::Work => return,
                Next::Spin if self.let_tokio_poll(true).await => return,
                Next::Spin => {}
                Next::Park(deadline) => return self.park(deadline).await,
            }
        }
    }

    async fn park(&mut self, deadline: Option<Instant>) {
        let Some(deadline) = Core::running(|core| core.begin_park(deadline)) else {
            return;
        };
        let is_ready = poll_fn(|context| {
            let sockets = Core::running(|core| self.sockets.poll_ready(core, context));
            Poll::Ready(sockets.is_ready() || self.alarm.poll_until(deadline, context).is_ready())
        });
        if !is_ready.await {
            with_tasks_running(true, until_woken()).await;
            self.slice_began = None;
        }
        Core::running(|core| core.port().inbox.end_park());
    }
}

/// Returns whether the core was idle, and a task has given it work.
async fn with_tasks_running(is_idle: bool, until: impl Future<Output = ()>) -> bool {
    Core::running(|core| core.leave_to_tasks(is_idle));
    until.await;
    Core::return_from_tasks()
}

fn until_woken() -> impl Future<Output = ()> {
    let mut has_waited = false;
    poll_fn(move |_| {
        if mem::replace(&mut has_waited, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}
