//! Runs a program with a deadline.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};

use flurm_core::ports::{PortError, PortResult};
use flurm_core::{Span, printable};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// How much of the end of a failed command's output is searched for its last words.
const TAIL_BYTES: u64 = 4096;
const MAX_MESSAGE_CHARS: usize = 200;

/// A command that inherits nothing from the agent's caller.
pub(crate) fn clean(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SEARCH_PATH).current_dir("/").stdin(Stdio::null());
    command
}

/// Runs the command to a successful end, and returns its standard output.
pub(crate) fn output(command: &mut Command, timeout: Span) -> PortResult<String> {
    let mut text = String::new();
    let mut stdout = run(command, timeout)?;
    let read = stdout.rewind().and_then(|()| stdout.read_to_string(&mut text));
    read.map_err(|error| refusal(command, &format!("printed no text: {error}")))?;
    Ok(text)
}

/// Runs the command to a successful end, and returns the file that took its standard output.
pub(crate) fn run(command: &mut Command, timeout: Span) -> PortResult<File> {
    let (status, mut stdout, mut stderr) = wait(command, timeout)
        .map_err(|error| refusal(command, &format!("could not be run: {error}")))?;
    let how = match status {
        Some(status) if status.success() => return Ok(stdout),
        Some(status) => format!("failed ({status})"),
        None => format!("did not end within {timeout}"),
    };
    Err(match last_words(&mut stderr).or_else(|| last_words(&mut stdout)) {
        Some(words) => refusal(command, &format!("{how}: {words}")),
        None => refusal(command, &how),
    })
}

/// Output goes to files in memory: a child that outlives the command would hold a pipe open.
fn wait(command: &mut Command, timeout: Span) -> io::Result<(Option<ExitStatus>, File, File)> {
    let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (capture()?, capture()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    let mut child = command.spawn()?;
    let status = child.wait_timeout(timeout.into())?;
    if status.is_none() {
        // Not waited for: a process that hangs on a dead file server does not die.
        kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    }
    Ok((status, stdout, stderr))
}

fn last_words(file: &mut File) -> Option<String> {
    let length = file.metadata().ok()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let lines = || tail.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    // nft follows its error with the line that it quotes.
    let line = lines().rfind(|line| line.contains("Error:")).or_else(|| lines().next_back())?;
    Some(printable(line).chars().take(MAX_MESSAGE_CHARS).collect())
}

fn refusal(command: &Command, what_happened: &str) -> PortError {
    PortError::Refused(format!("{} {what_happened}", command.get_program().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: u32) -> Result<String, String> {
        output(clean("sh").args(["-c", script]), Span::from_secs(seconds))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_failure_quotes_the_last_words_as_text() {
        let error =
            shell(r"echo fine; printf 'one\nno \033[31mgpu\n\n' >&2; exit 3", 60).unwrap_err();
        assert!(error.starts_with("sh failed (exit status: 3): no "), "{error}");
        assert!(error.ends_with("gpu") && !error.contains('\x1b'), "{error}");
    }

    #[test]
    fn a_hanging_command_is_given_up() {
        assert_eq!(shell("sleep 600", 1).unwrap_err(), "sh did not end within 1s");
        assert_eq!(shell("kill -STOP $$", 1).unwrap_err(), "sh did not end within 1s");
    }

    #[test]
    fn the_callers_environment_is_not_passed_on() {
        assert_eq!(shell("echo \"[$CARGO_MANIFEST_DIR]\"", 60).unwrap(), "[]\n");
    }
}
