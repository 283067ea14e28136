//! The controller's loop around `decide`, with its probes, over the simulated cluster.

use std::time::{Duration, Instant};

use chrono::DateTime;
use health_core::{
    Action, Container, FailoverFacts, FenceFacts, History, JobState, Node, NodeHistory, Now,
    Observation, Obstacle, Outcome, Probe, ProbeReport, Situation, SlurmConfig, Spec, StateVolume,
    Surroundings, Target, Vitals, decide, report, taints_to_lift,
};

use crate::audit::Audit;
use crate::cluster::{Ailment, Cluster, Disk, Machine, NODES, Process};

pub const PROBE_SECONDS: u64 = 5;
pub const SLOW_ANSWER_SECONDS: u64 = 20;

pub struct Replica {
    spec: Spec,
    epoch: Instant,
    history: History,
    nodes: Vec<Option<NodeHistory>>,
    /// When each arrives, and from which container.
    late_answers: Vec<(u64, Container)>,
    write_in_flight: Option<(u64, Action)>,
    pub next_write_delay: u64,
    pub dies_after: Option<u32>,
}

impl Replica {
    pub fn new(spec: Spec) -> Self {
        Self {
            spec,
            epoch: Instant::now(),
            history: History::default(),
            nodes: vec![None; NODES],
            late_answers: Vec::new(),
            write_in_flight: None,
            next_write_delay: 0,
            dies_after: None,
        }
    }

    pub fn restart(&mut self) {
        let write_in_flight = self.write_in_flight.take();
        *self = Self { epoch: self.epoch, write_in_flight, ..Self::new(self.spec.clone()) };
    }

    pub fn tick(&mut self, cluster: &mut Cluster, audit: &mut Audit) {
        let elapsed = Duration::from_secs(cluster.time);
        let now = Now { instant: self.epoch + elapsed, wall: DateTime::UNIX_EPOCH + elapsed };
        if !cluster.api_is_up() {
            self.history.obstructed(Obstacle::ApiUnavailable("down".into()), now.instant);
            return self.probe(cluster, now);
        }
        if let Some((_, action)) = self.write_in_flight.take_if(|(due, _)| *due <= cluster.time) {
            cluster.apply(&action);
        }
        let observation = observe(cluster);
        self.history.observe(&observation, now.instant);
        if let Some(memory) = &cluster.status.probes {
            self.history.recall(memory);
        }
        self.probe(cluster, now);
        if self.write_in_flight.is_some() {
            return;
        }

        let (spec, history, journal) = (&self.spec, &self.history, &cluster.status.journal);
        let situation = Situation { spec, journal, observation: &observation, history, now };
        let decision = decide(&situation);
        cluster.status = report(&situation, &decision, &cluster.status, None);
        audit.check_decision(&decision, spec, cluster);
        match decision.action() {
            Some(action) => self.write(action, cluster, now.instant),
            None => self.lift_taints(cluster, now.instant),
        }
    }

    fn write(&mut self, action: &Action, cluster: &mut Cluster, now: Instant) {
        let refused = matches!(action, Action::WriteLedger(..)) && !cluster.ledger_is_writable;
        self.history.attempted(action, !refused, now);
        match std::mem::take(&mut self.next_write_delay) {
            _ if refused => {}
            0 => cluster.apply(action),
            delay => self.write_in_flight = Some((cluster.time + delay, action.clone())),
        }
        match &mut self.dies_after {
            Some(0) => self.restart(),
            Some(writes) => *writes -= 1,
            None => {}
        }
    }

    fn lift_taints(&mut self, cluster: &mut Cluster, now: Instant) {
        let in_use = cluster.status.journal.failover.as_ref().map(|failover| &failover.node);
        let nowhere_to_go = cluster.pod.is_some() && cluster.host().is_none();
        for (node, history) in cluster.nodes.iter_mut().zip(&mut self.nodes) {
            let node = &mut node.object;
            if node.taints.is_empty() {
                *history = None;
                continue;
            }
            let history = history.get_or_insert_with(|| NodeHistory::new(node, now));
            history.observe(node, now);
            let handed_over = node.handed_over && !nowhere_to_go;
            let lifted = taints_to_lift(&Node { handed_over, ..node.clone() }, history, now);
            if in_use != Some(&node.id) {
                node.taints.retain(|taint| !lifted.contains(taint));
            }
        }
    }

