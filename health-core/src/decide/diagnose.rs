//! The decision table: what, if anything, is proven to be wrong.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::liveness::Liveness;
use crate::{
    Activity, Container, Fault, Fence, Node, Obstacle, Outcome, Pod, Probe, Situation, Target,
    Wait, fencing,
};

/// A process that computes for this many times `startupTimeout` without an answer is in a loop.
const LONGEST_LOAD_IN_TIMEOUTS: u32 = 6;

pub(super) enum Diagnosis<'a> {
    Faulty(&'a Pod, &'a Node, Fault),
    Wait(Wait),
}

/// A proven fault, or why there is none.
type Finding = Result<Fault, Wait>;

pub(super) fn diagnose<'a>(situation: &Situation<'a>) -> Diagnosis<'a> {
    let observation = situation.observation;
    let pod = match &observation.target {
        Target::Found(pod) => pod,
        // Unless we took it away, it may have been scaled to 0.
        Target::Missing if situation.journal.unrecovered().next().is_some() => {
            return Diagnosis::Wait(unless_overdue(Wait::NoPod, situation));
        }
        Target::Missing => return Diagnosis::Wait(Wait::NoPod),
        Target::Several(pods) => return Diagnosis::Wait(Wait::SeveralPods(pods.clone())),
    };
    let Some(node) = observation.pod_node() else {
        return Diagnosis::Wait(unless_overdue(Wait::Pending, situation));
    };

    let finding = if may_take_over_early(situation) {
        Ok(Fault::NodeSilent)
    } else if situation.liveness(node) == Liveness::Silent && !situation.history.pod.can_exec() {
        on_silent_node(node, situation)
    } else if let Some(grace_seconds) = pod.terminating {
        while_terminating(pod, node, grace_seconds, situation)
    } else {
        match pod.container {
            Container::Waiting => while_waiting(situation),
            Container::Exited => after_exit(situation),
            Container::Running(_) => while_running(node, situation),
        }
    };
    finding.map_or_else(Diagnosis::Wait, |fault| Diagnosis::Faulty(pod, node, fault))
}

fn unless_overdue(wait: Wait, situation: &Situation) -> Wait {
    let timeout = situation.spec.startup_timeout.get();
    let overdue = |since| passed(since + timeout, situation).is_ok();
    if situation.history.unplaced_since.is_some_and(overdue) { Wait::Overdue } else { wait }
}

/// Under the guard a wrong guess costs only a clean hand-over, so the node's Lease need not run
/// out. It is enough that neither we nor the API server reach the machine, while we reach another.
fn may_take_over_early(situation: &Situation) -> bool {
    let seen = &situation.history.pod;
    enough(seen.machine.failures, situation).is_ok()
        && seen.machine.failing_since.is_some_and(|since| seen.vitals.read_after(since).is_none())
        && fencing::choose(Fault::NodeSilent, situation) == Ok(Fence::Guard)
}

fn on_silent_node(node: &Node, situation: &Situation) -> Finding {
    let Situation { spec, history, .. } = situation;
    let seen = &history.pod;
    let (fault, since) = match (seen.tcp.last, seen.cut_off_since) {
        (Outcome::Unknown, _) => return Err(Wait::NotArmed),
        (Outcome::Fail, _) => {
            enough(seen.tcp.failures, situation)?;
            (Fault::NodeSilent, seen.tcp.failing_since)
        }
        (Outcome::Pass, Some(since)) if !seen.service.passes() => {
            let deadline = since + spec.nodes.cut_off_timeout.get();
            passed(deadline, situation).map_err(|until| Wait::CutOff { until })?;
            (Fault::CutOff, Some(since))
        }
        (Outcome::Pass, _) => return Err(Wait::KubeletDown),
    };
    // One node that has renewed since shows that the silence is not ours, or everybody's.
    let quiet_since = history.nodes.get(&node.id.uid).map(|node| node.quiet_since());
    if history.other_node_renewed_at <= since.max(quiet_since) {
        return Err(Wait::NoWitness);
    }
    Ok(fault)
}

fn while_terminating(pod: &Pod, node: &Node, grace_seconds: u32, situation: &Situation) -> Finding {
    let seen = &situation.history.pod;
    let deadline = seen.terminating_since.unwrap_or(situation.now.instant)
        + Duration::from_secs(grace_seconds.into())
        + situation.spec.restarts.terminating_timeout.get();
    let failures = if seen.can_exec() { seen.sinfo.failures } else { seen.tcp.failures };
    let stuck = passed(deadline, situation).is_ok()
        && enough(failures, situation).is_ok()
        && !pod.has_finalizers
        && situation.liveness(node) != Liveness::Unsure;
    if stuck {
        Ok(Fault::StuckTerminating)
    } else {
        Err(Wait::Terminating { until: situation.now.date_of(deadline) })
    }
}

