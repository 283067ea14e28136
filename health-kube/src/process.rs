//! Ending slurmctld inside its container, so that the kubelet starts it again in the same pod.

use tokio::time::timeout;

use crate::api::{ApiError, DEADLINE, Result};
use crate::shell::Shell;

const END: &str = concat!(include_str!("process.sh"), include_str!("end-process.sh"));
const MAX_OUTPUT_BYTES: u64 = 64;

/// Returns once the first signal is on its way. Nothing is touched in a container that does not
/// have this process.
pub(crate) async fn end(shell: &Shell, process: &str, grace_seconds: u32) -> Result<()> {
    let what = "end slurmctld";
    let arguments = [process.to_owned(), grace_seconds.to_string()];
    let first_line = async {
        let mut script = shell.start(END, &arguments, MAX_OUTPUT_BYTES).await?;
        Ok::<_, health_core::Obstacle>(script.line().await)
    };
    match timeout(DEADLINE, first_line).await {
        Ok(Ok(line)) if line == "ending\n" => Ok(()),
        // Most likely an earlier attempt has ended the container.
        Ok(_) => Err(ApiError::Outdated { what }),
        Err(_) => Err(ApiError::Unavailable { what, why: format!("no answer in {DEADLINE:?}") }),
    }
}
