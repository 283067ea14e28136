//! What the guard and its libraries agree on.
//!
//! The hooks make a connection for each notice, and the guard takes connections in order. A notice
//! is two bytes, its kind and a flag. A reply is one byte.
#![allow(dead_code, reason = "each side uses its part")]

use core::ffi::CStr;

/// The variable that names the guard's socket.
pub const SOCKET_VARIABLE: &CStr = c"SLURMCTLD_GUARD_SOCKET";
/// The two file names have one length, so that one can be written over the other in place.
pub const FINDER_FILE: &str = "guard-stage1.so";
pub const HOOKS_FILE: &str = "guard-stage2.so";

pub mod notice {
    /// A slurmctld has started. Flag: it has every function that the hooks need. No reply.
    pub const LOADED: u8 = b'L';
    /// An answer waits for the reply. Flag: its thread holds the lock that a save needs.
    pub const HOLD: u8 = b'H';
    /// The jobs are about to be packed. Flag: the saver's pause went through a hook. No reply.
    pub const SAVE_BEGINS: u8 = b'B';
    /// `job_state.new` is written, and is not synced or renamed before the reply.
    pub const SAVE_WRITTEN: u8 = b'W';
    /// The save is over, whether or not it worked. Flag: a sync has failed.
    pub const SAVE_ENDED: u8 = b'E';
}

/// A connection that is closed without a reply means no.
pub mod reply {
    pub const GO_ON: u8 = b'g';
    /// To `SAVE_ENDED`: the proof needs another save.
    pub const SAVE_AGAIN: u8 = b'a';
}
