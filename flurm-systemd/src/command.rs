//! Runs a program to its end, and turns a failure into a refusal that quotes the program.

use std::process::Command;

use flurm_core::ports::{PortError, PortResult};
use flurm_core::{Span, printable};
use flurm_os::{Captured, Output, Process};

/// How much of the end of a failed command's output is searched for its last words.
const TAIL_BYTES: usize = 4096;
const MAX_MESSAGE_CHARS: usize = 200;

/// Runs the command to a successful end, and returns its standard output.
pub(crate) fn output(command: &mut Command, timeout: Span) -> PortResult<String> {
    let bytes = run(command, timeout)?.bytes();
    let bytes = bytes.map_err(|error| refusal(command, &format!("printed no text: {error}")))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs the command to a successful end, and returns its standard output unread.
pub(crate) fn run(command: &mut Command, timeout: Span) -> PortResult<Captured> {
    let ended = Process::start(command).and_then(|mut process| process.wait(timeout.into()));
    let Output { status, stdout, stderr } =
        ended.map_err(|error| refusal(command, &format!("could not be run: {error}")))?;
    let how = match status {
        Some(status) if status.success() => return Ok(stdout),
        Some(status) => format!("failed ({status})"),
        None => format!("did not end within {timeout}"),
    };
    Err(match last_words(&stderr).or_else(|| last_words(&stdout)) {
        Some(words) => refusal(command, &format!("{how}: {words}")),
        None => refusal(command, &how),
    })
}

fn last_words(stream: &Captured) -> Option<String> {
    let tail = stream.last_bytes(TAIL_BYTES).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let lines = || tail.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    // nft follows its error with the line that it quotes.
    let line = lines().rfind(|line| line.contains("Error:")).or_else(|| lines().next_back())?;
    Some(printable(line).chars().take(MAX_MESSAGE_CHARS).collect())
}

pub(crate) fn refusal(command: &Command, what_happened: &str) -> PortError {
    PortError::Refused(format!("{} {what_happened}", command.get_program().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: u32) -> Result<String, String> {
        output(flurm_os::clean_command("sh").args(["-c", script]), Span::from_secs(seconds))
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
}
