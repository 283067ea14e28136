//! What one replica has seen over time. Losing it only ever delays an action.

use std::collections::{BTreeMap, HashMap};
use std::mem::{Discriminant, discriminant};
use std::time::{Duration, Instant};

use crate::lease::{GuardReport, GuardSighting, Loss};
use crate::probe::Track;
use crate::vitals::VitalsTrack;
use crate::{
    Action, Container, NodeHistory, Now, Observation, Obstacle, Outcome, Pod, Probe, ProbeMemory,
    ProbeReport, SlurmConfig,
};

/// How long a kind of write that has failed twice in a row is done without.
const REFUSAL_MEMORY: Duration = Duration::from_secs(30);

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
    /// Since when there has been no pod that has a node.
    pub(crate) unplaced_since: Option<Instant>,
    /// For each kind of action, the failures in a row and the time of the last.
    failed_actions: HashMap<Discriminant<Action>, (u32, Instant)>,
    /// Whether the API server dropped a part of the last status.
    pub(crate) crd_is_stale: bool,
}

/// What has been seen of the present pod.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodHistory {
    uid: String,
    revision: Option<String>,
    container: Container,
    pub(crate) seen_since: Option<Instant>,
    pub(crate) container_since: Option<Instant>,
    pub(crate) crashing_since: Option<Instant>,
    pub(crate) terminating_since: Option<Instant>,
    pub(crate) cut_off_since: Option<Instant>,
    pub(crate) probe_obstacle: Option<Obstacle>,
    /// `None` until the present container has been asked.
    pub(crate) guard: Option<Option<GuardReport>>,
    /// The last process that has answered in the present container.
    pub(crate) process: Option<String>,
    /// The process that we have tried to end in the present container, and when, unless we failed.
    pub(crate) signalled: Option<(String, Option<Instant>)>,
    /// The jobs whose files were emptied, once the state has been searched from this pod.
    pub(crate) emptied: Option<Vec<Loss>>,
    /// Whether the state was mended after the present container had started on it.
    pub(crate) mended_late: bool,
    pub(crate) vitals: VitalsTrack,
    pub(crate) machine: Track,
    machine_has_answered: bool,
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

        let unplaced = observation.pod().is_none_or(|pod| pod.node.is_none());
        self.unplaced_since = unplaced.then(|| self.unplaced_since.unwrap_or(now));
        // A container cannot be late while it has no node, or its disk is still on the old one.
        if unplaced
            || observation.failover.still_attached && self.pod.container == Container::Waiting
        {
            self.pod.container_since = Some(now);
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

    /// Notes how an action has gone, so that one which keeps failing does not hold up the rest.
    pub fn attempted(&mut self, action: &Action, succeeded: bool, now: Instant) {
        if let Action::EndProcess { process, .. } = action {
            self.pod.signalled = Some((process.clone(), succeeded.then_some(now)));
        }
        let earlier = self.failed_actions.remove(&discriminant(action));
        if !succeeded {
            let failures = earlier.map_or(1, |(failures, _)| failures.saturating_add(1));
            self.failed_actions.insert(discriminant(action), (failures, now));
        }
    }

    /// Notes whether the API server kept all of a status, which it does not under an old CRD.
    pub fn status_stored(&mut self, whole: bool) {
        self.crd_is_stale = !whole;
    }

    /// Adds what an earlier leader learned, if it is about the same workload and config.
    pub fn recall(&mut self, earlier: &ProbeMemory) {
        let memory = &mut self.memory;
        if earlier.workload != memory.workload {
            return;
        }
        let asked_this_pod = self.pod.guard.is_some()
            || memory.guard.as_ref().is_some_and(|ours| ours.pod == self.pod.uid);
        if !asked_this_pod {
            memory.guard.clone_from(&earlier.guard);
            memory.revision.clone_from(&earlier.revision);
        }
        if memory.config.is_none() {
            memory.config.clone_from(&earlier.config);
        }
        let configs = memory.config.as_ref().zip(earlier.config.as_ref());
        if configs.is_some_and(|(ours, theirs)| ours.probes_like(theirs)) {
            memory.armed.extend(&earlier.armed);
            if earlier.started_container.as_ref() == self.pod.container_id() {
                memory.started_container.clone_from(&earlier.started_container);
                if self.pod.process.is_none() {
                    memory.answered_run = earlier.answered_run;
                }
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
            ProbeReport::Vitals(vitals) => {
                let closes_connections = self.pod.tcp.passes();
                let answered_run = self.memory.answered_run;
                self.pod.vitals.record(vitals, answered_run, closes_connections, now.instant);
            }
            ProbeReport::Machine(outcome) => {
                self.pod.machine_has_answered |= outcome == Outcome::Pass;
                // Until then, a firewall looks the same.
                if self.pod.machine_has_answered {
                    self.pod.machine.record(outcome, now);
                }
            }
            ProbeReport::Mended { losses, changed } => {
                self.pod.emptied = Some(losses);
                self.pod.mended_late |= changed;
            }
            ProbeReport::Guard(report) => {
                let pod = self.pod.uid.clone();
                self.memory.guard =
                    report.as_ref().map(|report| GuardSighting { pod, term: report.term.0 });
                self.memory.revision.clone_from(&self.pod.revision);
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

    /// Whether a guard was there when the probes last looked for one.
    pub fn is_guarded(&self) -> bool {
        self.memory.guard.is_some()
    }

    /// Whether this pod has no guard, by its own word or by that of a pod of the same revision.
    pub fn is_known_unguarded(&self) -> bool {
        let same_revision =
            self.pod.revision.is_some() && self.pod.revision == self.memory.revision;
        !self.is_guarded() && (self.knows_of_guard() || same_revision)
    }

    /// Whether the pod's machine has ever answered us.
    pub fn has_heard_machine(&self) -> bool {
        self.pod.machine_has_answered
    }

    /// Whether ping and sinfo answer, and no other probe fails.
    pub fn is_calm(&self) -> bool {
        let PodHistory { tcp, service, machine, .. } = &self.pod;
        self.is_healthy() && [tcp, service, machine].iter().all(|track| track.failures == 0)
    }

    /// Whether ping and sinfo both answer.
    pub fn is_healthy(&self) -> bool {
        self.pod.ping.passes() && self.pod.sinfo.passes()
    }

    /// Whether slurmctld answers on the pod's address.
    pub fn is_reachable(&self) -> bool {
        self.pod.tcp.passes()
    }

    pub(crate) fn keeps_failing(&self, action: &Action, now: Instant) -> bool {
        let failed = self.failed_actions.get(&discriminant(action));
        failed.is_some_and(|&(failures, last)| failures > 1 && now < last + REFUSAL_MEMORY)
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
        if let (Probe::Sinfo, Outcome::Pass, Some((_, vitals))) =
            (probe, outcome, &pod.vitals.latest)
        {
            pod.process = Some(vitals.processes.clone()).filter(|names| !names.is_empty());
            self.memory.answered_run = vitals.run.or(self.memory.answered_run);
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
            let (uid, seen_since) = (pod.id.uid.clone(), Some(now));
            *history = PodHistory {
                uid,
                seen_since,
                container_since: seen_since,
                ..PodHistory::default()
            };
        }
        history.revision.clone_from(&pod.revision);
        if history.container != pod.container {
            history.container = pod.container.clone();
            history.container_since = Some(now);
            history.probe_obstacle = None;
            history.guard = None;
            history.process = None;
            history.signalled = None;
            history.mended_late = false;
            history.vitals = VitalsTrack::default();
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
