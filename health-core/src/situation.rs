//! The inputs of a decision.

use crate::liveness::Liveness;
use crate::{Action, History, Journal, Node, Now, Observation, Spec, Wait};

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
    pub(crate) fn unless_refused(&self, action: Action) -> Option<Action> {
        (!self.history.keeps_failing(&action, self.now.instant)).then_some(action)
    }
}
