//! Whether a failover would work, told before it is needed.

use crate::{Fault, Note, Pod, Probe, Remediation, Situation, StateVolume, fencing};

/// Everything that stands between an outage and a recovery, worst first.
pub(crate) fn gaps(pod: &Pod, situation: &Situation) -> Vec<Note> {
    let Situation { spec, journal, observation, history, now } = situation;
    let around = &observation.surroundings;
    let mut gaps = Vec::new();
    let mut gap = |holds: bool, reason, message: &str| {
        if holds {
            gaps.push(Note::new(reason, message));
        }
    };

    gap(spec.paused, "Paused", "spec.paused is set");
    gap(spec.remediation != Remediation::Node, "ModeForbids", "spec.remediation is not Node");
    gap(pod.stateful_set.is_none(), "NotAStatefulSet", "no StatefulSet owns the pod");
    gap(
        !around.missing_permissions.is_empty(),
        "Forbidden",
        &format!("the controller may not {}", around.missing_permissions.join(", ")),
    );
    gap(
        ![Probe::Ping, Probe::Sinfo].iter().all(|&probe| history.is_armed(probe)),
        "NotArmed",
        "ping and sinfo have not both passed yet",
    );
    gap(
        !history.is_armed(Probe::Tcp),
        "NotArmed",
        "the controller has never reached slurmctld's port, which a NetworkPolicy may block",
    );
    gap(
        matches!(around.state_volume, StateVolume::NodeLocal | StateVolume::Ephemeral),
        "StateWouldBeLost",
        "StateSaveLocation is not on a volume that another node can mount",
    );
    if let Err(missing) = fencing::choose(Fault::NodeSilent, situation)
        && pod.node.is_some()
    {
        gap(true, "NoFence", &format!("there is no fence ({missing})"));
    }
    gap(
        around.webhook_only_here,
        "WebhookOnSameNode",
        "no pod can be deleted without OpenKruise's webhook, which runs only on slurmctld's node: \
         run kruise-controller-manager on another node too",
    );
    gap(!around.spare_node, "NoSpareNode", "no other Ready node would take the pod");
    gap(
        journal.budget_spent_until(&spec.restarts, now.wall).is_some(),
        "RestartBudgetSpent",
        "the restart budget is spent",
    );
    gap(!pod.high_priority, "NoPriority", "the pod has no PriorityClass to make room for it");
    gap(
        !pod.has_liveness_probe,
        "NoLivenessProbe",
        "the pod has no liveness probe to stand in when the controller is down",
    );
    gaps
}
