//! The commands that a site's config names.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::Command;

use flurm_core::Span;
use flurm_core::config::CommandLine;
use flurm_core::ports::PortResult;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::command::{refusal, run};
use crate::trust;

/// Runs one of the site's commands with `input` as its standard input, and refuses unless it
/// succeeds in time.
pub fn run_with_input(
    line: &CommandLine,
    timeout: Span,
    variables: &[(&'static str, String)],
    input: &[u8],
) -> PortResult<()> {
    let mut command = trusted(line, variables)?;
    // Not a pipe, which would block if the command does not read it.
    let file = memfd_create("input", MemfdFlags::CLOEXEC).map(File::from).map_err(io::Error::from);
    let file = file.and_then(|file| file.write_all_at(input, 0).map(|()| file));
    let file = file.map_err(|error| refusal(&command, &format!("could not be run: {error}")))?;
    run(command.stdin(file), timeout).map(drop)
}

/// One of the site's commands, unless others than root can change it.
pub(crate) fn trusted(
    line: &CommandLine,
    variables: &[(&'static str, String)],
) -> PortResult<Command> {
    trust::require_command(line)?;
    let mut command = flurm_os::clean_command(&line.program);
    command.args(&line.arguments).envs(variables.iter().cloned());
    Ok(command)
}
