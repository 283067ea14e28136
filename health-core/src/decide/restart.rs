//! Replacing a faulty slurmctld whose kubelet can be trusted to end it.

use chrono::SubsecRound;

use super::failover;
use crate::{
    Action, Fault, Journal, Node, Note, Pod, Remediation, Restart, Situation, StateVolume, Step,
    Wait,
};

pub(super) fn next(pod: &Pod, node: &Node, fault: Fault, situation: &Situation) -> Step {
    if situation.observation.surroundings.state_volume == StateVolume::Ephemeral {
        return Wait::StateWouldBeLost(fault).into();
    }
    if situation.journal.has_condemned(&pod.id) {
        return delete(pod, situation).into();
    }
    if node_is_suspect(pod, node, situation) {
        return failover::begin(pod, node, Fault::RestartsFailing, situation);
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
    let seconds = situation.spec.restarts.grace_period.get().as_millis().div_ceil(1000);
    // With 0, Kubernetes would start the new slurmctld without waiting for the old one to end.
    let grace_seconds = u32::try_from(seconds).unwrap_or(u32::MAX).max(1);
    Action::DeletePod { pod: pod.id.clone(), grace_seconds }
}

/// The journal with this pod's replacement paid for, if the budget allows it.
pub(super) fn charge(
    pod: &Pod,
    node: &Node,
    fault: Fault,
    situation: &Situation,
) -> Result<Journal, Wait> {
    let Situation { spec, journal, now, .. } = situation;
    if !journal.has_condemned(&pod.id)
        && let Some(until) = journal.budget_spent_until(&spec.restarts, now.wall)
    {
        return Err(Wait::RestartBudgetSpent { fault, until });
    }
    let restart = Restart {
        time: now.wall.trunc_subsecs(0),
        pod: pod.id.clone(),
        node: node.id.name.clone(),
        fault,
        recovered: false,
    };
    Ok(journal.with_restart(restart, &spec.restarts))
}

/// Restarts have failed here and nowhere else, and another node could be tried.
fn node_is_suspect(pod: &Pod, node: &Node, situation: &Situation) -> bool {
    let Situation { spec, journal, observation, .. } = situation;
    let only_here =
        |restart: &Restart| restart.node == node.id.name && restart.fault != Fault::RestartsFailing;
    spec.remediation != Remediation::Pod
        && observation.surroundings.missing_permissions.is_empty()
        && observation.surroundings.spare_node
        && observation.surroundings.state_volume.follows_the_pod()
        && !pod.tolerates_keep_off
        && journal.unrecovered().count() >= spec.restarts.per_node as usize
        && journal.unrecovered().all(only_here)
}
