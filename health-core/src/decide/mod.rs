//! From what has been seen to what is done next.

mod detach;
mod diagnose;
mod failover;
mod mend;
mod planned;
mod removal;
mod restart;

use std::time::Instant;

use self::diagnose::{Diagnosis, diagnose};
use crate::liveness::Liveness;
use crate::{
    Action, Decision, Fault, Journal, Node, NodeHistory, NodePolicy, Note, Remediation, Situation,
    Step, Taint, Wait,
};

/// Decides what to do next. It reads no clock and changes nothing.
pub fn decide(situation: &Situation) -> Decision {
    let removal = removal::next(situation);
    let request = manual_reset(situation).or_else(|| planned::refuse_switchover(situation));
    if let Some(action) = request {
        return Decision { recovery: action.into(), removal };
    }
    let recovery = match situation.settling() {
        Some(wait) => wait.into(),
        None => match recover(situation) {
            waiting @ Step::Wait(Wait::Terminating { .. }) => {
                planned::ask_to_save(situation).map_or(waiting, Step::Act)
            }
            step => step,
        },
    };
    Decision { recovery: permit(recovery, situation), removal: permit(removal, situation) }
}

/// Our taints that have served their purpose, on a node that no failover is using.
pub fn taints_to_lift(node: &Node, history: &NodeHistory, now: Instant) -> Vec<Taint> {
    let back =
        history.liveness(NodePolicy::default().silence_timeout.get(), now) == Liveness::Alive;
    let has_served = |taint: &Taint| match taint {
        Taint::KeepOff => back && !node.handed_over,
        // Ceph lets a node in again once the taint is gone, with all that it had yet to write.
        Taint::OutOfService => !node.awaits_reboot,
    };
    node.taints.iter().copied().filter(has_served).collect()
}

fn recover(situation: &Situation) -> Step {
    let diagnosis = diagnose(situation);
    if let Some(failover) = &situation.journal.failover {
        return failover::advance(failover, diagnosis, situation);
    }
    let exited = matches!(
        diagnosis,
        Diagnosis::Wait(Wait::Crashed { .. } | Wait::NotArmed)
            | Diagnosis::Faulty(_, _, Fault::Crashing)
    );
    if exited && let Some(step) = mend::next(situation) {
        return step;
    }
    match diagnosis {
        Diagnosis::Faulty(pod, _, _) if pod.stateful_set.is_none() => Wait::NotAStatefulSet.into(),
        Diagnosis::Faulty(pod, node, fault) if fault.needs_fence() => {
            failover::begin(pod, node, fault, situation)
        }
        Diagnosis::Faulty(pod, node, _) if restart::node_is_suspect(pod, node, situation) => {
            failover::begin(pod, node, Fault::RestartsFailing, situation)
        }
        Diagnosis::Faulty(pod, node, fault) => restart::next(pod, node, fault, situation),
        Diagnosis::Wait(Wait::Healthy) if situation.journal.unrecovered().next().is_some() => {
            let note = Note::new("Recovered", "record that slurmctld answers again");
            Action::WriteJournal(situation.journal.recovered(), note).into()
        }
        Diagnosis::Wait(Wait::Healthy) => {
            planned::begin_switchover(situation).map_or(Wait::Healthy.into(), Step::Act)
        }
        Diagnosis::Wait(wait) => wait.into(),
    }
}

/// Clears both budgets, and only then the annotation, so that a crash cannot lose the request.
/// A write that is refused is left out: while a reset is under way, nothing is restarted.
fn manual_reset(situation: &Situation) -> Option<Action> {
    let Situation { observation, journal, .. } = situation;
    if !observation.reset_requested {
        return None;
    }
    let consume = situation.unless_refused(Action::ConsumeReset)?;
    let ledger = Some(observation.ledger.reset()).filter(|ledger| *ledger != observation.ledger);
    let reset_ledger = ledger.and_then(|ledger| {
        let note = Note::new("ManualReset", "reset the node removal budget");
        situation.unless_refused(Action::WriteLedger(ledger, note))
    });
    let reset_journal = (!journal.restarts.is_empty()).then(|| {
        let journal = Journal { restarts: Vec::new(), failover: journal.failover.clone() };
        Action::WriteJournal(journal, Note::new("ManualReset", "reset the restart budget"))
    });
    reset_ledger.or(reset_journal).or(Some(consume))
}

/// The one gate that every remediation passes.
fn permit(step: Step, situation: &Situation) -> Step {
    let Step::Act(action) = &step else { return step };
    if situation.spec.paused {
        Wait::Paused.into()
    } else if situation.spec.remediation == Remediation::Observe {
        Wait::WouldAct { action: action.note().message }.into()
    } else {
        situation.settling().map_or(step, Step::Wait)
    }
}
