//! What the planner knows. It asks for each fact only when it needs it, so an idle check is cheap.

use std::collections::BTreeMap;

use super::Ports;
use super::step::Step;
use crate::config::{Cluster, Config, Place};
use crate::ports::{HostFacts, PortResult, Slurmd};
use crate::slurm::{Job, NodeRecord, Partition, Reservation, Settings};
use crate::{ClusterId, Feature, NodeName};

#[derive(Clone, Debug)]
pub(super) enum Question<'a> {
    Record(&'a Cluster, NodeName),
    Records(&'a Cluster),
    Reservations(&'a Cluster),
    Jobs(&'a Cluster),
    Partitions(&'a Cluster),
    Settings(&'a Cluster),
    SwitchedNodes(&'a Cluster),
    WakeJobs(&'a Cluster),
    NodesNamedByJobs(&'a Cluster),
    /// Could a job start in this reservation and these partitions?
    JobCouldStart(&'a Cluster, String, Vec<String>),
    /// Could the node boot into this place?
    Boot(Place<'a>),
    /// Could it take on this place's profile?
    Fitness(Place<'a>),
    /// Is this place's profile in force?
    Profile(Place<'a>),
    Gres,
    JobProcesses,
    MayReboot,
}

/// What every decision needs.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) host: HostFacts,
    pub(super) default_target: String,
    pub(super) slurmd: Slurmd,
}

impl Machine {
    pub(super) fn observe(ports: Ports<'_>) -> PortResult<Self> {
        Ok(Self {
            host: ports.host.facts()?,
            default_target: ports.systemd.default_target()?,
            slurmd: ports.systemd.slurmd()?,
        })
    }
}

type Answers<K, T> = BTreeMap<K, PortResult<T>>;

/// The answers so far, and the steps tried since the last wait.
#[derive(Debug, Default)]
pub(super) struct Observation {
    pub(super) record: Answers<(ClusterId, NodeName), Option<NodeRecord>>,
    pub(super) records: Answers<ClusterId, Vec<NodeRecord>>,
    pub(super) reservations: Answers<ClusterId, Vec<Reservation>>,
    pub(super) jobs: Answers<ClusterId, Vec<Job>>,
    pub(super) partitions: Answers<ClusterId, Vec<Partition>>,
    pub(super) settings: Answers<ClusterId, Settings>,
    pub(super) switched_nodes: Answers<ClusterId, Vec<NodeName>>,
    pub(super) wake_jobs: Answers<ClusterId, Vec<String>>,
    pub(super) nodes_named_by_jobs: Answers<ClusterId, Vec<NodeName>>,
    pub(super) job_could_start: Answers<ClusterId, bool>,
    pub(super) boot: Answers<Feature, ()>,
    pub(super) fitness: Answers<Feature, ()>,
    pub(super) profile: Answers<Feature, ()>,
    pub(super) gres: Option<PortResult<Vec<String>>>,
    pub(super) job_processes: Option<PortResult<bool>>,
    pub(super) may_reboot: Option<PortResult<()>>,
    pub(super) tried: Vec<(Step, PortResult<()>)>,
}

impl Observation {
    pub(super) fn answer(
        &mut self,
        question: Question<'_>,
        config: &Config,
        node: &NodeName,
        ports: Ports<'_>,
    ) {
        let Ports { slurm, systemd, host, .. } = ports;
        match question {
            Question::Record(cluster, name) => {
                let record = slurm.node(cluster, &name);
                self.record.insert((cluster.id.clone(), name), record);
            }
            Question::Records(cluster) => {
                self.records.insert(cluster.id.clone(), slurm.nodes(cluster));
            }
            Question::Reservations(cluster) => {
                self.reservations.insert(cluster.id.clone(), slurm.reservations(cluster));
            }
            Question::Jobs(cluster) => {
                self.jobs.insert(cluster.id.clone(), slurm.jobs(cluster, Some(node)));
            }
            Question::Partitions(cluster) => {
                self.partitions.insert(cluster.id.clone(), slurm.partitions(cluster));
            }
            Question::Settings(cluster) => {
                self.settings.insert(cluster.id.clone(), slurm.settings(cluster));
            }
            Question::SwitchedNodes(cluster) => {
                self.switched_nodes.insert(cluster.id.clone(), slurm.switched_nodes(cluster));
            }
            Question::WakeJobs(cluster) => {
                self.wake_jobs.insert(cluster.id.clone(), slurm.wake_jobs(cluster));
            }
            Question::NodesNamedByJobs(cluster) => {
                let named = slurm.nodes_named_by_jobs(cluster);
                self.nodes_named_by_jobs.insert(cluster.id.clone(), named);
            }
            Question::JobCouldStart(cluster, reservation, partitions) => {
                let could = slurm.could_start_job(cluster, &reservation, &partitions);
                self.job_could_start.insert(cluster.id.clone(), could);
            }
            Question::Boot(place) => {
                let bootable = systemd.check_bootable(&config.target(place));
                self.boot.insert(place.feature.clone(), bootable);
            }
            Question::Fitness(place) => {
                self.fitness.insert(place.feature.clone(), host.check_profile(place));
            }
            Question::Profile(place) => {
                self.profile.insert(place.feature.clone(), host.verify_profile(place));
            }
            Question::Gres => self.gres = Some(systemd.slurmd_gres()),
            Question::JobProcesses => self.job_processes = Some(host.has_job_processes()),
            Question::MayReboot => self.may_reboot = Some(systemd.check_may_reboot()),
        }
    }

    /// Notes what came of a step, and forgets what it may have outdated.
    ///
    /// Failed reads are kept: asking a dead controller again would cost seconds each time.
    pub(super) fn note(&mut self, step: Step, outcome: PortResult<()>) {
        let outdates = |cluster: &ClusterId| match &step {
            Step::Save(..) => false,
            Step::Slurm(changed, _) => changed == cluster,
            _ => true,
        };
        self.record.retain(|(cluster, _), answer| answer.is_err() || !outdates(cluster));
        self.reservations.retain(|cluster, answer| answer.is_err() || !outdates(cluster));
        self.jobs.retain(|cluster, answer| answer.is_err() || !outdates(cluster));
        self.wake_jobs.retain(|cluster, answer| answer.is_err() || !outdates(cluster));
        self.job_could_start.retain(|cluster, answer| answer.is_err() || !outdates(cluster));
        // A job can begin for as long as slurmd runs.
        self.job_processes.take_if(|_| step == Step::BarSlurmd);
        self.tried.push((step, outcome));
    }
}
