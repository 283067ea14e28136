//! Runs a Slurm client, and tells what its failure means.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use flurm_core::config::Cluster;
use flurm_core::ports::PortError;
use flurm_core::printable;
use flurm_core::slurm::Change;
use process_control::{ChildExt, Control};

use crate::client_config::ClientConfig;

/// Longer than a client needs to give up by itself, unless it waits for a backup to take over.
const DEADLINE: Duration = Duration::from_secs(30);

/// Not the caller's PATH: under sudo, the caller must not choose what runs as root.
const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const NO_CONTACT: &str = "connect failure";
pub(crate) const CHECK_KEYS: &str = "check munged and the clock";
pub(crate) const NO_RIGHTS: [&str; 2] = ["Invalid user id", "Access/permission denied"];
const BAD_KEY: [&str; 3] =
    ["authentication error", "Zero Bytes were transmitted", "Munge encode failed"];

/// The answers that prove a write was not made. After any other, it may have been.
const REFUSALS: [&str; 14] = [
    "Invalid user id",
    "Access/permission denied",
    "Duplicate reservation name",
    "Requested reservation",
    "Requested nodes are busy",
    "Requested node configuration",
    "Reservation already started",
    "Invalid time specified",
    "Invalid node",
    "Invalid job id",
    "No reservation created",
    "node table is full",
    "Only batch jobs",
    "Requested operation",
];

#[derive(Clone, Copy)]
pub(crate) enum Program {
    Scontrol,
    Squeue,
    Sdiag,
}

impl Program {
    fn path(self, cluster: &Cluster) -> PathBuf {
        let scontrol = cluster.access.scontrol.clone().unwrap_or_else(|| "scontrol".into());
        match self {
            Self::Scontrol => scontrol,
            Self::Squeue => scontrol.with_file_name("squeue"),
            Self::Sdiag => scontrol.with_file_name("sdiag"),
        }
    }
}

pub(crate) enum Failure {
    NotStarted { program: PathBuf, cause: io::Error },
    NoAnswer,
    Exited { stdout: String, stderr: String },
}

/// Runs the client against `cluster`, and returns what it printed.
pub(crate) fn run(
    cluster: &Cluster,
    program: Program,
    arguments: &[impl AsRef<OsStr>],
) -> Result<String, Failure> {
    let program = program.path(cluster);
    let not_started = |cause| Failure::NotStarted { program: program.clone(), cause };
    let config = ClientConfig::create(cluster).map_err(not_started)?;
    let child = crate::sack::command(cluster, &program)
        .args(arguments)
        .envs([
            ("PATH", SEARCH_PATH),
            ("SLURM_CONF", &config.path()),
            ("SLURM_TIME_FORMAT", "%s"),
            ("TZ", "UTC0"),
        ])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(not_started)?;
    let waited = child.controlled_with_output().time_limit(DEADLINE).terminate_for_timeout().wait();
    let output = waited.ok().flatten().ok_or(Failure::NoAnswer)?;
    let stdout = text(output.stdout);
    if output.status.success() {
        return Ok(stdout);
    }
    Err(Failure::Exited { stdout, stderr: text(output.stderr) })
}

/// Spares the megabytes of a large cluster a copy.
fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

impl Failure {
    pub(crate) fn says(&self, words: &str) -> bool {
        matches!(self, Self::Exited { stdout, stderr } if stderr.contains(words) || stdout.contains(words))
    }

    pub(crate) fn says_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|words| self.says(words))
    }

    pub(crate) fn of_read(self, cluster: &Cluster, what: &str) -> PortError {
        let message = format!("cannot read {what} of {}: {}", cluster.id, self.explain(cluster));
        if self.says_any(&NO_RIGHTS) {
            PortError::Refused(message)
        } else {
            PortError::Unreachable(message)
        }
    }

    pub(crate) fn of_write(self, cluster: &Cluster, change: &Change) -> PortError {
        let message = format!("cannot {change} in {}: {}", cluster.id, self.explain(cluster));
        if self.says_any(&REFUSALS) {
            PortError::Refused(message)
        } else if matches!(self, Self::NotStarted { .. }) || self.says(NO_CONTACT) {
            PortError::Unreachable(message)
        } else {
            PortError::MaybeApplied(message)
        }
    }

    fn explain(&self, cluster: &Cluster) -> String {
        let (id, servers) = (&cluster.id, cluster.server_list());
        let check_controller =
            format!("check that slurmctld runs on {servers} and can be reached from here");
        match self {
            Self::NotStarted { program, cause } => format!(
                "cannot run {}: {cause}; install Slurm's clients, or set scontrol under [cluster.{id}] in flurm.toml",
                program.display()
            ),
            Self::NoAnswer => format!("no answer in {} s; {check_controller}", DEADLINE.as_secs()),
            Self::Exited { stdout, stderr } => {
                let said = printable(
                    stderr.lines().last().or(stdout.lines().last()).unwrap_or("no message"),
                );
                if self.says_any(&NO_RIGHTS) {
                    format!(
                        "{said}; this needs Slurm operator rights: run it as root or through sudo"
                    )
                } else if self.says_any(&BAD_KEY) {
                    format!("{said}; {CHECK_KEYS}, and the key under [cluster.{id}] in flurm.toml")
                } else if self.says_any(&REFUSALS) {
                    said
                } else {
                    format!("{said}; {check_controller}")
                }
            }
        }
    }
}
