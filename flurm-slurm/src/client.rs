//! Runs a Slurm client, and tells what its failure means.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use flurm_core::config::Cluster;
use flurm_core::ports::{PortError, PortResult};
use flurm_core::slurm::Change;
use flurm_core::{Span, printable};

use crate::process::{Client, Output};

/// Together with the probe, this is as long as plain scontrol waits for a controller that restarts.
const PROBE_AFTER: Duration = Duration::from_secs(8);
const PROBE_MESSAGE_TIMEOUT: Span = Span::from_secs(2);

const NO_CONTACT: &str = "connect failure";
const NEEDS_TLS: &str = "TLS missing but required";
pub(crate) const NO_RIGHTS: [&str; 2] = ["Invalid user id", "Access/permission denied"];
/// Also how a slurmctld that serves no HTTP, by its build or by `disable_http`, asks for TLS.
const HUNG_UP: &str = "Zero Bytes were transmitted";
const BAD_KEY: [&str; 3] = ["authentication error", HUNG_UP, "Munge encode failed"];

/// The answers that prove a write was not made. After any other, it may have been.
const REFUSALS: [&str; 15] = [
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
    "Invalid extra constraints specification",
];

#[derive(Clone, Copy)]
pub(crate) enum Program {
    Scontrol,
    Sinfo,
    Squeue,
    Sbatch,
    Scancel,
    Sdiag,
    Sacct,
}

impl Program {
    fn path(self, cluster: &Cluster) -> PathBuf {
        let scontrol = cluster.access.scontrol.clone().unwrap_or_else(|| "scontrol".into());
        match self {
            Self::Scontrol => scontrol,
            Self::Sbatch => scontrol.with_file_name("sbatch"),
            Self::Scancel => scontrol.with_file_name("scancel"),
            Self::Sinfo => scontrol.with_file_name("sinfo"),
            Self::Squeue => scontrol.with_file_name("squeue"),
            Self::Sdiag => scontrol.with_file_name("sdiag"),
            Self::Sacct => scontrol.with_file_name("sacct"),
        }
    }
}

pub(crate) enum Failure {
    NotStarted {
        program: PathBuf,
        cause: io::Error,
    },
    /// The client was ended after this long, with a controller that still took connections.
    NoAnswer(Span),
    /// The client was ended, since no controller takes connections. It may have reached one before.
    NoController,
    Exited {
        stdout: String,
        stderr: String,
    },
}

/// Runs the client against `cluster`, and returns what it printed.
///
/// Slurm has one `MessageTimeout` both for an answer and for making contact. So the client gets
/// the long one that a busy controller needs, and is ended early if there is no controller at all.
pub(crate) fn run(
    cluster: &Cluster,
    program: Program,
    arguments: &[impl AsRef<OsStr>],
) -> Result<Vec<u8>, Failure> {
    run_with(cluster, program, arguments, "")
}

/// The same, with more lines in the client's slurm.conf.
pub(crate) fn run_with(
    cluster: &Cluster,
    program: Program,
    arguments: &[impl AsRef<OsStr>],
    more_config: &str,
) -> Result<Vec<u8>, Failure> {
    let timeout = cluster.access.message_timeout();
    let program = program.path(cluster);
    let mut client = Client::start(cluster, &program, arguments, timeout, more_config)
        .map_err(|cause| Failure::NotStarted { program, cause })?;
    let output = match client.wait(PROBE_AFTER) {
        Some(output) => output,
        None if has_no_controller(cluster) => return Err(Failure::NoController),
        None => client.wait(timeout.into()).ok_or(Failure::NoAnswer(timeout))?,
    };
    match output.succeeded {
        true => Ok(output.stdout),
        false => Err(Failure::exited(&output)),
    }
}

/// Parses what a client printed about `what`.
pub(crate) fn read<T>(
    cluster: &Cluster,
    what: &str,
    output: Result<Vec<u8>, Failure>,
    parse: impl Fn(&str) -> Result<T, &str>,
) -> PortResult<T> {
    let bytes = output.map_err(|failure| failure.of_read(cluster, what))?;
    parse(&encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0).map_err(|line| {
        let id = &cluster.id;
        PortError::Unreachable(format!(
            "cannot read {what} in {id}: Slurm printed something unexpected: {}",
            printable(line)
        ))
    })
}

