//! Running a shell script in the slurmctld container.

use health_core::Obstacle;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{AttachParams, AttachedProcess};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::api::{ApiError, classify};

#[derive(Clone)]
pub(crate) struct Shell {
    pods: Api<Pod>,
    pod: String,
    container: String,
}

/// A running script. Dropping it does not end the script, so each must end by itself.
pub(crate) struct Script {
    process: AttachedProcess,
    pub(crate) output: Box<dyn AsyncBufRead + Send + Unpin>,
}

impl Shell {
    pub(crate) fn new(pods: Api<Pod>, pod: String, container: String) -> Self {
        Self { pods, pod, container }
    }

    /// The arguments reach the script as `$1` and so on, and are never parsed by the shell.
    /// Output past `max_bytes` is cut off. The caller sets the deadline.
    pub(crate) async fn start(
        &self,
        script: &str,
        arguments: &[String],
        max_bytes: u64,
    ) -> Result<Script, Obstacle> {
        let command =
            ["sh", "-c", script, "probe"].into_iter().chain(arguments.iter().map(|a| &**a));
        let params = AttachParams::default().container(&self.container).stderr(false);
        let process = self.pods.exec(&self.pod, command.collect::<Vec<_>>(), &params).await;
        let mut process = process.map_err(|error| match classify("create pods/exec", error) {
            error @ ApiError::Forbidden { .. } => error.into(),
            error => Obstacle::CannotProbe(error.to_string()),
        })?;
        let stdout = process.stdout().ok_or_else(|| Obstacle::CannotProbe("no output".into()))?;
        Ok(Script { process, output: Box::new(BufReader::new(stdout.take(max_bytes))) })
    }
}

impl Script {
    /// The next line with its line break. One that cannot be read is left empty.
    pub(crate) async fn line(&mut self) -> String {
        let mut line = String::new();
        let _ = self.output.read_line(&mut line).await;
        line
    }

    /// How it ended. Call it once the output has.
    pub(crate) async fn finish(mut self) -> Result<(), Obstacle> {
        let status = match self.process.take_status() {
            Some(status) => status.await,
            None => None,
        };
        match status {
            Some(status) if status.status.as_deref() == Some("Success") => Ok(()),
            status => Err(match status.and_then(|status| status.message) {
                // The container runtime has no code for this, only these words.
                Some(why) if why.contains("executable file") => {
                    Obstacle::MissingProgram("sh".into())
                }
                Some(why) => Obstacle::CannotProbe(why),
                None => Obstacle::CannotProbe("the connection was lost".into()),
            }),
        }
    }
}
