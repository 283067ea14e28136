//! The command and whatever it starts.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::error::{Context, Result};
use crate::process_table::{Process, descendants};

/// The command, in a process group of its own, and all its descendants. slurmctld may be any of
/// them: a shell passes no signal on, and supervisord gives each program a group of its own.
pub struct ProcessTree {
    leader: Pid,
    exit_code: Option<u8>,
}

impl ProcessTree {
    pub fn spawn(command: &[OsString], variables: &[(String, OsString)]) -> Result<Self> {
        let mut words = command.iter();
        let program = words.next().cloned().unwrap_or_default();
        // Orphans become our children even where we are not PID 1.
        process::set_child_subreaper(Some(process::getpid())).context("supervise", &program)?;
        let mut command = Command::new(&program);
        command.args(words).envs(variables.iter().cloned()).process_group(0);
        let child = command.spawn().context("run", &program)?;
        Ok(Self { leader: Pid::from_child(&child), exit_code: None })
    }

    pub fn signal_all(&self, signal: Signal) {
        for process in descendants() {
            _ = process::kill_process(process.pid, signal);
        }
    }

    /// Reaches slurmctld and what may be standing in for it, and spares daemons such as munged.
    pub fn signal_slurmctld(&self, signal: Signal) {
        _ = process::kill_process_group(self.leader, signal);
        for process in descendants() {
            if process.is_slurmctld() && !self.is_in_group(&process) {
                _ = process::kill_process(process.pid, signal);
            }
        }
    }

    /// Stops every process, also those that were forked while it went through the others.
    pub fn pause(&self) {
        _ = process::kill_process_group(self.leader, Signal::STOP);
        let mut stopped = HashSet::new();
        loop {
            let known = stopped.len();
            for process in descendants() {
                stop_every_thread(&process);
                stopped.insert(process.pid);
            }
            if stopped.len() == known {
                return;
            }
        }
    }

    pub fn signal_leader(&self, signal: Signal) {
        if self.exit_code.is_none() {
            _ = process::kill_process(self.leader, signal);
        }
    }

    /// The command's exit code as a shell gives it, once it has ended.
    pub fn exit_code(&self) -> Option<u8> {
        self.exit_code
    }

    pub fn only_helpers_are_left(&self) -> bool {
        !descendants().iter().any(|process| process.is_slurmctld() || self.is_in_group(process))
    }

    fn is_in_group(&self, process: &Process) -> bool {
        process.group == Some(self.leader)
    }

    /// Collects the children that have ended, and tells whether any is left.
    pub fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    let code =
                        status.exit_status().or(status.terminating_signal().map(|n| 128 + n));
                    self.exit_code = Some(code.and_then(|c| c.try_into().ok()).unwrap_or(u8::MAX));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(errno) => return errno != Errno::CHILD,
            }
        }
    }

    /// Kills every descendant, daemons included. False if one outlasts `timeout`, as a process
    /// that is blocked on a stalled disk does.
    pub fn kill(&mut self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        while self.reap() {
            if Instant::now() > deadline {
                return false;
            }
            self.signal_all(Signal::KILL);
            thread::sleep(Duration::from_millis(10));
        }
        true
    }
}

/// A signal to the process goes to one thread. If that one waits for the disk, the rest run on.
#[allow(unsafe_code, reason = "rustix has no tgkill")]
fn stop_every_thread(process: &Process) {
    for thread in process.threads() {
        // SAFETY: this system call takes three integers, and touches no memory of ours.
        unsafe { libc::syscall(libc::SYS_tgkill, process.pid.as_raw_pid(), thread, libc::SIGSTOP) };
    }
}
