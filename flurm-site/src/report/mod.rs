//! What the commands print with `--json`, as types. Keys may be added, but never renamed or removed.
//!
//! Times are written in UTC, as in `2027-03-04T07:00:00Z`.

#![allow(missing_docs, reason = "the manual lists the keys, and each field is named as its key")]

mod planning;

use std::fmt::Display;

use flurm_core::booking::{Outcome, Plan, Selection};
use flurm_core::config::Config;
use flurm_core::fleet::{Alert, Fleet, Gap, Loan, LoanPhase, Node, Progress};
use flurm_core::{ClusterId, Feature, NodeName, Timestamp};
pub use planning::{BalanceReport, BookingChangeReport, BookingReport, FreeReport, UsageReport};
use serde::{Serialize, Serializer};

use crate::standings::Standings;

/// `flurm-status --all --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FleetReport {
    pub gaps: Vec<GapReport>,
    pub nodes: Vec<NodeReport>,
    #[serde(serialize_with = "as_text")]
    pub time: Timestamp,
}

impl FleetReport {
    pub fn new(fleet: &Fleet<'_>) -> Self {
        let nodes = fleet.nodes().map(|node| NodeReport::new(fleet.config(), node)).collect();
        Self { gaps: gaps(fleet), nodes, time: fleet.now() }
    }
}

/// One enrolled node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeReport {
    pub alert: Option<Alert>,
    #[serde(serialize_with = "as_text_or_null")]
    pub end: Option<Timestamp>,
    pub heading: Option<Feature>,
    pub home: Option<Feature>,
    pub loans: Vec<LoanReport>,
    pub node: NodeName,
    pub phase: LoanPhase,
    pub place: Option<Feature>,
    pub reason: Option<String>,
}

impl NodeReport {
    fn new(config: &Config, node: &Node) -> Self {
        Self {
            alert: node.alert,
            end: node.loan().and_then(|loan| loan.end),
            heading: node.heading.clone(),
            home: node.home.clone(),
            loans: node.loans.iter().map(|loan| LoanReport::new(config, loan)).collect(),
            node: node.name.clone(),
            phase: node.phase,
            place: node.place.clone(),
            reason: node.reason.clone(),
        }
    }
}

/// One loan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoanReport {
    /// Its node's alert. Only a [`LoanList`] has this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert: Option<Option<Alert>>,
    pub booking: String,
    pub cluster: Option<ClusterId>,
    #[serde(serialize_with = "as_text_or_null")]
    pub end: Option<Timestamp>,
    pub node: NodeName,
    pub note: Option<String>,
    /// Only a [`ChangeReport`] has this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    pub phase: LoanPhase,
    #[serde(serialize_with = "as_text_or_null")]
    pub ready_by: Option<Timestamp>,
    /// Its node's reason. Only a [`LoanList`] has this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Option<String>>,
    pub requester: Option<String>,
    pub reservation: String,
    #[serde(serialize_with = "as_text")]
    pub start: Timestamp,
    pub to: Feature,
}

impl LoanReport {
    fn new(config: &Config, loan: &Loan) -> Self {
        Self {
            alert: None,
            booking: loan.booking().to_owned(),
            cluster: config.place(loan.to.as_str()).map(|place| place.cluster.id.clone()),
            end: loan.end,
            node: loan.node.clone(),
            note: loan.note(),
            outcome: None,
            phase: loan.phase,
            ready_by: loan.ready_by(),
            reason: None,
            requester: loan.requester(),
            reservation: loan.reservation().to_owned(),
            start: loan.start,
            to: loan.to.clone(),
        }
    }
}

/// A cluster of which too little is known.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GapReport {
    pub cluster: ClusterId,
    pub detail: String,
    /// `missing` or `hidden`
    pub kind: &'static str,
}

fn gaps(fleet: &Fleet<'_>) -> Vec<GapReport> {
    let report = |gap: &Gap| GapReport {
        cluster: gap.cluster().clone(),
        detail: gap.to_string(),
        kind: if matches!(gap, Gap::Hidden(_)) { "hidden" } else { "missing" },
    };
    fleet.gaps().iter().map(report).collect()
}

/// `flurm-reserve list --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoanList {
    pub gaps: Vec<GapReport>,
    pub loans: Vec<LoanReport>,
}

impl LoanList {
    pub fn new(fleet: &Fleet<'_>, selection: &Selection) -> Self {
        let loans = fleet.nodes().flat_map(|node| {
            node.loans.iter().filter(|loan| selection.matches(loan)).map(|loan| LoanReport {
                alert: Some(node.alert),
                reason: Some(node.reason.clone()),
                ..LoanReport::new(fleet.config(), loan)
            })
        });
        Self { gaps: gaps(fleet), loans: loans.collect() }
    }
}

/// What `flurm-reserve --json` says of a booking, or of a change to loans.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangeReport {
    /// Empty but for `apply` and `change`.
    pub bookings: Vec<BookingChangeReport>,
    pub dry_run: bool,
    pub loans: Vec<LoanReport>,
    pub wait: Option<Vec<ProgressReport>>,
    pub warnings: Vec<String>,
}

impl ChangeReport {
    pub fn new(config: &Config, plan: &Plan, dry_run: bool, wait: Option<&Standings>) -> Self {
        let loans = plan.loans.iter().map(|(loan, outcome)| LoanReport {
            outcome: Some(*outcome),
            ..LoanReport::new(config, loan)
        });
        Self {
            bookings: plan.bookings.iter().map(BookingChangeReport::new).collect(),
            dry_run,
            loans: loans.collect(),
            wait: wait.map(|standings| WaitReport::new(standings).wait),
            warnings: plan.warnings.iter().map(ToString::to_string).collect(),
        }
    }
}

/// `flurm-reserve wait --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WaitReport {
    pub wait: Vec<ProgressReport>,
}

impl WaitReport {
    pub fn new(standings: &Standings) -> Self {
        let report = |(node, progress): (&NodeName, &Progress)| ProgressReport {
            detail: progress.detail().to_owned(),
            node: node.clone(),
            state: match progress {
                Progress::Reached(_) => "reached",
                Progress::Pending(_) => "pending",
                Progress::Stuck(_) => "stuck",
            },
        };
        Self { wait: standings.iter().map(report).collect() }
    }
}

/// How far one awaited node has got.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProgressReport {
    pub detail: String,
    pub node: NodeName,
    /// `reached`, `pending` or `stuck`
    pub state: &'static str,
}

pub(crate) fn as_text<S: Serializer>(value: &impl Display, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(value)
}

pub(crate) fn as_text_or_null<S: Serializer>(
    value: &Option<impl Display>,
    output: S,
) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(output)
}
