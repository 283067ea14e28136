//! Flurm's [`Slurm`] port, over `scontrol`, `sinfo` and `squeue` from Slurm 22.05.7 or later.
//!
//! Every call gets an argument vector, a deadline, a clean environment and a config file made
//! for its cluster, so nothing of the host or the caller decides which controller answers.
//!
//! ```
//! use flurm_core::config::{Config, Source};
//! use flurm_core::ports::{PortError, Slurm};
//!
//! let ini = "[offline]\ncluster=a\nserver=ctl-a\nfeatures=main\n\
//!            [online]\ncluster=b\nserver=ctl-b\nfeatures=beamline1\n";
//! let toml = "[cluster.offline]\nscontrol = '/opt/no-slurm/bin/scontrol'\n";
//! let toml = Source::new("flurm.toml", toml.as_bytes());
//! let config = Config::parse(Source::new("clusters.ini", ini.as_bytes()), Some(toml))?;
//!
//! // A read that fails is an error, never an empty list.
//! let nodes = flurm_slurm::Scontrol::new().nodes(config.find_place("main")?.cluster);
//! assert!(matches!(nodes, Err(PortError::Unreachable(_))));
//! # Ok::<(), flurm_core::config::ConfigError>(())
//! ```

mod accounting;
mod arguments;
mod client;
mod client_config;
mod parse;
mod process;
mod queue;
mod sack;

use std::ops::Range;
use std::{panic, thread};

use flurm_core::config::Cluster;
use flurm_core::ports::{PortError, PortResult, Slurm};
use flurm_core::slurm::{
    Change, Job, JobRun, NodeRecord, Partition, Reservation, Settings, WaitingJob,
};
use flurm_core::{NodeName, Timestamp};

use crate::client::{Failure, Program, read};

/// Reaches any cluster through the Slurm clients on this host.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Scontrol;

impl Scontrol {
    /// The adapter. It holds no state.
    pub fn new() -> Self {
        Self
    }

    /// The time on the controller's clock, through `sdiag`.
    pub fn time(&self, cluster: &Cluster) -> PortResult<Timestamp> {
        read(
            cluster,
            "the clock",
            client::run(cluster, Program::Sdiag, &["--all"]),
            parse::controller_time,
        )
    }

    /// Whether the caller may change reservations. Slurm checks that before it looks for the
    /// reservation, so naming one that does not exist changes nothing.
    pub fn may_reserve(&self, cluster: &Cluster) -> PortResult<bool> {
        let arguments = ["update", "reservationname=flurm-doctor-probe", "users=root"];
        match client::run(cluster, Program::Scontrol, &arguments) {
            Err(failure) if failure.says_any(&client::NO_RIGHTS) => Ok(false),
            Err(failure) if !failure.says("Requested reservation") => {
                Err(failure.of_read(cluster, "the rights"))
            }
            _ => Ok(true),
        }
    }
}

