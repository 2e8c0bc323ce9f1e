//! What the process does on a signal, which no safe wrapper reads without changing it.

use std::mem::MaybeUninit;
use std::{io, ptr};

/// Whether the program neither handles nor ignores the signal.
pub fn has_default_action(signal: libc::c_int) -> io::Result<bool> {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: a null action changes nothing, and the call writes only to `action`.
    if unsafe { libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: zero is valid for every field that the call may have left alone.
    Ok(unsafe { action.assume_init() }.sa_sigaction == libc::SIG_DFL)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use super::has_default_action;

    #[test]
    fn a_signal_has_its_default_action_until_it_is_handled_or_ignored() {
        assert!(has_default_action(libc::SIGWINCH).unwrap());
        signal_hook::flag::register(libc::SIGWINCH, Arc::new(AtomicBool::new(false))).unwrap();
        assert!(!has_default_action(libc::SIGWINCH).unwrap());
        // Rust ignores this one before `main`.
        assert!(!has_default_action(libc::SIGPIPE).unwrap());
        assert!(has_default_action(-1).is_err());
    }
}
