//! Ending slurmctld inside its container, where the kubelet or a supervisor starts it again.

use health_core::Obstacle;
use tokio::time::timeout;

use crate::api::{ApiError, DEADLINE, Result};
use crate::scripts;
use crate::shell::Shell;

const MAX_OUTPUT_BYTES: u64 = 64;

/// Returns once the first signal is on its way. Nothing is touched in a container that does not
/// have this process.
pub(crate) async fn end(shell: &Shell, process: &str, grace_seconds: u32) -> Result<()> {
    let what = "end slurmctld";
    let arguments = [process.to_owned(), grace_seconds.to_string()];
    let first_line = async {
        let mut script = shell.start(scripts::END_PROCESS, &arguments, MAX_OUTPUT_BYTES).await?;
        match &*script.line().await {
            "" => script.finish().await.map(|()| false),
            line => Ok(line == "ending\n"),
        }
    };
    match timeout(DEADLINE, first_line).await {
        Ok(Ok(true)) => Ok(()),
        Ok(Ok(false)) => Err(ApiError::Outdated { what }),
        Ok(Err(Obstacle::Forbidden(_))) => Err(ApiError::Forbidden { what: "create pods/exec" }),
        Ok(Err(obstacle)) => Err(ApiError::Unavailable { what, why: obstacle.to_string() }),
        Err(_) => Err(ApiError::Unavailable { what, why: format!("no answer in {DEADLINE:?}") }),
    }
}
