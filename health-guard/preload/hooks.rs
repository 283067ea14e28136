//! Runs inside slurmctld. It holds answers back, and tells the guard how each save is going.
//! The guard does the syncing, and decides when an answer may leave.
//!
//! It replaces only functions of the C library and functions that slurmctld itself calls in
//! libslurmfull. Calls within libslurmfull cannot be replaced where it is linked with
//! `-Bsymbolic-functions`, as on Ubuntu.
#![cfg_attr(preloaded, no_std)]
#![allow(unsafe_code, reason = "it replaces C functions")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "a hook passes its caller's arguments on")]

mod connection;
mod environment;
mod libc;
mod protocol;

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

use connection::{ANSWER_TIMEOUT_MS, Connection, NO_TIMEOUT};
use libc::{Constructor, Strings};
use protocol::{notice, reply};

/// A `slurm_msg_t`, whose layout differs between releases.
type Message = *mut c_void;

/// The answers to a change of crontab, an allocation, a batch job, a heterogeneous allocation and
/// `scancel --ctld`. slurmctld holds no lock when it sends one of them.
const HELD_RESPONSES: [u16; 5] = [2203, 4002, 4004, 4026, 5042];
/// Cancelling a step and cancelling a job, which are answered with a return code.
const HELD_REQUESTS: [u16; 2] = [5005, 5032];
/// Success, and "already done", which `scancel` takes for success.
const HELD_CODES: [c_int; 2] = [0, 2021];
/// `SAVE_MAX_WAIT`: the seconds that the saver leaves between two saves.
const SAVE_SPACING: f64 = 5.0;

/// Where a message has its type, counted in `u16`. Zero while the hooks only pass calls on.
static TYPE_INDEX: AtomicUsize = AtomicUsize::new(0);
static HAS_SEND_MSG_RESPONSE: AtomicBool = AtomicBool::new(false);
static HELD_ANSWERS: AtomicUsize = AtomicUsize::new(0);
/// The thread that last saved the jobs. Only that thread changes the flags below.
static SAVER: AtomicUsize = AtomicUsize::new(0);
static SAVING: AtomicBool = AtomicBool::new(false);
static SYNC_FAILED: AtomicBool = AtomicBool::new(false);
static SPACING_SEEN: AtomicBool = AtomicBool::new(false);
static PROVING: AtomicBool = AtomicBool::new(false);

