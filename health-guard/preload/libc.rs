//! The little of glibc that the libraries use. They are built without cargo, and so without crates.
#![allow(dead_code, reason = "each library uses its part")]

use core::ffi::{CStr, c_char, c_int, c_short, c_ulong, c_void};

pub type Strings = *const *const c_char;
/// What glibc calls when it has loaded a library, with the arguments of `main`.
pub type Constructor = unsafe extern "C" fn(c_int, Strings, Strings);

pub const AF_UNIX: u16 = 1;
pub const AT_EXECFN: c_ulong = 31;
pub const EINTR: c_int = 4;
pub const EIO: c_int = 5;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const POLLIN: c_short = 1;
pub const PR_GET_NAME: c_int = 16;
pub const SOCK_STREAM_CLOEXEC: c_int = 0x8_0001;

#[repr(C)]
pub struct SocketAddress {
    pub family: u16,
    pub path: [u8; 108],
}

#[repr(C)]
pub struct PollFd {
    pub fd: c_int,
    pub events: c_short,
    pub revents: c_short,
}

unsafe extern "C" {
    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn abort() -> !;
    pub safe fn getauxval(kind: c_ulong) -> c_ulong;
    pub safe fn pthread_self() -> usize;
    pub safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub fn asprintf(text: *mut *mut c_char, format: *const c_char, ...) -> c_int;
    pub fn calloc(count: usize, size: usize) -> *mut c_void;
    pub fn close(fd: c_int) -> c_int;
    pub fn connect(fd: c_int, address: &SocketAddress, length: u32) -> c_int;
    pub fn getenv(name: *const c_char) -> *mut c_char;
    pub fn poll(fds: &mut PollFd, count: c_ulong, milliseconds: c_int) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn recv(fd: c_int, buffer: *mut u8, length: usize, flags: c_int) -> isize;
    pub fn send(fd: c_int, buffer: *const u8, length: usize, flags: c_int) -> isize;
    pub fn strdup(text: *const c_char) -> *mut c_char;
    pub fn unsetenv(name: *const c_char) -> c_int;
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
}

/// A symbol of the program or of any of its libraries, or null.
pub fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: 0 is RTLD_DEFAULT, and the name is a C string.
    unsafe { dlsym(0, name.as_ptr()) }
}

/// The symbol that one of ours hides, or null.
pub fn hidden_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: -1 is RTLD_NEXT, and the name is a C string.
    unsafe { dlsym(-1, name.as_ptr()) }
}

pub fn errno() -> c_int {
    // SAFETY: every thread has an errno.
    unsafe { *__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: every thread has an errno.
    unsafe { *__errno_location() = value }
}

/// The value of `LD_PRELOAD`, with its NUL, and where `file` begins in it.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn find_preload(file: &str) -> Option<(&'static mut [u8], usize)> {
    // SAFETY: the environment's strings are writable, and last as long as the process.
    let list = unsafe {
        let list = getenv(c"LD_PRELOAD".as_ptr()).as_mut()? as *mut c_char;
        core::slice::from_raw_parts_mut(list.cast(), CStr::from_ptr(list).count_bytes() + 1)
    };
    let at = list.windows(file.len()).position(|name| name == file.as_bytes())?;
    Some((list, at))
}

#[cfg(preloaded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
