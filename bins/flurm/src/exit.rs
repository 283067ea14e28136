//! How a command ends: 0 done, 1 failed, 2 bad usage or config.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use flurm_site::Error;
use flurm_site::config::ConfigError;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    Failed(String),
    Usage(String),
    /// Whoever read our output has gone, as `head` does.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error.is_usage() { Self::usage(error) } else { Self::failed(error) }
    }
}

/// Prints a line to standard output, which `println!` would panic on if it is closed.
/// Colours are dropped unless it is a terminal and `NO_COLOR` is unset.
pub(crate) fn say(line: impl Display) -> Outcome {
    writeln!(anstream::stdout(), "{line}").map_err(output_failure)
}

/// Prints a whole file, just as it is.
pub(crate) fn say_whole(text: &str) -> Outcome {
    io::stdout()
        .write_all(text.as_bytes())
        .and_then(|()| io::stdout().flush())
        .map_err(output_failure)
}

fn output_failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::failed(format!("cannot write the output: {error}")),
    }
}

pub(crate) fn say_json(value: &impl serde::Serialize) -> Outcome {
    say(serde_json::to_string_pretty(value).map_err(Failure::failed)?)
}

/// Prints a line for a person, beside the output that a script reads.
pub(crate) fn remark(line: impl Display) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn warn(message: impl Display) {
    remark(format_args!("warning: {message}"));
}

pub(crate) fn finish(outcome: Outcome) -> ExitCode {
    let (message, code) = match outcome {
        Ok(()) | Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Failed(message)) => (message, 1),
        Err(Failure::Usage(message)) => (message, 2),
    };
    remark(format_args!("error: {message}"));
    ExitCode::from(code)
}