impl Slurm for Scontrol {
    fn shared(&self) -> Option<&(dyn Slurm + Sync)> {
        Some(self)
    }

    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        let output = match client::run(
            cluster,
            Program::Scontrol,
            &["-a", "-F", "-o", "show", "node", node.as_str()],
        ) {
            Err(failure) if failure.says(&format!("Node {node} not found")) => return Ok(None),
            output => output,
        };
        let records = read(cluster, &format!("the record of {node}"), output, parse::nodes)?;
        Ok(records.into_iter().find(|record| record.name == *node))
    }

    fn node_outline(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        // With one name, sinfo fetches one record. scontrol fetches them all, whatever it is asked.
        let format = parse::outline_format();
        let arguments = ["--future", "--all", "-hN", "--nodes", node.as_str(), "--Format", &format];
        let outline =
            |output| read(cluster, &format!("the record of {node}"), output, parse::outline);
        match client::run(cluster, Program::Sinfo, &arguments) {
            Err(Failure::NotStarted { .. }) => self.node(cluster, node),
            // The sinfo of Slurm 22.05 cannot show a parked record.
            Err(failure) if failure.says("unrecognized option") => {
                match outline(client::run(cluster, Program::Sinfo, &arguments[1..]))? {
                    None => self.node(cluster, node),
                    live => Ok(live),
                }
            }
            output => outline(output),
        }
    }

    fn holds_nodes(&self, cluster: &Cluster, job: u32) -> PortResult<bool> {
        queue::holds_nodes(cluster, job)
    }

    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>> {
        read(cluster, "the nodes", show_nodes(cluster), parse::nodes)
    }

    fn nodes_then_reservations(
        &self,
        cluster: &Cluster,
    ) -> PortResult<(Vec<NodeRecord>, Vec<Reservation>)> {
        let output = show_nodes(cluster).map_err(|it| it.of_read(cluster, "the nodes"))?;
        // Megabytes of records are parsed while the controller answers the next question.
        thread::scope(|scope| {
            let asking = thread::Builder::new()
                .spawn_scoped(scope, || self.reservations(cluster))
                .map_err(|it| PortError::Unreachable(format!("cannot start a thread: {it}")))?;
            let records = read(cluster, "the nodes", Ok(output), parse::nodes)?;
            Ok((records, asking.join().unwrap_or_else(|it| panic::resume_unwind(it))?))
        })
    }

    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>> {
        let output = client::run(cluster, Program::Scontrol, &["-o", "show", "reservations"]);
        read(cluster, "the reservations", output, parse::reservations)
    }

    fn jobs(&self, cluster: &Cluster, node: Option<&NodeName>) -> PortResult<Vec<Job>> {
        let mut arguments = vec!["--noheader", "--all", "--format=%A|%e|%N", parse::HOLDING_STATES];
        arguments.extend(node.iter().flat_map(|node| ["--nodelist", node.as_str()]));
        read(cluster, "the jobs", client::run(cluster, Program::Squeue, &arguments), parse::jobs)
    }

    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>> {
        let output = client::run(cluster, Program::Scontrol, &["-a", "-o", "show", "partitions"]);
        read(cluster, "the partitions", output, parse::partitions)
    }

    fn settings(&self, cluster: &Cluster) -> PortResult<Settings> {
        let output = match client::run(cluster, Program::Scontrol, &["show", "config"]) {
            // It also pings, and fails on that after it has printed the whole config.
            Err(Failure::Exited { stdout, .. }) if stdout.contains("ClusterName") => {
                Ok(stdout.into())
            }
            output => output,
        };
        read(cluster, "the configuration", output, parse::settings)
    }

    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        let record = match change {
            Change::SetFeatures(node, _) => match self.node(cluster, node) {
                // For a write, what counts is that it did not get through.
                Err(PortError::Unauthenticated(why)) => return Err(PortError::Unreachable(why)),
                record => record?,
            },
            _ => None,
        };
        let inactive = record.map(|record| record.inactive_features).unwrap_or_default();
        let (program, mut arguments) = arguments::of(change, &inactive);
        let outcome = match (client::run(cluster, program, &arguments), change) {
            // Reservations have comments from Slurm 23.02. Older clients refuse before they send.
            (Err(failure), _) if failure.says("Unknown parameter comment=") => {
                arguments.retain(|argument| !argument.starts_with("comment="));
                client::run(cluster, program, &arguments)
            }
            (Err(failure), Change::DeleteReservation(name)) if failure.says("is in use") => {
                self.apply(cluster, &Change::CancelWakeJob(name.clone()))?;
                client::run(cluster, program, &arguments)
            }
            (outcome, _) => outcome,
        };
        outcome.map(drop).map_err(|failure| failure.of_write(cluster, change))
    }

    fn switched_nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeName>> {
        // Without the plugin, this crashes on 24.11.
        let plugin = "TopologyPlugin=topology/tree\n";
        let output = client::run_with(cluster, Program::Scontrol, &["show", "topology"], plugin);
        read(cluster, "the switches", output, parse::switched_nodes)
    }

    fn could_start_job(
        &self,
        cluster: &Cluster,
        reservation: &str,
        partitions: &[String],
    ) -> PortResult<bool> {
        queue::could_start_job(cluster, reservation, partitions)
    }

    fn wake_jobs(&self, cluster: &Cluster) -> PortResult<Vec<String>> {
        queue::wake_jobs(cluster)
    }

    fn waiting_jobs(&self, cluster: &Cluster, partition: &str) -> PortResult<Vec<WaitingJob>> {
        queue::waiting_jobs(cluster, partition)
    }

    fn job_runs(
        &self,
        cluster: &Cluster,
        settings: &Settings,
        nodes: &[NodeName],
        during: Range<Timestamp>,
    ) -> PortResult<Vec<JobRun>> {
        accounting::job_runs(cluster, settings, nodes, during)
    }

    fn nodes_named_by_jobs(&self, cluster: &Cluster) -> PortResult<Vec<NodeName>> {
        queue::named_nodes(cluster)
    }
}

fn show_nodes(cluster: &Cluster) -> Result<Vec<u8>, Failure> {
    client::run(cluster, Program::Scontrol, &["-a", "-F", "-o", "show", "nodes"])
}
