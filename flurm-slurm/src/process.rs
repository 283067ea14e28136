//! A running Slurm client.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use flurm_core::Span;
use flurm_core::config::Cluster;
use flurm_os::Process;

use crate::client_config::ClientConfig;

/// It is killed when this is dropped.
pub(crate) struct Client {
    process: Process,
    _config: ClientConfig,
}

pub(crate) struct Output {
    pub(crate) succeeded: bool,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Client {
    pub(crate) fn start(
        cluster: &Cluster,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        message_timeout: Span,
        more_config: &str,
    ) -> io::Result<Self> {
        if let Some(why) = &cluster.access.client_refusal {
            return Err(io::Error::other(why.clone()));
        }
        let config = ClientConfig::create(cluster, message_timeout, more_config)?;
        let mut command = crate::sack::command(cluster, program);
        command.args(arguments).env("SLURM_CONF", config.path());
        command.envs([("SLURM_TIME_FORMAT", "%s"), ("TZ", "UTC0")]);
        Ok(Self { process: Process::start(&mut command)?, _config: config })
    }

    /// What it printed, if it ends within `limit`. Otherwise it runs on.
    pub(crate) fn wait(&mut self, limit: Duration) -> Option<Output> {
        let output = self.process.wait(limit).ok()?;
        Some(Output {
            succeeded: output.status?.success(),
            stdout: output.stdout.bytes().ok()?,
            stderr: output.stderr.bytes().ok()?,
        })
    }
}