/// Defines a function that hides another, which its body can call by the name in brackets.
macro_rules! hook {
    ($(#[$doc:meta])* fn $name:ident[$real:ident]($($argument:ident: $type:ty),*) -> $result:ty $body:block) => {
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
            if ADDRESS.load(SeqCst).is_null() {
                let name = concat!(stringify!($name), "\0").as_bytes();
                let name = unsafe { CStr::from_bytes_with_nul_unchecked(name) };
                ADDRESS.store(libc::hidden_symbol(name), SeqCst);
            }
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            // A caller was linked against the hidden function, so it exists.
            let $real = unsafe { transmute::<*mut c_void, Function>(ADDRESS.load(SeqCst)) };
            unsafe { $body }
        }
    };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: Constructor = on_load;

unsafe extern "C" fn on_load(_: c_int, arguments: Strings, _: Strings) {
    // SAFETY: `main` has not begun.
    unsafe { environment::withdraw(arguments) };
    if libc::symbol(c"schedule_job_save").is_null() || !unsafe { connection::find_guard() } {
        return;
    }
    let exists = |name| !libc::hidden_symbol(name).is_null();
    HAS_SEND_MSG_RESPONSE.store(exists(c"send_msg_response"), SeqCst);
    let shared = [c"slurm_send_rc_msg", c"slurm_send_node_msg", c"slurm_msg_t_init"];
    let index = shared.into_iter().all(exists).then(find_type_index).flatten();
    Connection::tell(notice::LOADED, index.is_some());
    if let Some(index) = index {
        TYPE_INDEX.store(index, SeqCst);
        // The saver finds this request when it starts, and so the proof begins.
        request_save();
    }
}

/// A new message has `NO_VAL16` for its type and, right after that, for its protocol version.
fn find_type_index() -> Option<usize> {
    #[repr(align(16))]
    struct Room([u16; 2048]);
    let mut message = Room([0; _]);
    let init = libc::hidden_symbol(c"slurm_msg_t_init");
    // SAFETY: it exists, and a message takes a few hundred bytes.
    unsafe { transmute::<*mut c_void, unsafe extern "C" fn(&mut Room)>(init)(&mut message) };
    let pairs = message.0.windows(2).enumerate();
    let mut found = pairs.filter(|(_, pair)| **pair == [0xfffe; 2]).map(|(index, _)| index);
    found.next().filter(|_| found.next().is_none())
}

fn is_active() -> bool {
    TYPE_INDEX.load(SeqCst) != 0
}

fn is_saver() -> bool {
    SAVER.load(SeqCst) == libc::pthread_self()
}

unsafe fn type_of(message: Message) -> u16 {
    unsafe { *message.cast::<u16>().add(TYPE_INDEX.load(SeqCst)) }
}

unsafe fn ends_with(path: *const c_char, end: &str) -> bool {
    !path.is_null() && unsafe { CStr::from_ptr(path) }.to_bytes().ends_with(end.as_bytes())
}

/// Only the saver may save: with two, an older `job_state` could replace a newer.
fn request_save() {
    // SAFETY: `on_load` has seen that it exists. It takes only a mutex of its own.
    unsafe { transmute::<*mut c_void, extern "C" fn()>(libc::symbol(c"schedule_job_save"))() }
}

/// Returns once all that slurmctld has done so far is on disk, or false if that has failed.
fn await_save() -> bool {
    // The workers of enable_rpc_queue answer under the job lock.
    let mut thread = [0_u8; 16];
    unsafe { libc::prctl(libc::PR_GET_NAME, thread.as_mut_ptr()) };
    HELD_ANSWERS.fetch_add(1, SeqCst);
    let saved = Connection::tell(notice::HOLD, thread.starts_with(b"rpcq")).and_then(|guard| {
        request_save();
        guard.reply(ANSWER_TIMEOUT_MS)
    });
    HELD_ANSWERS.fetch_sub(1, SeqCst);
    libc::set_errno(if saved.is_some() { 0 } else { libc::EIO });
    saved.is_some()
}

fn begin_save() {
    if is_saver() && !SAVING.swap(true, SeqCst) {
        Connection::tell(notice::SAVE_BEGINS, SPACING_SEEN.swap(false, SeqCst));
    }
}

/// Makes the saver think that its last save is long enough ago, while somebody waits for one.
fn since_last_save(seconds: f64) -> f64 {
    if !is_saver() || SAVING.load(SeqCst) {
        return seconds;
    }
    SPACING_SEEN.store(true, SeqCst);
    let is_wanted = HELD_ANSWERS.load(SeqCst) > 0 || PROVING.load(SeqCst);
    if is_wanted { seconds.max(SAVE_SPACING) } else { seconds }
}

hook! {
    /// Sends answers from Slurm 24.11 on.
    fn send_msg_response[real](request: Message, kind: c_int, data: *mut c_void) -> c_int {
        let is_held = is_active() && HELD_RESPONSES.contains(&(kind as u16));
        if is_held && !await_save() { libc::EIO } else { real(request, kind, data) }
    }
}

hook! {
    /// Sends answers up to Slurm 24.05. `peer` is a descriptor or a pointer.
    fn slurm_send_node_msg[real](peer: usize, response: Message) -> c_int {
        let is_held = is_active()
            && !HAS_SEND_MSG_RESPONSE.load(SeqCst)
            && HELD_RESPONSES.contains(&type_of(response));
        if is_held && !await_save() { -1 } else { real(peer, response) }
    }
}

hook! {
    fn slurm_send_rc_msg[real](request: Message, code: c_int) -> c_int {
        let is_held =
            is_active() && HELD_CODES.contains(&code) && HELD_REQUESTS.contains(&type_of(request));
        if is_held && !await_save() { -1 } else { real(request, code) }
    }
}

hook! {
    /// Up to Slurm 24.11, a save begins by reading the time of the previous one with this.
    fn create_mmap_buf[real](path: *const c_char) -> *mut c_void {
        if ends_with(path, "/job_state") {
            begin_save();
        }
        real(path)
    }
}

hook! {
    /// Later releases read it with this.
    fn state_save_open[real](name: *const c_char, path: *mut *mut c_char) -> *mut c_void {
        if ends_with(name, "job_state") {
            begin_save();
        }
        real(name, path)
    }
}

hook! {
    /// The guard goes first, so that one commit of the journal serves `job_state.new` and the
    /// new jobs' files.
    fn fsync[real](fd: c_int) -> c_int {
        if !is_saver() || !SAVING.load(SeqCst) {
            return real(fd);
        }
        Connection::tell(notice::SAVE_WRITTEN, false).and_then(|guard| guard.reply(NO_TIMEOUT));
        let (result, errno) = (real(fd), libc::errno());
        // Slurm tries again, and Linux reports a lost write only once.
        SYNC_FAILED.fetch_or(result != 0 && errno != libc::EINTR, SeqCst);
        result
    }
}

hook! {
    /// In every release a save of the jobs ends with this, also one that has failed.
    fn unlink[real](path: *const c_char) -> c_int {
        let (result, errno) = (real(path), libc::errno());
        if is_active() && ends_with(path, "/job_state.new") {
            SAVER.store(libc::pthread_self(), SeqCst);
            SAVING.store(false, SeqCst);
            let guard = Connection::tell(notice::SAVE_ENDED, SYNC_FAILED.swap(false, SeqCst));
            let again = guard.and_then(|guard| guard.reply(NO_TIMEOUT)) == Some(reply::SAVE_AGAIN);
            PROVING.store(again, SeqCst);
            if again {
                request_save();
            }
        }
        libc::set_errno(errno);
        result
    }
}

hook! {
    /// Spaces the saves up to Slurm 25.11.
    fn difftime[real](later: c_long, earlier: c_long) -> f64 {
        since_last_save(real(later, earlier))
    }
}

#[repr(C)]
struct Timespec(c_long, c_long);

hook! {
    /// Spaces the saves from Slurm 26.05 on.
    fn timespec_to_secs[real](time: Timespec) -> f64 {
        since_last_save(real(time))
    }
}

hook! {
    fn execve[real](path: *const c_char, arguments: Strings, variables: Strings) -> c_int {
        real(path, arguments, environment::for_exec(arguments, variables))
    }
}
