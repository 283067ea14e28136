//! One notice to the guard, and its reply.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::libc::{self, PollFd, SocketAddress};
use crate::protocol::SOCKET_VARIABLE;

/// Beyond any `MessageTimeout` that Slurm accepts without a warning.
pub const ANSWER_TIMEOUT_MS: c_int = 100_000;
pub const NO_TIMEOUT: c_int = -1;

static SOCKET: AtomicPtr<c_char> = AtomicPtr::new(core::ptr::null_mut());

/// Takes the socket's path out of the environment, which slurmctld is free to overwrite.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn find_guard() -> bool {
    // SAFETY: nothing changes the environment meanwhile.
    unsafe {
        let path = libc::getenv(SOCKET_VARIABLE.as_ptr());
        if !path.is_null() {
            SOCKET.store(libc::strdup(path), Relaxed);
        }
    }
    !SOCKET.load(Relaxed).is_null()
}

pub struct Connection(c_int);

impl Connection {
    /// `None` if the guard cannot be reached.
    pub fn tell(notice: u8, flag: bool) -> Option<Self> {
        let mut address = SocketAddress { family: libc::AF_UNIX, path: [0; _] };
        // SAFETY: it is null, or the C string that `find_guard` has copied.
        let path = unsafe { CStr::from_ptr(SOCKET.load(Relaxed).as_ref()?) };
        address.path.iter_mut().zip(path.to_bytes()).for_each(|(to, from)| *to = *from);

        let connection = Self(libc::socket(libc::AF_UNIX.into(), libc::SOCK_STREAM_CLOEXEC, 0));
        let (fd, bytes) = (connection.0, [notice, flag.into()]);
        // SAFETY: the lengths are those of the buffers.
        unsafe {
            retry(|| libc::connect(fd, &address, size_of_val(&address) as u32) as isize)?;
            retry(|| libc::send(fd, bytes.as_ptr(), bytes.len(), libc::MSG_NOSIGNAL))?;
        }
        Some(connection)
    }

    pub fn reply(self, timeout_ms: c_int) -> Option<u8> {
        let (mut wanted, mut byte) = (PollFd { fd: self.0, events: libc::POLLIN, revents: 0 }, 0);
        // SAFETY: one descriptor, and one byte.
        let arrived = unsafe {
            retry(|| libc::poll(&mut wanted, 1, timeout_ms) as isize)? == 1
                && retry(|| libc::recv(self.0, &mut byte, 1, 0))? == 1
        };
        arrived.then_some(byte)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, or -1.
        unsafe { libc::close(self.0) };
    }
}

fn retry(mut call: impl FnMut() -> isize) -> Option<isize> {
    loop {
        match call() {
            -1 if libc::errno() == libc::EINTR => {}
            -1 => return None,
            count => return Some(count),
        }
    }
}
