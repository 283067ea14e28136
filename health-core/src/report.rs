//! From a decision to the status that explains it.

use chrono::SubsecRound;

use crate::lease::{GuardReport, LostJobs};
use crate::liveness::Liveness;
use crate::{
    Condition, Container, Decision, Fault, Now, Obstacle, Probe, Situation, Status, Step, Target,
    Wait, fencing, readiness,
};

/// The status that follows `previous`. The journal is carried over as it is.
pub fn report(
    situation: &Situation,
    decision: &Decision,
    previous: &Status,
    generation: Option<i64>,
) -> Status {
    let Situation { observation, history, now, .. } = situation;
    let seen = &history.pod;
    let pod = observation.pod();
    let exited = pod.is_some_and(|pod| pod.container == Container::Exited);
    let overall_healthy = if seen.can_exec() {
        let known = [seen.ping.healthy(), seen.sinfo.healthy()];
        if known.contains(&Some(false)) {
            Some(false)
        } else {
            history.is_healthy().then_some(true)
        }
    } else {
        let overdue = decision.recovery == Step::Wait(Wait::Overdue);
        (exited || overdue || seen.tcp.failures > 0).then_some(false)
    };
    let kubelet_healthy = observation.pod_node().map(|node| match situation.liveness(node) {
        Liveness::Silent => false,
        Liveness::Alive | Liveness::Unsure => node.ready,
    });
    let mut status = Status {
        node_name: pod.and_then(|pod| pod.node.clone()),
        pod_name: pod.map(|pod| pod.id.name.clone()),
        last_ping_check: seen.ping.checked_at.map(|time| time.trunc_subsecs(0)),
        last_sinfo_check: seen.sinfo.checked_at.map(|time| time.trunc_subsecs(0)),
        ping_healthy: seen.ping.healthy(),
        sinfo_healthy: seen.sinfo.healthy(),
        tcp_healthy: seen.tcp.healthy(),
        service_healthy: seen.service.healthy(),
        kubelet_healthy,
        overall_healthy,
        consecutive_failures: match seen.can_exec() {
            true => seen.ping.failures.max(seen.sinfo.failures),
            false => seen.tcp.failures,
        },
        observed_generation: generation,
        // A replica that has not seen the pod yet must not erase what others have learned.
        probes: pod.map(|_| history.memory.clone()).or_else(|| previous.probes.clone()),
        lost_jobs: lost_jobs(situation, previous.lost_jobs.as_ref()),
        ..previous.clone()
    };
    status.set("Healthy", healthy(overall_healthy, situation), *now);
    status.set("Monitoring", monitoring(situation), *now);
    status.set("FailoverReady", failover_ready(situation), *now);
    status.set("Remediating", remediating(&decision.recovery, situation), *now);
    status.set("NodeRemovalBlocked", removal_blocked(&decision.removal), *now);
    // While a container has not been asked, the last answer stands.
    if let Some(guard) = &seen.guard {
        match guard.as_ref().and_then(|guard| guard.durability.as_ref()) {
            Some(it) => {
                status.set("Durable", Finding::new(it.holds(), it.reason(), it.to_string()), *now)
            }
            None => status.conditions.retain(|condition| condition.kind != "Durable"),
        }
        match guard.as_ref().and_then(snapshots) {
            Some(finding) => status.set("Snapshots", finding, *now),
            None => status.conditions.retain(|condition| condition.kind != "Snapshots"),
        }
    }
    status
}

fn snapshots(guard: &GuardReport) -> Option<Finding> {
    match (&guard.snapshot_failure, &guard.latest_snapshot) {
        (Some(why), _) => Some(Finding::new(Some(false), "Failing", why)),
        (None, Some(name)) => {
            Some(Finding::new(Some(true), "Taken", format!("the latest is {name}")))
        }
        (None, None) => None,
    }
}

/// The status that follows `previous` when the cluster could not be looked at.
pub fn report_obstacle(
    obstacle: &Obstacle,
    previous: &Status,
    generation: Option<i64>,
    now: Now,
) -> Status {
    let mut status = Status {
        observed_generation: generation,
        conditions: previous.conditions.clone(),
        journal: previous.journal.clone(),
        probes: previous.probes.clone(),
        lost_jobs: previous.lost_jobs.clone(),
        ..Status::default()
    };
    let wait = Wait::Obstructed(obstacle.clone());
    status.set("Healthy", Finding::of(None, &wait), now);
    status.set("Monitoring", Finding::of(Some(false), &wait), now);
    status.set("FailoverReady", Finding::of(Some(false), &wait), now);
    status.set("Remediating", Finding::of(Some(false), &wait), now);
    status
}

fn lost_jobs(situation: &Situation, previous: Option<&LostJobs>) -> Option<LostJobs> {
    let (seen, now) = (&situation.history.pod, situation.now.wall);
    match (&seen.guard, &seen.emptied) {
        (Some(Some(guard)), _) => LostJobs::of(guard, previous, now),
        (_, Some(losses)) if !losses.is_empty() => {
            let report = GuardReport { losses: losses.clone(), ..GuardReport::default() };
            LostJobs::of(&report, previous, now)
        }
        _ => previous.cloned(),
    }
}

