//! The troubles that a node's agent does not report, or cannot.

use super::defect::Defect;
use super::{Alert, Fleet, LoanPhase, Node};
use crate::{Feature, NodeName};

/// A node's trouble, for the site's `notify` command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alarm {
    /// The node.
    pub node: NodeName,
    /// What kind of trouble it is in.
    pub alert: Alert,
    /// The variables that a node would give the command.
    pub variables: Vec<(&'static str, String)>,
}

impl Fleet<'_> {
    /// The nodes that need a person, and have not said so themselves.
    pub fn alarms(&self) -> impl Iterator<Item = Alarm> {
        self.nodes().filter_map(|node| {
            let alert = node.alert.filter(|alert| agent_has_not_reported(node, *alert))?;
            Some(Alarm { node: node.name.clone(), alert, variables: self.variables(node, alert) })
        })
    }

    fn variables(&self, node: &Node, alert: Alert) -> Vec<(&'static str, String)> {
        let loan = node.loan();
        let (home, borrower) = (node.home.as_ref(), loan.map(|loan| &loan.to));
        let (kind, from, to) = match loan {
            None => ("restart", home, node.heading.as_ref().or(home)),
            Some(loan) if loan.phase == LoanPhase::Returning => ("return", borrower, home),
            Some(loan) if loan.end.is_some() => ("loan", home, borrower),
            Some(_) => ("permanent", home, borrower),
        };
        let feature = |it: Option<&Feature>| it.map(Feature::to_string);
        let cluster = |it: Option<&Feature>| Some(self.cluster_of(it?)?.id.to_string());
        let all = [
            ("FLURM_NODE", Some(node.name.to_string())),
            ("FLURM_EVENT", Some(alert.to_string())),
            ("FLURM_FAILURE", node.reason.clone()),
            ("FLURM_MOVE", Some(kind.to_owned())),
            ("FLURM_FROM_CLUSTER", cluster(from)),
            ("FLURM_FROM_FEATURE", feature(from)),
            ("FLURM_TO_CLUSTER", cluster(to)),
            ("FLURM_TO_FEATURE", feature(to)),
            ("FLURM_HOME", feature(home)),
            ("FLURM_UNTIL", loan.and_then(|it| it.end).map(|end| end.to_string())),
            ("FLURM_TRIGGER", loan.map(|it| it.reservation().to_owned())),
            ("FLURM_REQUESTER", loan.and_then(|it| it.comment()).map(str::to_owned)),
        ];
        all.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect()
    }
}

fn agent_has_not_reported(node: &Node, alert: Alert) -> bool {
    match (alert, &node.defect) {
        (Alert::Failed, _) => false,
        // One missed ping is no reason to alarm a person.
        (Alert::Broken, Some(Defect::Silent)) => false,
        (_, Some(Defect::Down)) => true,
        // A running agent reports by itself what holds up a move that is due.
        (Alert::Overdue, _) if node.is_paused() => false,
        _ => node.waiting_for().is_none(),
    }
}
