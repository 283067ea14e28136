//! Preloaded into the guard's command and all that it starts, such as shells and supervisord.
//!
//! It replaces no function and does nothing, except in slurmctld: that is executed anew, before
//! its `main`, with the hooks in the place of this library.
#![cfg_attr(preloaded, no_std)]
#![allow(unsafe_code, reason = "it runs inside C programs")]

mod libc;
mod protocol;

use core::ffi::{c_char, c_int};

use libc::{Constructor, Strings};
use protocol::{FINDER_FILE, HOOKS_FILE};

unsafe extern "C" {
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: Constructor = on_load;

unsafe extern "C" fn on_load(_: c_int, arguments: Strings, environment: Strings) {
    // Other C libraries pass no arguments to a constructor.
    let needed = [c"schedule_job_save", c"gnu_get_libc_version"];
    if needed.into_iter().any(|name| libc::symbol(name).is_null()) {
        return;
    }
    // SAFETY: `main` has not begun, and the kernel's AT_EXECFN is the path that it executed.
    unsafe {
        if let Some((list, at)) = libc::find_preload(FINDER_FILE) {
            list[at..].iter_mut().zip(HOOKS_FILE.bytes()).for_each(|(old, new)| *old = new);
            execve(libc::getauxval(libc::AT_EXECFN) as *const c_char, arguments, environment);
        }
    }
}
