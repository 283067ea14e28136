//! Whether a node has got to where somebody waits for it.

use super::{Alert, Fleet, Loan, LoanPhase, Node};
use crate::{Feature, NodeName, Timestamp};

/// What is awaited of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    node: NodeName,
    place: Option<Feature>,
    kind: GoalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum GoalKind {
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

impl Progress {
    /// Whether the node is there.
    pub fn is_reached(&self) -> bool {
        matches!(self, Self::Reached(_))
    }

    /// The words, such as `ready in beamline1`.
    pub fn detail(&self) -> &str {
        let (Self::Reached(text) | Self::Pending(text) | Self::Stuck(text)) = self;
        text
    }
}

impl Goal {
    /// The node is open at the loan's destination.
    pub(crate) fn arrival(loan: &Loan) -> Self {
        let kind =
            if loan.end.is_some() { GoalKind::Loan(loan.start) } else { GoalKind::Permanent };
        Self { node: loan.node.clone(), place: Some(loan.to.clone()), kind }
    }

    /// The node is open at home.
    pub fn home(node: &Node) -> Self {
        Self { node: node.name.clone(), place: node.home.clone(), kind: GoalKind::Rest }
    }

    /// The node is open where it is now.
    pub(crate) fn stay(node: &Node) -> Self {
        Self { place: node.place.clone(), ..Self::home(node) }
    }

    /// The node.
    pub fn node(&self) -> &NodeName {
        &self.node
    }

    /// How it stands.
    ///
    /// Clusters are read one after another, so a node that moves between two readings can seem
    /// `Stuck` once. Believe that only if the next look agrees.
    pub fn progress(&self, fleet: &Fleet<'_>) -> Progress {
        let Some(node) = fleet.node(&self.node) else {
            return match fleet.gaps().first() {
                Some(gap) => Progress::Pending(gap.to_string()),
                None => Progress::Stuck("no cluster has it as an enrolled node".into()),
            };
        };
        let lasting = node.defect.as_ref().filter(|_| !fleet.may_recover(node));
        let is_there = self.is_there(node, fleet.now);
        if let Some(place) = node.place.as_ref().filter(|_| is_there) {
            if let Some(defect) = lasting {
                return Progress::Stuck(format!("in {place}, but {defect}"));
            }
            // A node that is home counts as there even if its next booking has closed it again.
            let goes_on = self.kind == GoalKind::Rest && node.heading.is_some();
            if node.defect.is_none() && (!node.record.is_closed() || goes_on) {
                return Progress::Reached(format!("ready in {place}"));
            }
        }
        let to = node.heading.iter().map(|to| format!(" for {to}")).collect::<String>();
        let why = node.reason.iter().map(|why| format!(": {why}")).collect::<String>();
        let is_booked = node.loans.iter().any(|loan| Some(&loan.to) == self.place.as_ref());
        let is_at_rest = node.place.is_some() && node.phase != LoanPhase::Unknown;
        let stays_home = node.away().is_none() && lasting.is_some_and(|it| it.is_the_nodes());
        match node.alert {
            // A failure stays on show until the next move is under way.
            Some(Alert::Failed) if !is_at_rest || (!is_booked && self.kind != GoalKind::Rest) => {
                Progress::Stuck(format!("failed{why}"))
            }
            Some(Alert::Overdue) if !node.record.is_busy() => {
                Progress::Stuck(format!("overdue{to}{why}"))
            }
            _ if is_booked && stays_home => Progress::Stuck(format!(
                "cannot leave{why}; flurm-reserve replace -w {} books another",
                node.name
            )),
            // A permanent move's trigger goes on arrival, a moment before Slurm has pinged the node.
            _ if is_at_rest
                && !is_booked
                && !(is_there && self.kind == GoalKind::Permanent)
                && self.kind != GoalKind::Rest
                && fleet.gaps().is_empty() =>
            {
                Progress::Stuck("its booking is gone".into())
            }
            _ => Progress::Pending(format!("{}{to}{why}", node.phase)),
        }
    }

    fn is_there(&self, node: &Node, now: Timestamp) -> bool {
        (node.place == self.place || (self.place.is_none() && node.place == node.home))
            && match self.kind {
                GoalKind::Loan(start) => start <= now && node.phase != LoanPhase::Returning,
                GoalKind::Permanent => node.home == self.place,
                GoalKind::Rest => true,
            }
    }
}
