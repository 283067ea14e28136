//! Removing failed nodes: request, charge the budget, act, close.

use chrono::SubsecRound;

use crate::ledger::{Entry, Verdict};
use crate::liveness::Liveness;
use crate::{
    Action, Fault, Ledger, Node, NodeCondition, NodeHistory, NodePolicy, Note, Pod, PodRef,
    Remediation, Removal, Situation, Step, Taint, Wait,
};

/// Asks for the removal of a node that slurmctld has left, unless it is spared or asked for already.
pub(super) fn request(
    pod: &PodRef,
    node: &Node,
    fault: Fault,
    situation: &Situation,
) -> Option<Action> {
    let Situation { spec, observation, now, .. } = situation;
    let spared = spec.nodes.removal == Removal::Keep || node.control_plane;
    if spared || observation.ledger.knows(&node.id, &pod.uid) || is_handed_over(node, situation) {
        return None;
    }
    let entry = Entry {
        node: node.id.clone(),
        resource: observation.resource.clone(),
        pod_uid: pod.uid.clone(),
        fault,
        requested_at: now.wall.trunc_subsecs(0),
        approved_at: None,
        counts_until: None,
        done: false,
    };
    let message = format!("queue node {} for removal: {fault}", node.id.name);
    situation.unless_refused(write(observation.ledger.with(entry), "RemovalRequested", message))
}

/// Asks for the hand-over of a node that the pod cannot be taken from.
///
/// Once its Node is deleted, Kubernetes replaces the pod with no fence. That is a call for whoever
/// can destroy the machine, and not one to invite while the old slurmctld is known to run.
pub(super) fn request_unfenced(
    pod: &Pod,
    node: &Node,
    fault: Fault,
    situation: &Situation,
) -> Option<Action> {
    let may = fault == Fault::NodeSilent && hands_over_unfenced(&situation.spec.nodes);
    may.then(|| request(&pod.id, node, fault, situation)).flatten()
}

fn hands_over_unfenced(policy: &NodePolicy) -> bool {
    policy.removal == Removal::HandOver && policy.hand_over.unfenced
}

pub(super) fn next(situation: &Situation) -> Step {
    let Situation { spec, observation, .. } = situation;
    let ledger = &observation.ledger;
    let mut wait = if ledger.latched { Wait::RemovalLatched } else { Wait::NothingToRemove };
    if spec.remediation == Remediation::Pod {
        return wait.into();
    }
    for entry in ledger.open_entries(&observation.resource) {
        match advance(entry, situation) {
            Step::Wait(_) if ledger.latched => {}
            Step::Wait(reason) => wait = reason,
            action @ Step::Act(_) => return action,
        }
    }
    wait.into()
}

fn advance(entry: &Entry, situation: &Situation) -> Step {
    let Situation { spec, observation, now, .. } = situation;
    let ledger = &observation.ledger;
    let name = &entry.node.name;
    let Some(node) = observation.node(&entry.node) else {
        return close(entry, "it is gone", ledger);
    };
    if let Some(why) = moot(entry, node, situation) {
        return close(entry, why, ledger);
    }
    if !is_to_blame(entry, node, situation) {
        return Wait::BlameUnproven { node: name.clone() }.into();
    }
    if entry.approved_at.is_some() {
        return match spec.nodes.removal {
            Removal::Delete => Action::DeleteNode(node.id.clone()),
            // It may come back before it is deleted, and must not get slurmctld then.
            _ if !node.taints.contains(&Taint::KeepOff) => {
                Action::Taint(node.id.clone(), Taint::KeepOff)
            }
            _ => Action::HandOverNode(node.id.clone(), hand_over_conditions(node, situation)),
        }
        .into();
    }
    match ledger.verdict(&spec.nodes, now.wall) {
        Verdict::Latched => Wait::RemovalLatched.into(),
        Verdict::CoolingDown { until } => {
            Wait::RemovalCooldown { node: name.clone(), until }.into()
        }
        Verdict::OverLimit => {
            let message = format!("block all removals: node {name} would be one too many");
            write(ledger.with_latch(), "RemovalBlocked", message).into()
        }
        Verdict::Allowed => {
            let time = now.wall.trunc_subsecs(0);
            let counts_until = Some(time + spec.nodes.window.get());
            let entry = Entry { approved_at: Some(time), counts_until, ..entry.clone() };
            write(ledger.with(entry), "RemovalApproved", format!("remove node {name}")).into()
        }
    }
}