    fn probe(&mut self, cluster: &Cluster, now: Now) {
        let (Some(pod), Some(host)) = (&cluster.pod, cluster.host()) else { return };
        let can_exec = cluster.api_is_up()
            && cluster.allows_exec
            && cluster.nodes[host].machine == Machine::Up
            && cluster.process().is_some();
        let ailment = cluster.reachable_process().map_or(Ailment::Exited, |each| each.ailment);
        let is_up =
            |node: usize| matches!(cluster.nodes[node].machine, Machine::Up | Machine::NoKubelet);
        let machine = match (is_up(host), (0..NODES).any(|it| is_up(it) && cluster.takes_pods(it)))
        {
            (true, _) => Outcome::Pass,
            (false, true) => Outcome::Fail,
            (false, false) => Outcome::Unknown,
        };
        self.history.record(ProbeReport::Machine(machine), now);
        if let Some(process) =
            cluster.process().filter(|_| can_exec && cluster.time.is_multiple_of(PROBE_SECONDS))
        {
            self.history.record(ProbeReport::Vitals(vitals(process)), now);
        }
        let mut record = |probe, passes| {
            let outcome = if passes { Outcome::Pass } else { Outcome::Fail };
            self.history.record(ProbeReport::Result(probe, outcome), now);
        };
        let answered = self.late_answers.contains(&(cluster.time, pod.container.clone()));
        if answered && can_exec && matches!(ailment, Ailment::None | Ailment::Slow) {
            record(Probe::Ping, true);
            record(Probe::Sinfo, true);
        }
        if !cluster.time.is_multiple_of(PROBE_SECONDS) {
            return;
        }

        let runs =
            matches!(ailment, Ailment::None | Ailment::Slow | Ailment::Deaf | Ailment::Stalled);
        record(Probe::Tcp, runs);
        record(Probe::Service, runs && cluster.is_in_service());
        if can_exec {
            record(Probe::Ping, matches!(ailment, Ailment::None | Ailment::Stalled));
            record(Probe::Sinfo, ailment == Ailment::None);
            self.history.record(ProbeReport::Configured(SlurmConfig::default()), now);
            let guard = (cluster.disk == Disk::Guarded).then(Default::default);
            self.history.record(ProbeReport::Guard(guard), now);
            if ailment == Ailment::Slow {
                let due = cluster.time + SLOW_ANSWER_SECONDS - 1;
                self.late_answers.push((due, pod.container.clone()));
            }
        } else if matches!(pod.container, Container::Running(_)) {
            self.history.record(ProbeReport::Obstructed(Obstacle::CannotProbe("no".into())), now);
        }
    }
}

fn vitals(process: &Process) -> Vitals {
    let ailment = process.ailment;
    Vitals {
        processes: process.name(),
        run: (!matches!(ailment, Ailment::Reconfiguring | Ailment::LoadingBusily))
            .then_some(process.answers_from),
        runnable: ailment == Ailment::LoadingBusily,
        stopped: matches!(ailment, Ailment::Stopped | Ailment::Paused),
        paused_by_guard: ailment == Ailment::Paused,
        on_disk: ailment == Ailment::Stalled,
        holds_requests: matches!(ailment, Ailment::Crowded | Ailment::Deaf),
        ..Vitals::default()
    }
}

fn observe(cluster: &Cluster) -> Observation {
    let host = cluster.host();
    let registered = || cluster.nodes.iter().enumerate().filter(|(_, node)| node.registered);
    let others =
        registered().filter(|&(index, _)| Some(index) != host).map(|(_, node)| &node.object);
    let state_volume = match (cluster.disk, cluster.attached_to) {
        (Disk::Local, _) => StateVolume::NodeLocal,
        (Disk::Shared, _) => StateVolume::Shared,
        (Disk::Guarded, _) => StateVolume::Attached {
            driver: "share".into(),
            attachment: "any".into(),
            single_node: false,
        },
        (Disk::Exclusive, _) => match host {
            Some(host) => StateVolume::Attached {
                driver: cluster.driver.into(),
                attachment: host.to_string(),
                single_node: true,
            },
            None => StateVolume::Unknown,
        },
    };
    let failover = cluster.status.journal.failover.as_ref().map(|failover| FailoverFacts {
        still_attached: failover.attachment == cluster.attached_to.map(|node| node.to_string()),
        listed_in_use: !cluster.disk_released,
        fences_by_taint: false,
        job: cluster.jobs.iter().find(|job| job.0 == failover.job_name()).map(|&(.., done_at)| {
            if cluster.time >= done_at { JobState::Succeeded } else { JobState::Running }
        }),
    });
    Observation {
        resource: "slurm/health".into(),
        reset_requested: cluster.reset_requested,
        switchover_requested: cluster.switchover_requested,
        target: cluster.pod.clone().map_or(Target::Missing, Target::Found),
        nodes: registered().map(|(_, node)| node.object.clone()).collect(),
        other_leases: others.filter_map(|n| Some((n.id.name.clone(), n.lease.clone()?))).collect(),
        surroundings: Surroundings {
            state_volume,
            fences: FenceFacts {
                exclusive_drivers: vec![cluster.driver.into()],
                cron_job_exists: true,
                many_writers: cluster.disk != Disk::Exclusive,
            },
            services_need_ready: cluster.service_needs_ready,
            spare_node: (0..NODES).any(|node| {
                Some(node) != host
                    && cluster.takes_pods(node)
                    && !cluster.nodes[node].object.handed_over
            }),
            ..Surroundings::default()
        },
        failover: failover.unwrap_or_default(),
        ledger: cluster.ledger.clone(),
    }
}
