//! The command and whatever it starts.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::error::{Context, Result};
use crate::files;

/// The command, in a process group of its own. Many images start slurmctld from a shell that
/// passes no signal on, so stopping and pausing address the whole group.
pub struct Group {
    leader: Pid,
    exit_code: Option<u8>,
}

impl Group {
    pub fn spawn(command: &[OsString]) -> Result<Self> {
        let mut words = command.iter();
        let program = words.next().cloned().unwrap_or_default();
        // Orphans become our children even where we are not PID 1.
        process::set_child_subreaper(Some(process::getpid())).context("supervise", &program)?;
        let child =
            Command::new(&program).args(words).process_group(0).spawn().context("run", &program)?;
        Ok(Self { leader: Pid::from_child(&child), exit_code: None })
    }

    pub fn signal_all(&self, signal: Signal) {
        _ = process::kill_process_group(self.leader, signal);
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

    pub fn is_empty(&self) -> bool {
        process::test_kill_process_group(self.leader) == Err(Errno::SRCH)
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

    /// Kills every descendant, daemons included. False if one outlasts `patience`, as a process
    /// that is blocked on a stalled disk does.
    pub fn kill_descendants(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        self.signal_all(Signal::KILL);
        while self.reap() {
            if Instant::now() > deadline {
                return false;
            }
            for child in children() {
                _ = process::kill_process(child, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(10));
        }
        true
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let ours = format!("\nPPid:\t{}\n", std::process::id());
    let is_ours =
        move |dir: &Path| fs::read_to_string(dir.join("status")).is_ok_and(|s| s.contains(&ours));
    let all = files::numbered(Path::new("/proc"), "").unwrap_or_default();
    all.into_iter().filter(move |(_, dir)| is_ours(dir)).filter_map(|(pid, _)| Pid::from_raw(pid))
}
