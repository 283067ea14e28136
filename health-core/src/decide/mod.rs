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
    Action, Fault, History, Journal, Node, NodeHistory, NodePolicy, Note, Now, Observation,
    Remediation, Spec, Taint, Wait,
};

/// All that a decision depends on.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// What the user asks for.
    pub spec: &'a Spec,
    /// What the status records.
    pub journal: &'a Journal,
    /// The latest look at the cluster.
    pub observation: &'a Observation,
    /// What has been seen over time, including `observation`.
    pub history: &'a History,
    /// The present.
    pub now: Now,
}

/// What to do next. The two are apart so that a blocked removal never keeps slurmctld down.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// About getting slurmctld to serve.
    pub recovery: Step,
    /// About removing failed nodes.
    pub removal: Step,
}

impl Decision {
    /// The one action to carry out before looking again.
    pub fn action(&self) -> Option<&Action> {
        [&self.recovery, &self.removal].into_iter().find_map(|step| match step {
            Step::Act(action) => Some(action),
            Step::Wait(_) => None,
        })
    }
}

/// An action, or the reason for none.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Do this.
    Act(Action),
    /// Do nothing.
    Wait(Wait),
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self::Act(action)
    }
}

impl From<Wait> for Step {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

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
    Decision { recovery: situation.permit(recovery), removal: situation.permit(removal) }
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

impl Situation<'_> {
    /// After an API failure, even healthy nodes look stale for a while.
    pub(crate) fn settling(&self) -> Option<Wait> {
        let (since, obstacle) = self.history.last_obstacle.as_ref()?;
        let until = *since + self.spec.nodes.silence_timeout.get();
        (self.now.instant < until)
            .then(|| Wait::Settling { after: obstacle.clone(), until: self.now.date_of(until) })
    }

    pub(crate) fn liveness(&self, node: &Node) -> Liveness {
        self.history.nodes.get(&node.id.uid).map_or(Liveness::Unsure, |history| {
            history.liveness(self.spec.nodes.silence_timeout.get(), self.now.instant)
        })
    }

    /// For an action that slurmctld can be brought back without.
    fn unless_refused(&self, action: Action) -> Option<Action> {
        (!self.history.keeps_failing(&action, self.now.instant)).then_some(action)
    }

    /// The one gate that every remediation passes.
    fn permit(&self, step: Step) -> Step {
        let Step::Act(action) = &step else { return step };
        if self.spec.paused {
            Wait::Paused.into()
        } else if self.spec.remediation == Remediation::Observe {
            Wait::WouldAct { action: action.note().message }.into()
        } else {
            self.settling().map_or(step, Step::Wait)
        }
    }
}
