//! Whether a node has got to where somebody waits for it.

use super::{Alert, Fleet, Loan, Node, Phase};
use crate::{Feature, NodeName, Timestamp, printable};

/// What is awaited of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    node: NodeName,
    place: Option<Feature>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// Serving the loan that starts then.
    Loan(Timestamp),
    Permanent,
    /// Serving where it belongs.
    Rest,
}

/// How a wait stands, in words that follow the node's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The node is there.
    Reached(String),
    /// It may yet get there.
    Pending(String),
    /// It will not without a person.
    Stuck(String),
}

impl Goal {
    /// The node is open at the loan's destination.
    pub(crate) fn arrival(loan: &Loan) -> Self {
        let kind = if loan.end.is_some() { Kind::Loan(loan.start) } else { Kind::Permanent };
        Self { node: loan.node.clone(), place: Some(loan.to.clone()), kind }
    }

    /// The node is open at home.
    pub fn home(node: &Node) -> Self {
        Self { node: node.name.clone(), place: node.home.clone(), kind: Kind::Rest }
    }

    /// The node is open where it is now.
    pub(crate) fn stay(node: &Node) -> Self {
        Self { place: node.place.clone(), ..Self::home(node) }
    }

    /// The node.
    pub fn node(&self) -> &NodeName {
        &self.node
    }

    /// How it stands. Clusters are read one after another, so look twice before believing `Stuck`.
    pub fn progress(&self, fleet: &Fleet<'_>) -> Progress {
        let Some(node) = fleet.node(&self.node) else {
            return match fleet.gaps().first() {
                Some(gap) => Progress::Pending(gap.to_string()),
                None => Progress::Stuck("no cluster has it as an enrolled node".into()),
            };
        };
        if let Some(place) = node.place.as_ref().filter(|_| self.is_reached(node, fleet.now)) {
            let drained = |reason| format!("in {place}, but drained: {}", printable(reason));
            return match node.record.site_drain().map(drained) {
                None => Progress::Reached(format!("ready in {place}")),
                // Whoever gives a node back has no need of it.
                Some(text) if self.kind == Kind::Rest => Progress::Reached(text),
                Some(text) => Progress::Stuck(text),
            };
        }
        let to = node.heading.iter().map(|to| format!(" for {to}")).collect::<String>();
        let why = node.reason.iter().map(|why| format!(": {why}")).collect::<String>();
        let is_booked = node.loans.iter().any(|loan| Some(&loan.to) == self.place.as_ref());
        let is_at_rest = node.place.is_some() && node.phase != Phase::Unknown;
        match node.alert {
            // A failure stays on show until the next move is under way.
            Some(Alert::Failed) if !is_at_rest || (!is_booked && self.kind != Kind::Rest) => {
                Progress::Stuck(format!("failed{why}"))
            }
            Some(Alert::Overdue) if !node.record.is_busy() => {
                Progress::Stuck(format!("overdue{to}{why}"))
            }
            _ if is_at_rest && !is_booked && self.kind != Kind::Rest && fleet.gaps().is_empty() => {
                Progress::Stuck("its booking is gone".into())
            }
            _ => Progress::Pending(format!("{}{to}{why}", node.phase)),
        }
    }

    fn is_reached(&self, node: &Node, now: Timestamp) -> bool {
        let record = &node.record;
        // Slurm starts no job on a node that it has just opened until the node has answered a ping.
        let is_open = !record.is_closed() && !record.has_state("NOT_RESPONDING");
        let serves = record.site_drain().is_some() || is_open;
        let is_there =
            node.place == self.place || (self.place.is_none() && node.place == node.home);
        is_there
            && match self.kind {
                Kind::Loan(start) => serves && start <= now && node.phase != Phase::Returning,
                Kind::Permanent => serves && node.home == self.place,
                // The next booking may close it again at once.
                Kind::Rest => serves || node.heading.is_some(),
            }
    }
}