fn while_waiting(situation: &Situation) -> Finding {
    let Situation { spec, history, now, .. } = situation;
    let deadline = history.pod.container_since.unwrap_or(now.instant) + spec.startup_timeout.get();
    // If no pod of this StatefulSet has ever worked, another will not either.
    let overdue = history.is_armed(Probe::Ping) && passed(deadline, situation).is_ok();
    if overdue && !history.pod.tcp.passes() { Ok(Fault::NeverStarted) } else { Err(Wait::Pending) }
}

fn after_exit(situation: &Situation) -> Finding {
    let Situation { spec, history, now, .. } = situation;
    if !history.is_armed(Probe::Ping) {
        return Err(Wait::NotArmed);
    }
    let patience = spec.retry_interval.get().saturating_mul(spec.failure_threshold);
    let deadline = history.pod.crashing_since.unwrap_or(now.instant) + patience;
    passed(deadline, situation).map_err(|until| Wait::Crashed { until })?;
    // The kubelet's report may be older than a restart.
    if history.pod.tcp.passes() {
        return Err(Wait::Pending);
    }
    Ok(Fault::Crashing)
}

fn while_running(node: &Node, situation: &Situation) -> Finding {
    let Situation { spec, history, now, .. } = situation;
    let seen = &history.pod;
    if history.is_healthy() {
        return Err(Wait::Healthy);
    }
    if let Some(obstacle) = &seen.probe_obstacle {
        return Err(match history.nodes.get(&node.id.uid) {
            // Once the node has renewed its Lease, it is not its silence that stops the probes.
            Some(node)
                if seen.tcp.last == Outcome::Fail
                    && node.renewed_at() <= seen.tcp.failing_since
                    && matches!(obstacle, Obstacle::CannotProbe(_)) =>
            {
                let until = node.quiet_since() + spec.nodes.silence_timeout.get();
                Wait::NodeQuiet { until: now.date_of(until) }
            }
            _ => Wait::Obstructed(obstacle.clone()),
        });
    }
    // A supervisor in the container may have given up on a state that has been mended since.
    if !history.has_started() && !seen.mended_late {
        let deadline = load_deadline(seen.container_since.unwrap_or(now.instant), situation);
        passed(deadline, situation).map_err(|until| Wait::Starting { until })?;
    }
    match (seen.ping.last, seen.sinfo.last) {
        (_, Outcome::Unknown) | (Outcome::Unknown, Outcome::Pass) => Err(Wait::NotArmed),
        (_, Outcome::Pass) => Err(Wait::OnlyPingFails),
        (ping, Outcome::Fail) => {
            let since = seen.sinfo.failing_since.unwrap_or(now.instant);
            let deadline = since + spec.stall_timeout.get();
            match (enough(seen.ping.failures.min(seen.sinfo.failures), situation), ping) {
                (Ok(()), _) => while_silent(since, situation),
                (Err(failing), Outcome::Fail) if now.instant < deadline => Err(failing),
                (Err(_), _) => {
                    passed(deadline, situation).map_err(|until| Wait::Stalling { until })?;
                    enough(seen.sinfo.failures, situation).map(|()| Fault::Stalled)
                }
            }
        }
    }
}

/// Neither ping nor sinfo has answered since `since`.
fn while_silent(since: Instant, situation: &Situation) -> Finding {
    let Situation { spec, history, .. } = situation;
    let seen = &history.pod;
    if let Some(activity) = seen.vitals.activity {
        let (deadline, fault) = match activity {
            Activity::Loading => (load_deadline(since, situation), Fault::Unresponsive),
            _ => (since + spec.stall_timeout.get(), Fault::Stalled),
        };
        let waited = passed(deadline, situation);
        return waited.map(|()| fault).map_err(|until| Wait::Working { activity, until });
    }
    if seen.vitals.latest.is_some() {
        // The checks that failed while it was working do not count.
        enough(seen.vitals.idle_readings, situation)?;
    }
    if seen.tcp.passes() {
        // The process runs, so its first answer may only be late.
        passed(since + spec.late_answer_timeout.get(), situation)
            .map_err(|until| Wait::Slow { until })?;
    }
    Ok(Fault::Unresponsive)
}

/// A load that goes on computing is waited for: killed, it would only begin again.
fn load_deadline(began: Instant, situation: &Situation) -> Instant {
    let Situation { spec, history, .. } = situation;
    let plain = began + spec.startup_timeout.get();
    let working = history.pod.vitals.computed_at.map(|at| at + spec.stall_timeout.get());
    let longest = began + spec.startup_timeout.get() * LONGEST_LOAD_IN_TIMEOUTS;
    working.map_or(plain, |working| working.clamp(plain, longest))
}

fn enough(failures: u32, situation: &Situation) -> Result<(), Wait> {
    let threshold = situation.spec.failure_threshold;
    if failures >= threshold { Ok(()) } else { Err(Wait::Failing { failures, threshold }) }
}

/// Gives the deadline's date while it is still to come.
fn passed(deadline: Instant, situation: &Situation) -> Result<(), DateTime<Utc>> {
    if situation.now.instant >= deadline { Ok(()) } else { Err(situation.now.date_of(deadline)) }
}
