//! What is done once in each container: reading its slurm.conf with the files that it includes,
//! and then asking its guard or, with none, mending its state.

use std::path::Path;
use std::time::Duration;

use health_core::lease::{GUARD_BINARY, GUARD_STATE_LINK, GuardReport};
use health_core::{ConfigReader, Obstacle, ProbeReport, SlurmConfig};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::check::{Check, ExecPermit};
use crate::shell::Shell;
use crate::{mend, scripts};

const MAX_FILE_BYTES: u64 = 4 << 20;
const DEADLINE: Duration = Duration::from_secs(60);

/// Unless it is `needed`, a failure is no obstacle: slurm.conf may be on a share that hangs.
pub(super) async fn refresh(shell: Shell, needed: bool, check: Check, _permit: ExecPermit) {
    let late = || Err(Obstacle::CannotProbe("slurm.conf could not be read in time".into()));
    match timeout(DEADLINE, read(&shell)).await.unwrap_or_else(|_| late()) {
        Ok((config, guard)) => {
            // In this order, because a new config discards the reports that follow it.
            check.report(ProbeReport::Guard(guard));
            check.report(ProbeReport::Configured(config));
        }
        Err(obstacle) if needed => check.report(ProbeReport::Obstructed(obstacle)),
        Err(obstacle) => tracing::debug!("keeping the last slurm.conf: {obstacle}"),
    }
}

/// Runs `mend-state.sh`. A failure is tried again at a later check.
pub(super) async fn mend(shell: Shell, arguments: [String; 2], check: Check, _permit: ExecPermit) {
    match timeout(DEADLINE, output_of(&shell, scripts::MEND_STATE, &arguments)).await {
        Ok(Ok(output)) => check.report(mend::report(&output)),
        Ok(Err(obstacle)) => tracing::debug!("cannot look for emptied files: {obstacle}"),
        Err(_) => tracing::warn!("the search for emptied files has not ended in {DEADLINE:?}"),
    }
}

async fn read(shell: &Shell) -> Result<(SlurmConfig, Option<GuardReport>), Obstacle> {
    let path = match output(shell, scripts::FIND_CONFIG, "").await?.trim_end() {
        "" => return Err(Obstacle::CannotProbe("no slurm.conf: set SLURM_CONF in the pod".into())),
        path if path.contains('/') => path.to_owned(),
        program => return Err(Obstacle::MissingProgram(program.to_owned())),
    };
    let mut reader = ConfigReader::new(&path);
    while let Some(path) = reader.next_file()? {
        let text =
            output(shell, scripts::READ_FILE, &path).await.map_err(|obstacle| match obstacle {
                Obstacle::CannotProbe(why) => {
                    Obstacle::CannotProbe(format!("reading {path}: {why}"))
                }
                other => other,
            });
        reader.feed(&text?);
    }
    let mut config = reader.finish()?;
    if Path::new(&config.state_directory) == Path::new(GUARD_STATE_LINK) {
        let (state_directory, report) = ask_guard(shell).await?;
        return Ok((SlurmConfig { state_directory, ..config }, Some(report)));
    }
    let resolved = output(shell, scripts::RESOLVE_PATH, &config.state_directory).await?;
    resolved.trim_end().clone_into(&mut config.state_directory);
    Ok((config, None))
}

/// Where its link leads, and its report.
async fn ask_guard(shell: &Shell) -> Result<(String, GuardReport), Obstacle> {
    let answer = output(shell, scripts::ASK_GUARD, GUARD_BINARY).await?;
    let unusable = |why: &str| Obstacle::CannotProbe(format!("{GUARD_BINARY} {why}"));
    let (directory, report) =
        answer.split_once('\n').ok_or_else(|| unusable("is missing, or waits for its lease"))?;
    let report =
        serde_json::from_str(report).map_err(|_| unusable("gives an unreadable report"))?;
    Ok((directory.to_owned(), report))
}

async fn output(shell: &Shell, script: &str, argument: &str) -> Result<String, Obstacle> {
    output_of(shell, script, &[argument.to_owned()]).await
}

async fn output_of(shell: &Shell, script: &str, arguments: &[String]) -> Result<String, Obstacle> {
    let mut script = shell.start(script, arguments, MAX_FILE_BYTES + 1).await?;
    let mut bytes = Vec::new();
    let read = script.output.read_to_end(&mut bytes).await;
    if read.map_err(|error| Obstacle::CannotProbe(error.to_string()))? as u64 > MAX_FILE_BYTES {
        return Err(Obstacle::CannotProbe("it is over 4 MiB: split it with Include".into()));
    }
    script.finish().await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
