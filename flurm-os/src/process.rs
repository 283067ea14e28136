//! Runs a program with a deadline.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

/// Used in place of the caller's PATH: under sudo, the caller must not choose what runs as root.
const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// A process that hangs on a dead file server outlives SIGKILL, so the wait for it is limited.
const EXIT_AFTER_KILL: Duration = Duration::from_secs(1);

/// A command that inherits no environment, directory or input from this process.
pub fn clean_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SEARCH_PATH).current_dir("/").stdin(Stdio::null());
    command
}

/// The file that [`clean_command`] would run, or the name as it is if there is none.
///
/// A program that is named by its path starts without a copy of this process's page tables. That
/// saves milliseconds each time, once a large fleet is in memory.
pub fn locate(program: &Path) -> PathBuf {
    which::which_in(program, Some(SEARCH_PATH), "/").unwrap_or_else(|_| program.into())
}

/// A running program. If it still runs when this is dropped, it is killed with its children.
#[derive(Debug)]
pub struct Process {
    child: Child,
    stdout: File,
    stderr: File,
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Output {
    /// Its exit status, or `None` if it was still running at the deadline.
    pub status: Option<ExitStatus>,
    /// Its standard output.
    pub stdout: Captured,
    /// Its standard error.
    pub stderr: Captured,
}

/// One of a program's two output streams.
#[derive(Debug)]
pub struct Captured(File);

impl Process {
    /// Starts the command in a process group of its own.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // Files in memory, because a child that outlives the program would hold a pipe open.
        let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
        let (stdout, stderr) = (capture()?, capture()?);
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        Ok(Self { child: command.spawn()?, stdout, stderr })
    }

    /// Waits up to `limit` for the program to end. After that it runs on, and can be waited for again.
    pub fn wait(&mut self, limit: Duration) -> io::Result<Output> {
        Ok(Output {
            status: self.child.wait_timeout(limit)?,
            stdout: Captured(self.stdout.try_clone()?),
            stderr: Captured(self.stderr.try_clone()?),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait_timeout(EXIT_AFTER_KILL);
        }
    }
}

impl Captured {
    /// All that has been printed.
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        self.last_bytes(usize::MAX)
    }

    /// The end of what has been printed, up to `count` bytes.
    pub fn last_bytes(&self, count: usize) -> io::Result<Vec<u8>> {
        let length = self.0.metadata()?.len();
        let mut bytes = vec![0; count.min(usize::try_from(length).unwrap_or(usize::MAX))];
        let start = length - bytes.len() as u64;
        self.0.read_exact_at(&mut bytes, start).map(|()| bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_program_gets_nothing_of_the_callers_environment() {
        let output = Process::start(&mut clean_command("env")).unwrap().wait(LONG).unwrap();
        assert_eq!(output.stdout.bytes().unwrap(), format!("PATH={SEARCH_PATH}\n").as_bytes());
        assert_eq!(output.stdout.last_bytes(5).unwrap(), b"/bin\n");
    }

    #[test]
    fn a_program_is_located_where_a_clean_shell_finds_it() {
        let found = clean_command("sh").args(["-c", "command -v env"]).output().unwrap().stdout;
        assert_eq!(format!("{}\n", locate("env".as_ref()).display()).as_bytes(), found);
        for missing in ["flurm-no-such-program", "/no/such/env"].map(Path::new) {
            assert_eq!(locate(missing), missing);
        }
    }

    #[test]
    fn a_program_runs_on_after_a_wait_and_ends_when_it_is_dropped() {
        let mut process = Process::start(clean_command("sleep").arg("600")).unwrap();
        let pid = Pid::from_child(&process.child);
        assert_eq!(process.wait(Duration::from_millis(10)).unwrap().status, None);
        assert!(rustix::process::test_kill_process(pid).is_ok());

        drop(process);
        let is_gone = |_| {
            std::thread::sleep(Duration::from_millis(10));
            // Under load the drop may have left the dead process to be collected here.
            let _ = rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::NOHANG);
            rustix::process::test_kill_process(pid).is_err()
        };
        assert!((0..6000).any(is_gone));
    }
}
