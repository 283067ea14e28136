//! One node, and its loans.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::Window;
use super::defect::Defect;
use crate::slurm::{NodeRecord, Notice, Origin};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Timestamp};

/// How far a loan, or the node, has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LoanPhase {
    /// At home, with nothing booked.
    Home,
    /// A move is booked, and the node has not begun it.
    Booked,
    /// Closed to new jobs, in order to leave.
    Draining,
    /// Parked where it was, and not yet open where it goes.
    InTransit,
    /// Serving the borrower.
    Lent,
    /// The loan is over, and the node is not yet open at home.
    Returning,
    /// The cluster that could tell is missing or hidden.
    Unknown,
}

impl fmt::Display for LoanPhase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Home => "home",
            Self::Booked => "booked",
            Self::Draining => "draining",
            Self::InTransit => "in transit",
            Self::Lent => "lent",
            Self::Returning => "returning",
            Self::Unknown => "unknown",
        })
    }
}

/// Why a node needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Alert {
    /// Its agent is paused, so it will neither leave nor come back.
    Paused,
    /// It is booked, and something stands in the way of its move.
    Blocked,
    /// No job can start on it.
    Broken,
    /// It should have got further by now.
    Overdue,
    /// Its agent gave up a move.
    Failed,
}

impl fmt::Display for Alert {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Broken => "broken",
            Self::Overdue => "overdue",
            Self::Failed => "failed",
        })
    }
}

/// An enrolled node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: NodeName,
    /// The feature that it rests in, if that can be told.
    pub home: Option<Feature>,
    /// The feature that it serves. None while it is between two.
    pub place: Option<Feature>,
    /// Where it is going, once it has begun to.
    pub heading: Option<Feature>,
    /// How far it has got.
    pub phase: LoanPhase,
    /// Whether it needs a person.
    pub alert: Option<Alert>,
    /// What it waits for, or what is wrong with it.
    pub reason: Option<String>,
    /// Its loans, the earliest first.
    pub loans: Vec<Loan>,
    /// The record in the cluster that has it, or had it last.
    pub(crate) record: Arc<NodeRecord>,
    pub(crate) cluster: ClusterId,
    pub(crate) notice: Option<Notice>,
    pub(crate) defect: Option<Defect>,
}

impl Node {
    /// The loan that the node is busy with, or else its next.
    pub fn loan(&self) -> Option<&Loan> {
        self.loans.iter().rfind(|loan| loan.phase != LoanPhase::Booked).or(self.loans.first())
    }

    /// The host name or address at which Slurm reaches it.
    pub fn address(&self) -> &str {
        self.record.address.as_deref().unwrap_or(self.name.as_str())
    }

    /// The loan on which it has left home.
    pub(crate) fn away(&self) -> Option<&Loan> {
        self.loans.iter().find(|loan| loan.has_left())
    }

    /// Whether something is wrong with the node itself, with or without a loan.
    pub(crate) fn is_unwell(&self) -> bool {
        self.defect.as_ref().is_some_and(Defect::is_the_nodes)
            || matches!(self.alert, Some(Alert::Failed | Alert::Overdue))
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.notice == Some(Notice::Paused)
    }

    /// What its agent says that only a person can cure.
    pub(super) fn waiting_for(&self) -> Option<String> {
        match &self.notice {
            Some(Notice::Waiting(cause)) => Some(cause.clone()),
            _ => None,
        }
    }
}

/// A trigger, with the cluster that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClusterTrigger {
    pub(crate) cluster: ClusterId,
    pub(crate) trigger: Trigger,
}

/// One node's part in a booking.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loan {
    /// The node.
    pub node: NodeName,
    /// The feature that borrows it.
    pub to: Feature,
    /// When the move may begin, or began.
    pub start: Timestamp,
    /// When the loan ends. `None` for a permanent move.
    pub end: Option<Timestamp>,
    /// How far it has got.
    pub phase: LoanPhase,
    /// The triggers that ask for it, and the note at home if that is another.
    pub(crate) asking: Vec<ClusterTrigger>,
    /// The return triggers, the one in force first.
    pub(crate) returns: Vec<ClusterTrigger>,
    pub(crate) booking: String,
    pub(crate) origin: Option<Origin>,
    pub(crate) any_node: bool,
}

impl Loan {
    pub(crate) fn asked(held: ClusterTrigger, phase: LoanPhase) -> Self {
        let Trigger { node, to, start, end, .. } = held.trigger.clone();
        Self::new(node, to, Window { start, end }, phase, vec![held], Vec::new())
    }

    pub(super) fn new(
        node: NodeName,
        to: Feature,
        Window { start, end }: Window,
        phase: LoanPhase,
        asking: Vec<ClusterTrigger>,
        returns: Vec<ClusterTrigger>,
    ) -> Self {
        // After a node was lent on, the trigger at home is still that of its first loan.
        let labelled = returns.iter().filter(|held| held.trigger.tag().is_some());
        let mut all = labelled.chain(&asking).chain(&returns).map(|held| &held.trigger);
        let first = all.next();
        let booking = first.map(Trigger::booking).unwrap_or_default();
        // Its two clusters may differ in whether they have comments.
        let own = first.into_iter().chain(all.filter(|it| it.booking() == booking));
        let origin = { own }.find_map(Trigger::origin);
        let any_node = origin.as_ref().map(|it| it.any_node);
        let any_node = any_node.unwrap_or_else(|| first.is_some_and(Trigger::is_for_any_node));
        Self { node, to, start, end, phase, asking, returns, booking, origin, any_node }
    }

    /// The name of its trigger. Inside one cluster, that is the return trigger once it has arrived.
    pub fn reservation(&self) -> &str {
        self.triggers().next().map_or("", |held| &held.trigger.name)
    }

    /// The name of its booking: the one that it was given, or what its triggers' names share.
    pub fn booking(&self) -> &str {
        &self.booking
    }

    /// Who asked for it, where Slurm has comments.
    pub fn requester(&self) -> Option<String> {
        Some(self.origin.as_ref()?.user.clone())
    }

    /// The note of its booking, where Slurm has comments.
    pub fn note(&self) -> Option<String> {
        self.origin.as_ref()?.note.clone()
    }

    /// When the node must take jobs, if that was asked for, and Slurm has comments.
    pub fn ready_by(&self) -> Option<Timestamp> {
        self.origin.as_ref()?.ready_by
    }

    /// Whether its booking asked for a number of nodes, so that another would do as well.
    pub fn is_for_any_node(&self) -> bool {
        self.any_node
    }

    /// Whether somebody gave its booking a name.
    pub(crate) fn is_named(&self) -> bool {
        !trigger::has_prefix(&self.booking)
    }

    pub(crate) fn comment(&self) -> Option<&str> {
        self.triggers().find_map(|held| held.trigger.comment.as_deref())
    }

    pub(crate) fn window(&self) -> Window {
        Window { start: self.start, end: self.end }
    }

    pub(crate) fn triggers(&self) -> impl Iterator<Item = &ClusterTrigger> {
        self.asking.iter().chain(&self.returns)
    }

    pub(crate) fn has_left(&self) -> bool {
        !matches!(self.phase, LoanPhase::Booked | LoanPhase::Draining)
    }
}
