//! What one replica has seen over time. Losing it only ever delays an action.

use std::collections::BTreeMap;
use std::time::Instant;

use chrono::{DateTime, SubsecRound, Utc};

use crate::lease::{GuardReport, GuardSighting};
use crate::probe::Track;
use crate::{
    Container, NodeHistory, Observation, Obstacle, Outcome, Pod, Probe, ProbeMemory, ProbeReport,
    SlurmConfig,
};

/// The present, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Times every failure.
    pub instant: Instant,
    /// Dates the records, and times the budgets, which outlive the process.
    pub wall: DateTime<Utc>,
}

impl Now {
    /// The date of a moment that is still to come.
    pub(crate) fn date_of(self, moment: Instant) -> DateTime<Utc> {
        (self.wall + moment.saturating_duration_since(self.instant)).round_subsecs(0)
    }
}

/// What one replica has seen of one slurmctld over time.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub(crate) memory: ProbeMemory,
    pub(crate) pod: PodHistory,
    /// By the node's UID.
    pub(crate) nodes: BTreeMap<String, NodeHistory>,
    other_leases: BTreeMap<String, String>,
    pub(crate) other_node_renewed_at: Option<Instant>,
    pub(crate) last_obstacle: Option<(Instant, Obstacle)>,
}

/// What has been seen of the present pod.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodHistory {
    uid: String,
    container: Container,
    pub(crate) container_since: Option<Instant>,
    pub(crate) crashing_since: Option<Instant>,
    pub(crate) terminating_since: Option<Instant>,
    pub(crate) cut_off_since: Option<Instant>,
    pub(crate) probe_obstacle: Option<Obstacle>,
    /// `None` until the present container has been asked.
    pub(crate) guard: Option<Option<GuardReport>>,
    /// The last process that has answered in the present container.
    pub(crate) process: Option<String>,
    pub(crate) ping: Track,
    pub(crate) sinfo: Track,
    pub(crate) tcp: Track,
    pub(crate) service: Track,
}

impl History {
    /// Takes in a look at the cluster.
    pub fn observe(&mut self, observation: &Observation, now: Instant) {
        match observation.pod() {
            Some(pod) => self.observe_pod(pod, observation.surroundings.services_need_ready, now),
            None => self.pod = PodHistory::default(),
        }

        self.nodes.retain(|uid, _| observation.nodes.iter().any(|node| node.id.uid == *uid));
        for node in &observation.nodes {
            let history = self.nodes.entry(node.id.uid.clone());
            history.or_insert_with(|| NodeHistory::new(node, now)).observe(node, now);
        }

        let renewed = |(name, lease)| self.other_leases.get(name).is_some_and(|old| old != lease);
        if observation.other_leases.iter().any(renewed) {
            self.other_node_renewed_at = Some(now);
        }
        self.other_leases.clone_from(&observation.other_leases);
    }

    /// Notes that the cluster could not be looked at.
    pub fn obstructed(&mut self, obstacle: Obstacle, now: Instant) {
        // If we could not reach the API server, perhaps the kubelets could not either.
        self.nodes.clear();
        self.other_leases.clear();
        self.last_obstacle = Some((now, obstacle));
    }

    /// Adds what an earlier leader learned, if it is about the same workload and config.
    pub fn recall(&mut self, earlier: &ProbeMemory) {
        let memory = &mut self.memory;
        if earlier.workload != memory.workload {
            return;
        }
        if memory.guard.as_ref().is_none_or(|ours| ours.pod != self.pod.uid) {
            memory.guard.clone_from(&earlier.guard);
        }
        if memory.config.is_none() {
            memory.config.clone_from(&earlier.config);
        }
        let configs = memory.config.as_ref().zip(earlier.config.as_ref());
        if configs.is_some_and(|(ours, theirs)| ours.probes_like(theirs)) {
            memory.armed.extend(&earlier.armed);
            if earlier.started_container.as_ref() == self.pod.container_id() {
                memory.started_container.clone_from(&earlier.started_container);
            }
        }
    }

