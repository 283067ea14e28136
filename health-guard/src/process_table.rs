//! The processes below the guard, as `/proc` shows them.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, getpid};

use crate::files;

pub struct Process {
    pub pid: Pid,
    pub group: Option<Pid>,
    parent: Option<Pid>,
    name: String,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let id = |index: usize| Pid::from_raw(fields.get(index)?.parse::<i32>().ok()?.max(0));
        Some(Self { pid, parent: id(1), group: id(2), name: name.to_owned() })
    }

    pub fn threads(&self) -> Vec<i32> {
        let tasks = format!("/proc/{}/task", self.pid.as_raw_pid());
        files::numbered(tasks.as_ref(), "").into_iter().flatten().map(|(id, _)| id).collect()
    }

    pub fn has_thread_named(&self, prefix: &str) -> bool {
        let name = |id| fs::read(format!("/proc/{}/task/{id}/comm", self.pid.as_raw_pid())).ok();
        self.threads().into_iter().filter_map(name).any(|name| name.starts_with(prefix.as_bytes()))
    }

    pub fn is_slurmctld(&self) -> bool {
        self.name.starts_with("slurmctld") && self.name != "slurmctld-guard"
    }
}

/// Parents come before their children. The guard adopts orphans, so none gets away.
pub fn descendants() -> Vec<Process> {
    let all = files::numbered(Path::new("/proc"), "").unwrap_or_default();
    let mut others: Vec<_> =
        all.into_iter().filter_map(|(pid, _)| Process::read(Pid::from_raw(pid)?)).collect();
    let (mut found, mut parents) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == Some(parent)) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::thread;

    use super::*;

    #[test]
    fn a_process_that_ends_hides_no_other() {
        // Shells do the forking: a child of ours would hold the other tests' sockets open.
        let fork_for_ever = |_| Command::new("sh").args(["-c", "while (:); do :; done"]).spawn();
        let shells = [(); 4].map(fork_for_ever).map(Result::unwrap);
        let is_found = || descendants().iter().any(|it| it.pid == Pid::from_child(&shells[0]));
        let misses = (0..1000).filter(|_| !is_found()).count();
        for mut shell in shells {
            shell.kill().unwrap();
            shell.wait().unwrap();
        }
        assert_eq!(misses, 0);
    }

    #[test]
    fn a_thread_that_ends_does_not_empty_the_list() {
        let (process, enough) = (Process::read(getpid()).unwrap(), AtomicBool::new(false));
        let misses = thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    while !enough.load(Relaxed) {
                        thread::spawn(|| ()).join().unwrap();
                    }
                });
            }
            let misses = (0..5000).filter(|_| process.threads().is_empty()).count();
            enough.store(true, Relaxed);
            misses
        });
        assert_eq!(misses, 0);
    }
}
