//! From the lines of `vitals.sh` to [`Vitals`].

use std::time::Duration;

use health_core::Vitals;

/// The unit of times in `/proc`, on every architecture that Kubernetes runs on.
const TICK: Duration = Duration::from_millis(10);

struct Process {
    pid: u64,
    started_at: u64,
    ticks: u32,
    threads: Vec<Thread>,
}

struct Thread {
    id: u64,
    state: char,
    started_at: u64,
}

impl Process {
    fn parse(name: &str, user: &str, system: &str) -> Option<Self> {
        let (pid, started_at) = name.split_once(':')?;
        let ticks = user.parse::<u64>().ok()?.saturating_add(system.parse().ok()?);
        Some(Self {
            pid: pid.parse().ok()?,
            started_at: started_at.parse().ok()?,
            ticks: ticks.try_into().unwrap_or(u32::MAX),
            threads: Vec::new(),
        })
    }

    /// Executing anew keeps the process's id and start time, but ends all its other threads.
    fn run(&self) -> Option<u64> {
        self.threads.iter().filter(|it| it.id != self.pid).map(|it| it.started_at).min()
    }

    /// A cgroup's freezer puts every thread in the state that a disk puts only some in.
    fn is_stopped(&self) -> bool {
        self.threads.iter().any(|thread| matches!(thread.state, 'T' | 't'))
            || self.threads.len() > 1 && self.threads.iter().all(|thread| thread.state == 'D')
    }
}

impl Thread {
    fn parse(id: &str, state: &str, started_at: &str) -> Option<Self> {
        let (id, started_at) = (id.parse().ok()?, started_at.parse().ok()?);
        Some(Self { id, state: state.parse().ok()?, started_at })
    }
}

pub(super) fn parse(lines: &[String]) -> Vitals {
    let mut processes = Vec::new();
    for line in lines {
        match (&*line.split_whitespace().collect::<Vec<_>>(), processes.last_mut()) {
            (["process", name, user, system], _) => {
                processes.extend(Process::parse(name, user, system));
            }
            ([id, state, started_at], Some(Process { threads, .. })) => {
                threads.extend(Thread::parse(id, state, started_at));
            }
            _ => {}
        }
    }
    processes.retain(|process| process.threads.iter().any(|thread| thread.state != 'Z'));
    let any_thread =
        |state| processes.iter().flat_map(|it| &it.threads).any(|it| it.state == state);
    let says = |word| lines.iter().any(|line| line.trim_end() == word);
    let names: Vec<_> =
        processes.iter().map(|it| format!("{}:{}", it.pid, it.started_at)).collect();
    Vitals {
        processes: names.join(","),
        // With --systemd, the old process stays until the new one has loaded the state.
        run: processes.iter().max_by_key(|it| it.started_at).and_then(Process::run),
        processor_time: processes.iter().map(|process| TICK * process.ticks).sum(),
        stopped: processes.iter().any(Process::is_stopped),
        paused_by_guard: says("paused"),
        on_disk: any_thread('D'),
        runnable: any_thread('R'),
        holds_requests: says("requests"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vitals {
        parse(&text.split(';').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn a_reconfigure_changes_the_run_but_not_the_name() {
        let before = read("process 7:100 3 2;7 S 100;10 S 105;9 S 101");
        assert_eq!((&*before.processes, before.run), ("7:100", Some(101)));
        assert_eq!(before.processor_time, Duration::from_millis(50));
        assert_eq!(read("process 7:100 3 2;7 R 100").run, None);
        let forked = read("process 7:100 3 2;7 S 100;9 S 101;process 30:900 0 0;30 S 900;31 S 902");
        assert_eq!(forked.run, Some(902));
        assert_eq!(read("process 7:100 3 2;7 S 100;9 S 101;process 30:900 0 0;30 S 900").run, None);
    }

    #[test]
    fn a_frozen_process_is_not_waiting_for_a_disk() {
        assert!(read("process 7:1 0 0;7 D 1;8 D 1").stopped);
        let stalled = read("process 7:1 0 0;7 S 1;8 D 1;requests");
        assert!(!stalled.stopped && stalled.on_disk && stalled.holds_requests);
    }

    #[test]
    fn a_zombie_and_nonsense_are_no_process() {
        assert_eq!(read("process 7:1 0 0;7 Z 1;process x 1 1;a b c;"), Vitals::default());
    }
}
