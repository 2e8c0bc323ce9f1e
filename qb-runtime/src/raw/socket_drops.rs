//! The count of packets that Linux dropped at a socket, which no safe wrapper offers.

use std::os::fd::{AsRawFd, BorrowedFd};

/// `None` if the kernel does not tell.
pub fn socket_drops(socket: BorrowedFd<'_>) -> Option<u32> {
    const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
    let mut info = [0_u32; DROPS + 1];
    let mut length = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the descriptor is open while it is borrowed, and the kernel writes at most `length` bytes to `info`, for
    // which any bytes are valid.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_MEMINFO,
            info.as_mut_ptr().cast(),
            &raw mut length,
        )
    };
    (status == 0).then_some(info[DROPS])
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::os::fd::AsFd;

    use super::socket_drops;

    #[test]
    fn a_new_socket_has_dropped_nothing_and_a_pipe_does_not_tell() {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        // An emulator may not know the option.
        assert_eq!(socket_drops(socket.as_fd()).unwrap_or(0), 0);
        assert_eq!(socket_drops(std::io::pipe().unwrap().0.as_fd()), None);
    }
}
