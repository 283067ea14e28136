//! Replacing a faulty slurmctld whose kubelet can be trusted to end it.

use std::time::Duration;

use chrono::SubsecRound;

use crate::{
    Action, Fault, Journal, Node, Note, Outcome, Pod, Remediation, Restart, Situation, StateVolume,
    Step, Wait,
};

/// How long after its grace period a process that was ended in place may still hang.
const IN_PLACE_PATIENCE: Duration = Duration::from_secs(6);

pub(super) fn next(pod: &Pod, node: &Node, fault: Fault, situation: &Situation) -> Step {
    if situation.observation.surroundings.state_volume == StateVolume::Ephemeral {
        return Wait::StateWouldBeLost(fault).into();
    }
    if let Some(restart) = situation.journal.restart_of(&pod.id) {
        return end_in_place(restart, situation).unwrap_or_else(|| delete(pod, situation).into());
    }
    match charge(pod, node, fault, situation) {
        Ok(journal) => {
            let message = format!("restart pod {}: {fault}", pod.id.name);
            Action::WriteJournal(journal, Note::new("Restarting", message)).into()
        }
        Err(wait) => wait.into(),
    }
}

pub(super) fn delete(pod: &Pod, situation: &Situation) -> Action {
    Action::DeletePod { pod: pod.id.clone(), grace_seconds: grace_seconds(situation) }
}

/// Nothing once the attempt was refused, or the process has outlived it as a container's first does.
fn end_in_place(restart: &Restart, situation: &Situation) -> Option<Step> {
    let seen = &situation.history.pod;
    let process =
        seen.process.clone().filter(|process| restart.process.as_ref() == Some(process))?;
    let grace_seconds = grace_seconds(situation);
    let Some((_, sent_at)) = seen.signalled.as_ref().filter(|(told, _)| *told == process) else {
        let pod = restart.pod.clone();
        return Some(Action::EndProcess { pod, process, grace_seconds }.into());
    };
    let deadline = (*sent_at)? + Duration::from_secs(grace_seconds.into()) + IN_PLACE_PATIENCE;
    let now = situation.now;
    (now.instant < deadline).then(|| Wait::Ending { until: now.date_of(deadline) }.into())
}

/// A slurmctld that takes no connection will hardly act on a signal either, so it gets less.
fn grace_seconds(situation: &Situation) -> u32 {
    let policy = &situation.spec.restarts;
    let grace = match situation.history.pod.tcp.last {
        Outcome::Fail => policy.grace_period.min(policy.hung_grace_period),
        Outcome::Pass | Outcome::Unknown => policy.grace_period,
    };
    // With 0, nothing could be saved, and Kubernetes would not wait for the old process to end.
    u32::try_from(grace.get().as_millis().div_ceil(1000)).unwrap_or(u32::MAX).max(1)
}

/// The journal with this pod's replacement paid for, if the budget allows it.
pub(super) fn charge(
    pod: &Pod,
    node: &Node,
    fault: Fault,
    situation: &Situation,
) -> Result<Journal, Wait> {
    let Situation { spec, journal, history, now, .. } = situation;
    if journal.restart_of(&pod.id).is_none()
        && let Some(until) = journal.budget_spent_until(&spec.restarts, now.wall)
    {
        return Err(Wait::RestartBudgetSpent { fault, until });
    }
    let in_place = spec.restarts.in_place && fault == Fault::Unresponsive;
    let restart = Restart {
        time: now.wall.trunc_subsecs(0),
        pod: pod.id.clone(),
        node: node.id.name.clone(),
        fault,
        process: history.pod.process.clone().filter(|_| in_place),
        recovered: false,
    };
    Ok(journal.with_restart(restart, &spec.restarts))
}

/// Restarts have failed here and nowhere else, and another node could be tried.
pub(super) fn node_is_suspect(pod: &Pod, node: &Node, situation: &Situation) -> bool {
    let Situation { spec, journal, observation, .. } = situation;
    let only_here =
        |restart: &Restart| restart.node == node.id.name && restart.fault != Fault::RestartsFailing;
    spec.remediation != Remediation::Pod
        && journal.restart_of(&pod.id).is_none()
        && observation.surroundings.missing_permissions.is_empty()
        && observation.surroundings.spare_node
        && observation.surroundings.state_volume.follows_the_pod()
        && !pod.tolerates_keep_off
        && journal.unrecovered().count() >= spec.restarts.per_node as usize
        && journal.unrecovered().all(only_here)
}