    /// Takes in news from the probes of the pod and container last observed.
    pub fn record(&mut self, report: ProbeReport, now: Now) {
        match report {
            ProbeReport::Result(probe, outcome) => self.record_result(probe, outcome, now),
            ProbeReport::Obstructed(obstacle) => {
                self.pod.ping.record(Outcome::Unknown, now);
                self.pod.sinfo.record(Outcome::Unknown, now);
                self.pod.probe_obstacle = Some(obstacle);
            }
            ProbeReport::Process(process) => self.pod.process = Some(process),
            ProbeReport::Guard(report) => {
                let pod = self.pod.uid.clone();
                self.memory.guard =
                    report.as_ref().map(|report| GuardSighting { pod, term: report.term.0 });
                self.pod.guard = Some(report);
            }
            ProbeReport::Configured(config) => {
                if self.memory.config.as_ref().is_some_and(|old| !old.probes_like(&config)) {
                    self.memory.armed.clear();
                }
                self.memory.config = Some(config);
            }
        }
    }

    /// The workload's slurm.conf, as last read.
    pub fn config(&self) -> Option<&SlurmConfig> {
        self.memory.config.as_ref()
    }

    /// Whether the present container has said if it has a guard.
    pub fn knows_of_guard(&self) -> bool {
        self.pod.guard.is_some()
    }

    /// Whether ping and sinfo both answer.
    pub fn is_healthy(&self) -> bool {
        self.pod.ping.passes() && self.pod.sinfo.passes()
    }

    /// Whether slurmctld answers on the pod's address.
    pub fn is_reachable(&self) -> bool {
        self.pod.tcp.passes()
    }

    pub(crate) fn is_armed(&self, probe: Probe) -> bool {
        self.memory.armed.contains(&probe)
    }

    pub(crate) fn has_started(&self) -> bool {
        self.pod.container_id().is_some_and(|id| self.memory.started_container.as_ref() == Some(id))
    }

    fn record_result(&mut self, probe: Probe, mut outcome: Outcome, now: Now) {
        if outcome == Outcome::Pass {
            self.memory.armed.insert(probe);
        } else if !self.is_armed(probe) {
            outcome = Outcome::Unknown;
        }
        let pod = &mut self.pod;
        if matches!(probe, Probe::Ping | Probe::Sinfo) {
            pod.probe_obstacle = None;
        }
        match probe {
            Probe::Ping => pod.ping.record(outcome, now),
            Probe::Sinfo => pod.sinfo.record(outcome, now),
            Probe::Tcp => pod.tcp.record(outcome, now),
            Probe::Service => pod.service.record(outcome, now),
        }
        if pod.ping.passes() && pod.sinfo.passes() {
            pod.crashing_since = None;
            self.memory.started_container = pod.container_id().cloned();
        }
    }

    fn observe_pod(&mut self, pod: &Pod, services_need_ready: bool, now: Instant) {
        let workload = pod.stateful_set.as_ref().unwrap_or(&pod.id.uid);
        if *workload != self.memory.workload {
            self.memory = ProbeMemory { workload: workload.clone(), ..ProbeMemory::default() };
        }
        let history = &mut self.pod;
        if history.uid != pod.id.uid {
            *history = PodHistory { uid: pod.id.uid.clone(), ..PodHistory::default() };
        }
        if history.container != pod.container {
            history.container = pod.container.clone();
            history.container_since = Some(now);
            history.probe_obstacle = None;
            history.guard = None;
            history.process = None;
            history.ping = Track::default();
            history.sinfo = Track::default();
        }
        if pod.container == Container::Exited {
            history.crashing_since.get_or_insert(now);
        }
        let since = |holds: bool, old: Option<Instant>| holds.then(|| old.unwrap_or(now));
        history.terminating_since = since(pod.terminating.is_some(), history.terminating_since);
        history.cut_off_since = since(services_need_ready && !pod.ready, history.cut_off_since);
    }
}

impl PodHistory {
    fn container_id(&self) -> Option<&String> {
        match &self.container {
            Container::Running(id) => Some(id),
            Container::Waiting | Container::Exited => None,
        }
    }

    /// Whether the probes run in the container, which proves that its kubelet is alive.
    pub(crate) fn can_exec(&self) -> bool {
        self.ping.last != Outcome::Unknown || self.sinfo.last != Outcome::Unknown
    }
}