impl Status {
    /// The reason and the note of an Event for each loss of jobs that `previous` did not have.
    pub fn losses_since(&self, previous: Option<&Self>) -> Vec<(&'static str, String)> {
        let told = previous.and_then(|previous| previous.lost_jobs.as_ref());
        let Some((lost, probes)) = self.lost_jobs.as_ref().zip(self.probes.as_ref()) else {
            return Vec::new();
        };
        if probes.guard.is_some() {
            return lost.news_since(told);
        }
        let was_told = |term| told.iter().flat_map(|told| &told.recent).any(|old| old.term == term);
        let note = |ids| {
            format!(
                "a power cut emptied the script or environment of the jobs {ids}: \
                 one that had started runs on; any other will fail, and must be submitted again"
            )
        };
        let new = lost.recent.iter().filter(|crash| !was_told(crash.term));
        new.map(|crash| ("JobsLost", note(&crash.ids))).collect()
    }

    /// Says that the action just decided could not be carried out.
    pub fn report_failed_action(&mut self, action: &str, error: &str, now: Now) {
        let message = format!("could not {action}, and will try again: {error}");
        self.set("Remediating", Finding::new(Some(true), "ActionFailed", message), now);
    }

    fn set(&mut self, kind: &str, finding: Finding, now: Now) {
        let status = finding.holds.into();
        let unchanged = self.condition(kind).filter(|old| old.status == status);
        let condition = Condition {
            kind: kind.to_owned(),
            status,
            reason: finding.reason.to_owned(),
            message: finding.message,
            last_transition_time: unchanged
                .map_or(now.wall.trunc_subsecs(0), |old| old.last_transition_time),
            observed_generation: self.observed_generation,
        };
        match self.conditions.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }
}

struct Finding {
    holds: Option<bool>,
    reason: &'static str,
    message: String,
}

impl Finding {
    fn new(holds: Option<bool>, reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds, reason, message: message.into() }
    }

    fn of(holds: Option<bool>, wait: &Wait) -> Self {
        Self::new(holds, wait.reason(), wait.to_string())
    }
}

fn healthy(overall: Option<bool>, situation: &Situation) -> Finding {
    let seen = &situation.history.pod;
    // When the pod's own address fails too, the last answer may be from before the node died.
    let only_service_fails =
        seen.service.healthy() == Some(false) && seen.tcp.healthy() != Some(false);
    match overall {
        Some(true) if only_service_fails => Finding::new(
            overall,
            "ServiceUnreachable",
            "slurmctld answers, but not through its Service, which a restart would not cure",
        ),
        Some(true) => Finding::new(overall, "Answering", "ping and sinfo answer"),
        Some(false) if !situation.history.has_started() && seen.crashing_since.is_none() => {
            Finding::new(overall, "NotStarted", "slurmctld has not answered yet")
        }
        Some(false) => Finding::new(overall, "NotAnswering", "slurmctld fails its probes"),
        None => Finding::new(overall, "Unknown", "ping and sinfo have no result"),
    }
}

fn monitoring(situation: &Situation) -> Finding {
    let history = situation.history;
    let armed = history.is_armed(Probe::Ping) && history.is_armed(Probe::Sinfo);
    let problem = match &situation.observation.target {
        Target::Missing => Some(Wait::NoPod),
        Target::Several(pods) => Some(Wait::SeveralPods(pods.clone())),
        Target::Found(_) => history.pod.probe_obstacle.clone().map(Wait::Obstructed),
    };
    let problem = problem.or((!armed).then_some(Wait::NotArmed));
    match situation.settling().or(problem).or(history.crd_is_stale.then_some(Wait::StaleCrd)) {
        Some(wait) => Finding::of(Some(false), &wait),
        None => Finding::new(Some(true), "Probing", "the probes are armed and running"),
    }
}

fn failover_ready(situation: &Situation) -> Finding {
    let Some(pod) = situation.observation.pod() else {
        return Finding::new(None, "NoPod", "there is not exactly one slurmctld pod");
    };
    let gaps = readiness::gaps(pod, situation);
    match (gaps.first(), fencing::choose(Fault::NodeSilent, situation)) {
        (None, Ok(fence)) => {
            Finding::new(Some(true), "Ready", format!("a failover would use the {fence:?} fence"))
        }
        // Which volume the pod gets, and so which fence, shows only on a node.
        (None, Err(_)) => Finding::new(None, "NoPod", "slurmctld's pod has no node yet"),
        (Some(worst), _) => {
            let all: Vec<_> = gaps.iter().map(|gap| gap.message.as_str()).collect();
            Finding::new(Some(false), worst.reason, all.join("; "))
        }
    }
}

fn remediating(step: &Step, situation: &Situation) -> Finding {
    match step {
        Step::Act(action) => Finding::new(Some(true), "Acting", action.note().message),
        Step::Wait(wait) => {
            let stopped = matches!(wait, Wait::RestartBudgetSpent { .. } | Wait::Paused);
            let journal = situation.journal;
            let begun = journal.failover.is_some() || journal.unrecovered().next().is_some();
            Finding::of(Some(begun && !stopped), wait)
        }
    }
}

fn removal_blocked(step: &Step) -> Finding {
    match step {
        Step::Act(action) => Finding::new(Some(false), "Acting", action.note().message),
        Step::Wait(wait) => {
            let blocked = matches!(wait, Wait::RemovalLatched | Wait::RemovalCooldown { .. });
            Finding::of(Some(blocked), wait)
        }
    }
}
