//! The CPU time of the process.

use std::time::Duration;

use cpu_time::ProcessTime;

/// Of all threads, up to this moment. It takes some microseconds, and allocates.
pub fn used() -> Duration {
    #[cfg(target_os = "linux")]
    update_running_threads();
    ProcessTime::now().as_duration()
}

/// Linux adds a running thread's time to the process only at each tick of its scheduler, which can
/// be as long as a whole run. To read the thread's own clock adds it at once.
#[cfg(target_os = "linux")]
fn update_running_threads() {
    let threads = std::fs::read_dir("/proc/self/task").expect("/proc is mounted");
    let ids = threads.filter_map(|thread| thread.ok()?.file_name().to_str()?.parse().ok());
    for id in ids {
        let mut time = std::mem::MaybeUninit::uninit();
        // SAFETY: `time` has room for the result. If the thread has ended, the call just fails.
        unsafe { libc::clock_gettime(thread_clock(id), time.as_mut_ptr()) };
    }
}

/// What `pthread_getcpuclockid` gives, which needs a `pthread_t` in place of the thread's id.
#[cfg(target_os = "linux")]
fn thread_clock(id: libc::pid_t) -> libc::clockid_t {
    const SCHEDULER_TIME_OF_ONE_THREAD: libc::clockid_t = 0b110;
    (!id << 3) | SCHEDULER_TIME_OF_ONE_THREAD
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_id_gives_the_clock_that_the_c_library_gives() {
        let mut clock = 0;
        // SAFETY: the thread is this one, and `clock` has room for the result.
        let (status, id) = unsafe {
            let status = libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            (status, libc::gettid())
        };
        assert_eq!((status, clock), (0, thread_clock(id)));
    }
}
