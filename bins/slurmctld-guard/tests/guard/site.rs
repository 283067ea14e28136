//! A volume, and pods that share it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::thread::sleep;
use std::time::{Duration, Instant};

use health_core::lease::GuardReport;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

/// Runs until it is stopped, and then saves.
pub const SERVE: &str =
    "trap 'echo $POD >state/saved; exit 0' TERM; echo $$ >pid.new; mv pid.new pid
                         while :; do sleep 0.05; done";
/// A timeout that no test waits out: what happens under it does not rest on time passing.
pub const NEVER: u32 = 3600;

#[track_caller]
pub fn wait_for(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !done() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        sleep(Duration::from_millis(5));
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim_matches(['\n', '\0']).to_owned()
}

pub fn guard() -> Command {
    Command::new(env!("CARGO_BIN_EXE_slurmctld-guard"))
}

pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.volume()).unwrap();
        site
    }

    pub fn volume(&self) -> PathBuf {
        self.0.path().join("volume")
    }

    /// Starts a container of `pod`. The script runs in the pod's run directory.
    pub fn start(&self, pod: &str, lease_timeout: u32, script: &str) -> Pod {
        self.start_with(pod, &[&format!("--lease-timeout={lease_timeout}")], script)
    }

    pub fn start_with(&self, pod: &str, flags: &[&str], script: &str) -> Pod {
        let dir = self.0.path().join(pod);
        fs::create_dir_all(&dir).unwrap();
        _ = fs::remove_file(dir.join("pid"));
        let guard = guard()
            .args(["--run-dir", ".", "--volume"])
            .arg(self.volume())
            .args(flags)
            .args(["--", "sh", "-c", script])
            .env("POD", pod)
            .current_dir(&dir)
            .stderr(File::create(dir.join("log")).unwrap())
            .spawn()
            .unwrap();
        Pod { dir, guard }
    }

    pub fn serving(&self, pod: &str, lease_timeout: u32) -> Pod {
        let pod = self.start(pod, lease_timeout, SERVE);
        pod.await_command();
        pod
    }
}

pub struct Pod {
    pub dir: PathBuf,
    guard: Child,
}

impl Pod {
    pub fn state(&self) -> PathBuf {
        self.dir.join("state")
    }

    pub fn log(&self) -> String {
        read(self.dir.join("log"))
    }

    pub fn command(&self) -> Option<Pid> {
        Pid::from_raw(read(self.dir.join("pid")).parse().ok()?)
    }

    #[track_caller]
    pub fn await_command(&self) -> Pid {
        wait_for("the command to start", || self.command().is_some());
        self.command().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.guard), signal).unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the guard to exit", || self.guard.try_wait().unwrap().is_some());
        self.guard.wait().unwrap().code()
    }

    pub fn status(&self) -> Output {
        guard().arg("status").arg("--run-dir").arg(&self.dir).output().unwrap()
    }

    pub fn report(&self) -> GuardReport {
        serde_json::from_slice(&self.status().stdout).unwrap()
    }
}

/// As a power cut would.
impl Drop for Pod {
    fn drop(&mut self) {
        if self.guard.try_wait().unwrap().is_none() {
            _ = self.guard.kill();
            _ = self.guard.wait();
            _ = self.command().map(|group| kill_process_group(group, Signal::KILL));
        }
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.dir.display(), self.log());
        }
    }
}

/// The state letter of `ps`, or `None` once the process is gone.
pub fn process_state(pid: Pid) -> Option<char> {
    read(format!("/proc/{}/stat", pid.as_raw_nonzero())).rsplit_once(") ")?.1.chars().next()
}

pub fn stop(mut pod: Pod) {
    pod.signal(Signal::TERM);
    assert_eq!(pod.exit_code(), Some(0));
}
