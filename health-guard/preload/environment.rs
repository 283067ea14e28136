//! Keeps the hooks out of what slurmctld starts, except for slurmctld itself at a reconfigure.

use core::ffi::{CStr, c_char};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::libc::{self, Strings};
use crate::protocol::HOOKS_FILE;

/// `LD_PRELOAD=...` as it was when slurmctld started.
static PRELOAD: AtomicPtr<c_char> = AtomicPtr::new(null_mut());
static MAIN_ARGUMENTS: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());

/// Takes this library off `LD_PRELOAD`, and leaves the site's own there.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn withdraw(main_arguments: Strings) {
    let is_separator = |byte: &u8| b": \0".contains(byte);
    // SAFETY: nothing else uses the environment meanwhile, and the list is a C string.
    unsafe {
        let Some((list, at)) = libc::find_preload(HOOKS_FILE) else { return };
        if libc::asprintf(PRELOAD.as_ptr(), c"LD_PRELOAD=%s".as_ptr(), list.as_ptr()) > 0 {
            MAIN_ARGUMENTS.store(main_arguments.cast_mut(), Relaxed);
        }
        let start = list[..at].iter().rposition(is_separator).map_or(0, |before| before + 1);
        list.copy_within(at + HOOKS_FILE.len().., start);
        if list.iter().take_while(|byte| **byte != 0).all(is_separator) {
            libc::unsetenv(c"LD_PRELOAD".as_ptr());
        }
    }
}

/// The environment for an `execve`. Only a reconfigure passes the very arguments of `main`.
///
/// # Safety
/// `environment` must be valid for `execve`.
pub unsafe fn for_exec(arguments: Strings, environment: Strings) -> Strings {
    if arguments != MAIN_ARGUMENTS.load(Relaxed) || environment.is_null() {
        return environment;
    }
    // SAFETY: the array ends in null, and the copy has room for one more entry and its own null.
    unsafe {
        let entries = (0..).map(|index| *environment.add(index)).take_while(|it| !it.is_null());
        let copy: *mut *const c_char =
            libc::calloc(entries.clone().count() + 2, size_of::<*const c_char>()).cast();
        if copy.is_null() {
            return environment;
        }
        let others =
            entries.filter(|it| !CStr::from_ptr(*it).to_bytes().starts_with(b"LD_PRELOAD="));
        for (index, entry) in others.chain([PRELOAD.load(Relaxed).cast_const()]).enumerate() {
            *copy.add(index) = entry;
        }
        copy
    }
}
