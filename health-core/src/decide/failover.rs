//! Moving slurmctld off a failed node: keep pods off it, fence, delete the pod, free the volume.
//!
//! Each step is read off the cluster, not remembered, so any leader can take the next one.

use std::time::Duration;

use chrono::SubsecRound;

use super::diagnose::Diagnosis;
use super::{detach, planned, removal, restart};
use crate::liveness::Liveness;
use crate::{
    Action, Failover, Fault, JobState, Node, Note, Pod, Remediation, Situation, StateVolume, Step,
    Taint, Target, Wait, fencing,
};

/// How long the new pod of a switchover may go without a node.
const SWITCHOVER_PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn begin(pod: &Pod, node: &Node, fault: Fault, situation: &Situation) -> Step {
    let state_volume = &situation.observation.surroundings.state_volume;
    if situation.spec.remediation == Remediation::Pod {
        return Wait::NodesOffLimits(fault).into();
    }
    if !state_volume.follows_the_pod() {
        return Wait::StateWouldBeLost(fault).into();
    }
    let fence = match fault.needs_fence().then(|| fencing::choose(fault, situation)).transpose() {
        Ok(fence) => fence,
        Err(missing) => {
            return removal::request_unfenced(pod, node, fault, situation)
                .map_or_else(|| Wait::NoFence { fault, missing }.into(), Step::Act);
        }
    };
    let journal = match restart::charge(pod, node, fault, situation) {
        Ok(journal) => journal,
        Err(wait) => return wait.into(),
    };
    // A volume that several nodes may have need not leave the old one.
    let attachment = match state_volume {
        StateVolume::Attached { attachment, single_node: true, .. } if fence.is_some() => {
            Some(attachment.clone())
        }
        _ => None,
    };
    let time = situation.now.wall.trunc_subsecs(0);
    let failover =
        Failover { time, pod: pod.id.clone(), node: node.id.clone(), fault, fence, attachment };
    let note = Note::new("FailingOver", format!("fail over from node {}: {fault}", node.id.name));
    Action::WriteJournal(journal.with_failover(Some(failover)), note).into()
}

pub(super) fn advance(failover: &Failover, diagnosis: Diagnosis, situation: &Situation) -> Step {
    let observation = situation.observation;
    if situation.spec.remediation == Remediation::Pod {
        return call_off(failover, "the mode is now Pod", situation);
    }
    let Some(node) = observation.node(&failover.node) else {
        return call_off(failover, "the Node is gone", situation);
    };
    match &observation.target {
        Target::Several(pods) => Wait::SeveralPods(pods.clone()).into(),
        Target::Found(pod) if pod.id == failover.pod => match (failover.fault, diagnosis) {
            (Fault::Requested, Diagnosis::Wait(wait)) => {
                planned::continue_switchover(pod, node, situation).map_or(wait.into(), Step::Act)
            }
            (Fault::Requested, Diagnosis::Faulty(..)) => {
                call_off(failover, "a fault comes first", situation)
            }
            (_, diagnosis) => evict(failover, node, diagnosis, situation),
        },
        Target::Found(_) | Target::Missing => clean_up(failover, node, situation),
    }
}

/// The old pod still exists. Every step needs the fault to be proven anew.
fn evict(failover: &Failover, node: &Node, diagnosis: Diagnosis, situation: &Situation) -> Step {
    let job_running = situation.observation.failover.job == Some(JobState::Running);
    let (pod, fault) = match diagnosis {
        Diagnosis::Faulty(pod, _, fault) => (pod, fault),
        _ if job_running => return Wait::PowerOffRunning { job: failover.job_name() }.into(),
        Diagnosis::Wait(wait) if has_recovered(&wait, failover, node, situation) => {
            return call_off(failover, "the fault is gone", situation);
        }
        Diagnosis::Wait(wait) => return wait.into(),
    };
    let fence_needed = fault.needs_fence().then(|| fencing::choose(fault, situation).ok());
    if fence_needed != failover.fence.map(Some) && !job_running {
        return call_off(failover, "the fault or its fence has changed", situation);
    }
    if !node.taints.contains(&Taint::KeepOff) {
        return Action::Taint(node.id.clone(), Taint::KeepOff).into();
    }
    let Some(fence) = failover.fence else { return restart::delete(pod, situation).into() };
    fencing::raise(fence, failover, situation)
        .unwrap_or_else(|| Action::DeletePod { pod: pod.id.clone(), grace_seconds: 0 }.into())
}

/// A new leader that merely has no evidence yet must not call a failover off.
fn has_recovered(wait: &Wait, failover: &Failover, node: &Node, situation: &Situation) -> bool {
    matches!(wait, Wait::Healthy | Wait::KubeletDown)
        || failover.fault.is_silence() && situation.liveness(node) == Liveness::Alive
}

/// The old pod is gone.
fn clean_up(failover: &Failover, node: &Node, situation: &Situation) -> Step {
    let Situation { observation, spec, now, .. } = situation;
    let new_node = observation.pod().and_then(|pod| pod.node.as_ref());

    // Somebody else may have ended the pod before we had fenced it, and its successor may be back.
    if new_node == Some(&node.id.name) {
        return call_off(failover, "the new pod is on the same node", situation);
    }
    if let Some(step) = detach::next(failover, node, situation) {
        return step;
    }
    // A spare may turn out to be full, and the old node still works.
    let unplaced_too_long = |since| now.instant >= since + SWITCHOVER_PATIENCE;
    if failover.fault == Fault::Requested
        && situation.history.unplaced_since.is_some_and(unplaced_too_long)
    {
        return call_off(failover, "no other node has taken the pod", situation);
    }
    // A live node loses its taint when the failover ends, and could then get the pod back.
    let until = failover.time + spec.startup_timeout.get();
    if !failover.fault.is_silence() && new_node.is_none() && now.wall < until {
        return Wait::Rescheduling { until }.into();
    }
    let never_started = situation.journal.unrecovered().any(|it| it.fault == Fault::NeverStarted);
    let (reason, what, request) = match failover.fault {
        Fault::Requested => ("SwitchedOver", "switchover", None),
        // A missing image or Secret is no fault of the node's.
        Fault::RestartsFailing if never_started => ("FailedOver", "failover", None),
        fault => {
            ("FailedOver", "failover", removal::request(&failover.pod, node, fault, situation))
        }
    };
    let end = || {
        let message = format!("end the {what} from node {}", node.id.name);
        Action::WriteJournal(situation.journal.with_failover(None), Note::new(reason, message))
    };
    request.unwrap_or_else(end).into()
}

fn call_off(failover: &Failover, why: &str, situation: &Situation) -> Step {
    let message = format!("call off the failover from node {}: {why}", failover.node.name);
    let journal = situation.journal.with_failover(None);
    Action::WriteJournal(journal, Note::new("FailoverCalledOff", message)).into()
}
