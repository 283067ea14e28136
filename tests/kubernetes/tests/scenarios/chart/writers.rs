//! Watches, from outside the cluster, which slurmctld processes can write one state volume.
//!
//! It knows nothing of leases: a writer is a slurmctld whose `StateSaveLocation` exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

#[derive(Clone)]
pub struct Writers {
    volume: String,
    /// `StateSaveLocation`.
    location: &'static str,
    seen_two: Arc<AtomicBool>,
    known: Arc<Mutex<BTreeMap<Process, Access>>>,
}

/// A new process may not have entered its container yet.
const SETTLING: Duration = Duration::from_secs(10);

/// Spares each sample a read of every process of the machine.
#[derive(Clone, Copy)]
enum Access {
    NewSince(Instant),
    HasVolume,
    LacksVolume,
}

impl Writers {
    /// Samples ten times a second, until the last clone is dropped.
    pub fn watch(volume: String, location: &'static str) -> Self {
        let writers = Self { volume, location, seen_two: Arc::default(), known: Arc::default() };
        let sampler = writers.clone();
        thread::spawn(move || {
            while Arc::strong_count(&sampler.seen_two) > 1 {
                sampler.sample();
                thread::sleep(Duration::from_millis(100));
            }
        });
        writers
    }

    /// Whether there have been two at once since this was last asked.
    pub fn saw_two(&self) -> bool {
        self.sample();
        self.seen_two.swap(false, Ordering::Relaxed)
    }

    pub fn now(&self) -> Vec<Process> {
        let mut found = self.running("slurmctld");
        found.retain(|process| self.state_of(process).is_dir());
        found
    }

    /// The processes of this name whose container has the volume.
    pub fn running(&self, name: &str) -> Vec<Process> {
        let mut found = self.candidates();
        // Debian's slurmctld takes the name slurmctld-wlm when it reconfigures.
        found.retain(|process| process.read("comm").trim_end().trim_end_matches("-wlm") == name);
        found.retain(|process| process.mounts(&self.volume));
        found
    }

    /// Every process but those that have settled in a container without the volume.
    fn candidates(&self) -> Vec<Process> {
        let mut known = self.known.lock().unwrap();
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Process));
        let access = |process: Process| match known.get(&process) {
            None => Access::NewSince(Instant::now()),
            Some(Access::NewSince(since)) if since.elapsed() > SETTLING => {
                // Until it executes the container's command, runc has the node's mounts.
                let may_write =
                    process.read("comm").starts_with("runc") || process.mounts(&self.volume);
                if may_write { Access::HasVolume } else { Access::LacksVolume }
            }
            Some(access) => *access,
        };
        *known = all.map(|process| (process, access(process))).collect();
        let candidates = known.iter().filter(|(_, access)| !matches!(access, Access::LacksVolume));
        candidates.map(|(process, _)| *process).collect()
    }

    /// A path by which we reach the state directory as that process sees it.
    pub fn state_of(&self, process: &Process) -> PathBuf {
        let inside = |path: &Path| process.path("root").join(path.strip_prefix("/").unwrap());
        let location = inside(Path::new(self.location));
        fs::read_link(&location).map_or(location, |target| inside(&target))
    }

    fn sample(&self) {
        // Looking twice tells an overlap from a hand-over in the middle of one look.
        let first = self.now();
        let lasting = first.iter().filter(|process| self.state_of(process).is_dir());
        // A fork has its parent's name, but is no second slurmctld.
        let containers: BTreeSet<_> =
            lasting.filter_map(|process| fs::read_link(process.path("ns/mnt")).ok()).collect();
        self.seen_two.fetch_or(containers.len() > 1, Ordering::Relaxed);
    }
}

/// A process of the lab, by its id outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process(i32);

impl Process {
    pub fn signal(&self, signal: Signal) {
        _ = kill_process(Pid::from_raw(self.0).unwrap(), signal);
    }

    /// Stops it, and waits until every thread has left the system call that it was in.
    pub fn stop(&self) {
        self.signal(Signal::STOP);
        let runs = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| !stat.contains(") T "))
        };
        while fs::read_dir(self.path("task")).unwrap().flatten().any(runs) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn has_open(&self, name: &str) -> bool {
        let mut files = fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        files.any(|fd| {
            fs::read_link(fd.path()).is_ok_and(|file| file.to_string_lossy().contains(name))
        })
    }

    /// Whether slurmctld's saver sleeps in `poll`, which it does only for a reply of the guard.
    pub fn awaits_guard(&self) -> bool {
        fs::read_dir(self.path("task")).into_iter().flatten().flatten().any(|task| {
            let read = |file| fs::read_to_string(task.path().join(file)).unwrap_or_default();
            read("comm").trim_end() == "sstate" && read("wchan").contains("poll")
        })
    }

    /// The lab's volumes are loop devices over files of their name.
    fn mounts(&self, volume: &str) -> bool {
        self.read("mounts").lines().any(|mount| {
            let device = mount.split(' ').next().and_then(|source| source.strip_prefix("/dev/"));
            let file = device.map(|device| format!("/sys/block/{device}/loop/backing_file"));
            file.is_some_and(|file| fs::read_to_string(file).is_ok_and(|it| it.contains(volume)))
        })
    }

    fn path(&self, rest: &str) -> PathBuf {
        format!("/proc/{}/{rest}", self.0).into()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }
}