/// Why the node is no longer to be removed.
fn moot(entry: &Entry, node: &Node, situation: &Situation) -> Option<&'static str> {
    let Situation { spec, journal, observation, .. } = situation;
    let failed_again = journal.restarts.last().is_some_and(|restart| {
        restart.pod.uid != entry.pod_uid && restart.time >= entry.requested_at
    });
    let hosts_successor = observation.pod_node().is_some_and(|host| host.id == node.id)
        && observation.pod().is_some_and(|pod| pod.id.uid != entry.pod_uid);
    if spec.nodes.removal == Removal::Keep {
        Some("spec.nodes.removal is Keep")
    } else if is_handed_over(node, situation) {
        Some("it is handed over")
    } else if hosts_successor || entry.fault.is_silence() && is_heard_again(entry, node, situation)
    {
        Some("it is back")
    } else if !entry.fault.is_silence() && failed_again {
        Some("slurmctld fails elsewhere too")
    } else {
        None
    }
}

/// After an early takeover, the Lease of a dead node still looks fresh.
fn is_heard_again(entry: &Entry, node: &Node, situation: &Situation) -> bool {
    let Situation { history, now, .. } = situation;
    let renewed_at = history.nodes.get(&node.id.uid).and_then(NodeHistory::renewed_at);
    let renewed_at = renewed_at.map(|time| now.wall - now.instant.saturating_duration_since(time));
    renewed_at > Some(entry.requested_at) && situation.liveness(node) == Liveness::Alive
}

fn is_to_blame(entry: &Entry, node: &Node, situation: &Situation) -> bool {
    let Situation { spec, journal, observation, history, .. } = situation;
    // Kubernetes reads the out-of-service taint from the Node, so it must outlast the failover.
    if journal.failover.as_ref().is_some_and(|failover| failover.node == node.id) {
        return false;
    }
    let silent = situation.liveness(node) == Liveness::Silent;
    let hosts_pod = observation.pod_node().is_some_and(|host| host.id == node.id);
    match (entry.fault.is_silence(), hosts_pod) {
        (true, false) => silent,
        (true, true) => {
            // A hand-over is final, and this slurmctld may serve again when the network is back.
            let patience = spec.nodes.hand_over.unfenced_after.get();
            let seen = history.nodes.get(&node.id.uid);
            silent
                && seen.is_some_and(|it| {
                    it.liveness(patience, situation.now.instant) == Liveness::Silent
                })
                && hands_over_unfenced(&spec.nodes)
                && history.pod.tcp.failures > 0
        }
        (false, _) => !hosts_pod && history.is_healthy(),
    }
}

fn hand_over_conditions(node: &Node, situation: &Situation) -> Vec<NodeCondition> {
    let hand_over = &situation.spec.nodes.hand_over;
    let silent = situation.liveness(node) == Liveness::Silent;
    let extra = hand_over.silent_node_conditions.iter().filter(|_| silent);
    hand_over.conditions.iter().chain(extra).cloned().collect()
}

fn is_handed_over(node: &Node, situation: &Situation) -> bool {
    let is_set = |condition: &NodeCondition| node.true_conditions.contains(&condition.kind);
    situation.spec.nodes.removal == Removal::HandOver
        && hand_over_conditions(node, situation).iter().all(is_set)
}

/// An approved entry stays, because it counts against the budget.
fn close(entry: &Entry, why: &str, ledger: &Ledger) -> Step {
    let ledger = match entry.approved_at {
        Some(_) => ledger.with(Entry { done: true, ..entry.clone() }),
        None => ledger.without(entry),
    };
    write(ledger, "RemovalClosed", format!("close the case of node {}: {why}", entry.node.name))
        .into()
}

fn write(ledger: Ledger, reason: &'static str, message: String) -> Action {
    Action::WriteLedger(ledger, Note::new(reason, message))
}
