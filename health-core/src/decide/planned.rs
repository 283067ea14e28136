//! Moving a slurmctld that works: on request, or because somebody has deleted its pod.

use std::time::Duration;

use chrono::SubsecRound;

use crate::{Action, Failover, Fault, Node, Note, Pod, Remediation, Situation, Taint};

/// A kubelet's SIGTERM has arrived by then, if the container's first process passes it on.
const SIGNAL_PATIENCE: Duration = Duration::from_millis(500);

/// Why a switchover is not made.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("spec.paused is set")]
    Paused,
    #[error("spec.remediation is not Node")]
    ModeForbids,
    #[error("no StatefulSet owns the pod")]
    NotAStatefulSet,
    #[error("the controller may not {0}")]
    Forbidden(String),
    #[error("StateSaveLocation is not on a volume that another node can mount")]
    StateWouldBeLost,
    #[error("no other Ready node would take the pod")]
    NoSpareNode,
    #[error("the pod tolerates our taint, and could come back to the same node")]
    ToleratesTaint,
}

/// Drops a request that cannot be met, so that it does not come true at some later time.
pub(super) fn refuse_switchover(situation: &Situation) -> Option<Action> {
    let Situation { spec, journal, observation, history, .. } = situation;
    let pod = observation.pod()?;
    if !observation.switchover_requested || journal.failover.is_some() || !history.is_healthy() {
        return None;
    }
    let around = &observation.surroundings;
    let refusal = if spec.paused {
        Refusal::Paused
    } else if spec.remediation != Remediation::Node {
        Refusal::ModeForbids
    } else if pod.stateful_set.is_none() {
        Refusal::NotAStatefulSet
    } else if !around.missing_permissions.is_empty() {
        Refusal::Forbidden(around.missing_permissions.join(", "))
    } else if !around.state_volume.follows_the_pod() {
        Refusal::StateWouldBeLost
    } else if !around.spare_node {
        Refusal::NoSpareNode
    } else if pod.tolerates_keep_off {
        Refusal::ToleratesTaint
    } else {
        return None;
    };
    let note = Note::new("SwitchoverRefused", format!("refuse the switchover: {refusal}"));
    Some(Action::ConsumeSwitchover(note))
}

/// Records the switchover that is asked for. Nothing has failed, so no budget pays for it.
pub(super) fn begin_switchover(situation: &Situation) -> Option<Action> {
    let Situation { journal, observation, now, .. } = situation;
    let (pod, node) = observation.pod().zip(observation.pod_node())?;
    observation.switchover_requested.then(|| {
        let failover = Failover {
            time: now.wall.trunc_subsecs(0),
            pod: pod.id.clone(),
            node: node.id.clone(),
            fault: Fault::Requested,
            fence: None,
            attachment: None,
        };
        let message = format!("move slurmctld off node {}, as requested", node.id.name);
        let note = Note::new("SwitchingOver", message);
        Action::WriteJournal(journal.with_failover(Some(failover)), note)
    })
}

/// The next step of a recorded switchover, until the pod has been deleted.
pub(super) fn continue_switchover(pod: &Pod, node: &Node, situation: &Situation) -> Option<Action> {
    if situation.observation.switchover_requested {
        let note = Note::new("SwitchoverAccepted", "remove the switchover annotation");
        Some(Action::ConsumeSwitchover(note))
    } else if !node.taints.contains(&Taint::KeepOff) {
        Some(Action::Taint(node.id.clone(), Taint::KeepOff))
    } else {
        let grace_seconds = pod.grace_seconds.max(1);
        pod.terminating.is_none().then(|| Action::DeletePod { pod: pod.id.clone(), grace_seconds })
    }
}

/// Passes SIGTERM on to the slurmctld of a deleted pod. Behind a shell it would never get one, and
/// be killed with jobs unsaved when the grace period ends.
pub(super) fn ask_to_save(situation: &Situation) -> Option<Action> {
    let seen = &situation.history.pod;
    let pod = situation.observation.pod().filter(|pod| !pod.has_stop_hook)?;
    let vitals = seen.vitals.read_after(seen.terminating_since? + SIGNAL_PATIENCE)?;
    let would_hear = !vitals.processes.is_empty() && !vitals.stopped;
    let told = seen.signalled.as_ref().is_some_and(|(process, _)| *process == vitals.processes);
    (would_hear && !told && situation.spec.allows_changes()).then_some(Action::EndProcess {
        pod: pod.id.clone(),
        process: vitals.processes.clone(),
        grace_seconds: pod.terminating?,
    })
}
