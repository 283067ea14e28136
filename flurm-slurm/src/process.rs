//! A running Slurm client.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use flurm_core::Span;
use flurm_core::config::Cluster;
use rustix::fs::{MemfdFlags, memfd_create};
use wait_timeout::ChildExt;

use crate::client_config::ClientConfig;

/// Not the caller's PATH: under sudo, the caller must not choose what runs as root.
const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// It is killed when this is dropped. Its output goes to files in memory, which never fill up.
pub(crate) struct Process {
    child: Child,
    stdout: File,
    stderr: File,
    _config: ClientConfig,
}

pub(crate) struct Output {
    pub(crate) succeeded: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Process {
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
        let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
        let (stdout, stderr) = (capture()?, capture()?);
        let child = crate::sack::command(cluster, program)
            .args(arguments)
            .envs([
                ("PATH", SEARCH_PATH),
                ("SLURM_CONF", &config.path()),
                ("SLURM_TIME_FORMAT", "%s"),
                ("TZ", "UTC0"),
            ])
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        Ok(Self { child, stdout, stderr, _config: config })
    }

    /// What it printed, if it ends within `limit`. Otherwise it runs on.
    pub(crate) fn wait(&mut self, limit: Duration) -> Option<Output> {
        let status = self.child.wait_timeout(limit).ok()??;
        let (stdout, stderr) = (text(&mut self.stdout).ok()?, text(&mut self.stderr).ok()?);
        Some(Output { succeeded: status.success(), stdout, stderr })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both do nothing to a process that has been waited for.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Spares the megabytes of a large cluster a copy.
fn text(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}
