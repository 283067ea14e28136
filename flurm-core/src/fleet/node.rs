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
}

impl Loan {
    pub(crate) fn asked(held: ClusterTrigger, phase: LoanPhase) -> Self {
        let Trigger { node, to, start, end, .. } = held.trigger.clone();
        Self { node, to, start, end, phase, asking: vec![held], returns: Vec::new() }
    }

    /// The name of its trigger. Inside one cluster, that is the return trigger once it has arrived.
    pub fn reservation(&self) -> &str {
        self.triggers().next().map_or("", |held| &held.trigger.name)
    }

    /// The name that the triggers of one booking share.
    pub fn booking(&self) -> &str {
        trigger::booking(self.reservation())
    }

    /// Who asked for it, where Slurm has comments.
    pub fn requester(&self) -> Option<String> {
        self.origin().map(|origin| origin.user)
    }

    fn origin(&self) -> Option<Origin> {
        self.triggers().find_map(|held| held.trigger.origin())
    }

    pub(crate) fn comment(&self) -> Option<&str> {
        self.triggers().find_map(|held| held.trigger.comment.as_deref())
    }

    pub(crate) fn is_for_any_node(&self) -> bool {
        self.origin().is_some_and(|origin| origin.any_node)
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