/// Whether a small request with a short timeout fails to connect. Its answer does not matter.
fn has_no_controller(cluster: &Cluster) -> bool {
    let scontrol = Program::Scontrol.path(cluster);
    // Each of two rounds waits 2 s for every server whose packets are dropped.
    let limit = Duration::from_secs(3 + 4 * cluster.servers.len() as u64);
    Client::start(cluster, &scontrol, &["show", "licenses"], PROBE_MESSAGE_TIMEOUT, "")
        .ok()
        .and_then(|mut probe| probe.wait(limit))
        .is_some_and(|output| Failure::exited(&output).says(NO_CONTACT))
}

impl Failure {
    fn exited(output: &Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self::Exited { stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub(crate) fn says(&self, words: &str) -> bool {
        matches!(self, Self::Exited { stdout, stderr } if stderr.contains(words) || stdout.contains(words))
    }

    pub(crate) fn says_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|words| self.says(words))
    }

    /// Whether no answer came, as opposed to a refusal.
    pub(crate) fn is_about_contact(&self) -> bool {
        !matches!(self, Self::Exited { .. })
            || self.says_any(&[NO_CONTACT, "Socket timed out"])
            || self.says_any(&BAD_KEY)
    }

    pub(crate) fn of_read(self, cluster: &Cluster, what: &str) -> PortError {
        let message = format!("cannot read {what} in {}: {}", cluster.id, self.explain(cluster));
        if self.says_any(&NO_RIGHTS) {
            PortError::Refused(message)
        } else if self.says_any(&BAD_KEY) {
            PortError::Unauthenticated(message)
        } else {
            PortError::Unreachable(message)
        }
    }

    pub(crate) fn of_write(self, cluster: &Cluster, change: &Change) -> PortError {
        let message = format!("cannot {change} in {}: {}", cluster.id, self.explain(cluster));
        // A site's submit filter refuses a job in words of its own.
        let is_filtered = matches!(change, Change::QueueWakeJob(..)) && !self.is_about_contact();
        if is_filtered && self.says_any(&NO_RIGHTS) {
            return PortError::Refused(format!(
                "cannot {change} in {}: Slurm takes no such job from this user; book as root, and \
                 set DisableRootJobs=NO on a partition of the node",
                cluster.id
            ));
        }
        if is_filtered || self.says_any(&REFUSALS) {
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
            Self::NoAnswer(waited) => format!("no answer in {waited}; {check_controller}"),
            Self::NoController => {
                format!("Unable to contact slurm controller ({NO_CONTACT}); {check_controller}")
            }
            Self::Exited { stdout, stderr } => {
                let said = printable(
                    stderr.lines().last().or(stdout.lines().last()).unwrap_or("no message"),
                );
                if self.says_any(&NO_RIGHTS) {
                    format!(
                        "{said}; this needs Slurm operator rights: run it as root or through sudo"
                    )
                } else if self.says_any(&BAD_KEY) {
                    let may_need_tls = self.says(HUNG_UP) && cluster.access.tls_ca.is_none();
                    let or_tls = if may_need_tls { ". With TLS, set tls_ca there" } else { "" };
                    format!(
                        "{said}; check munged and the clock, and the key under [cluster.{id}] in flurm.toml{or_tls}"
                    )
                } else if self.says(NEEDS_TLS) {
                    format!("{said}; set tls_ca under [cluster.{id}] in flurm.toml")
                } else if self.says_any(&REFUSALS) {
                    said
                } else {
                    format!("{said}; {check_controller}")
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use flurm_core::config::{Config, Source};

    use super::*;

    fn explained(stderr: &str, toml: &str) -> String {
        let ini = b"[a]\ncluster=a\nserver=ctla\nfeatures=main\n\
                    [b]\ncluster=b\nserver=ctlb\nfeatures=xyz\n";
        let toml = Source::new("toml", toml.as_bytes());
        let config = Config::parse(Source::new("ini", ini), Some(toml)).unwrap();
        let failure = Failure::Exited { stdout: String::new(), stderr: stderr.into() };
        failure.explain(config.find_cluster("a").unwrap())
    }

    #[test]
    fn a_hang_up_is_put_down_to_the_key_or_to_a_missing_ca() {
        let hang_up = "slurm_load_node error: Zero Bytes were transmitted or received";
        let hints =
            |stderr, toml| ["munged", "tls_ca"].map(|it| explained(stderr, toml).contains(it));
        assert_eq!(hints(hang_up, ""), [true, true]);
        assert_eq!(hints(hang_up, "[cluster.a]\ntls_ca = '/ca.pem'"), [true, false]);
        assert_eq!(hints("Protocol authentication error", ""), [true, false]);
    }
}
