//! What the log holds, and what a hook is given. This is a stored format: keys may only be added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fleet::{Alert, Booking, Loan};
use crate::time::Iso;
use crate::{Feature, NodeName, Zone, hostlist, printable};

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// Something happened, while the site had no hook.
    Noted(Event),
    /// Something happened, and the hook is to be told.
    ToTell(Event),
    /// The hook has taken the event with this id, or has been given up on for it.
    Told(String),
    /// These jobs have left nodes idle that were drawn for them, and draw no more for a day.
    Spurned {
        /// When.
        time: Iso,
        /// The feature in whose partition they wait.
        feature: Feature,
        /// Their ids.
        jobs: Vec<u32>,
    },
}

/// Something that has happened to some nodes of one booking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// No other event has it, and it is the same each time that this one is told.
    pub id: String,
    /// What happened.
    pub event: EventKind,
    /// When a pass saw it.
    pub time: Iso,
    /// The booking, unless the nodes are in none.
    pub booking: Option<Terms>,
    /// The nodes.
    pub nodes: Vec<NodeName>,
    /// For `replaced`: the nodes whose place they take.
    pub replaced: Vec<NodeName>,
    /// For `arrived` and `left`: when each node did, by Slurm.
    pub times: BTreeMap<NodeName, Iso>,
    /// Why.
    pub reason: Option<String>,
    /// All that in one line, for a person.
    pub text: String,
}

/// What can happen. The events of one look at the fleet come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The nodes are booked.
    Booked,
    /// Their loans have another start, end, feature or note.
    Changed,
    /// They take the place of others.
    Replaced,
    /// Their loans were called off before they arrived.
    Cancelled,
    /// Their loans are over.
    Ended,
    /// They belong to the feature now.
    Kept,
    /// They serve the feature no longer.
    Left,
    /// They are open at home.
    Returned,
    /// They are open at the feature.
    Arrived,
    /// Their loans are about to end.
    EndsSoon,
    /// They will not be there in time, and no other nodes could be.
    Late,
    /// As [`Alert::Paused`].
    Paused,
    /// As [`Alert::Blocked`].
    Blocked,
    /// As [`Alert::Broken`].
    Broken,
    /// As [`Alert::Overdue`].
    Overdue,
    /// As [`Alert::Failed`].
    Failed,
    /// They need a person no longer.
    Cleared,
}

impl EventKind {
    pub(super) fn of(alert: Alert) -> Self {
        match alert {
            Alert::Paused => Self::Paused,
            Alert::Blocked => Self::Blocked,
            Alert::Broken => Self::Broken,
            Alert::Overdue => Self::Overdue,
            Alert::Failed => Self::Failed,
        }
    }

    /// The word that JSON has for it.
    pub fn word(self) -> String {
        serde_json::to_value(self).ok().and_then(|it| Some(it.as_str()?.into())).unwrap_or_default()
    }
}

/// A booking, as it was for some of its nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is as that of a Loan")]
pub struct Terms {
    pub name: String,
    pub feature: Feature,
    pub start: Iso,
    pub end: Option<Iso>,
    pub ready_by: Option<Iso>,
    pub any_node: bool,
    pub requester: Option<String>,
    pub note: Option<String>,
}

impl Terms {
    pub(super) fn of(loan: &Loan) -> Self {
        Self {
            name: loan.booking().to_owned(),
            feature: loan.to.clone(),
            start: Iso(loan.start),
            end: loan.end.map(Iso),
            ready_by: loan.ready_by().map(Iso),
            any_node: loan.is_for_any_node(),
            requester: loan.requester(),
            note: loan.note(),
        }
    }

    pub(super) fn key(&self) -> String {
        Booking::key(&self.name)
    }
}

impl Event {
    pub(super) fn sentence(&self, zone: &Zone) -> String {
        use EventKind::*;
        let (nodes, terms) = (hostlist::fold(&self.nodes), self.booking.as_ref());
        let name = terms.map(|it| format!("{}: ", printable(&it.name))).unwrap_or_default();
        let to = terms.map_or("", |it| it.feature.as_str());
        let start = terms.map(|it| zone.show(it.start.0)).unwrap_or_default();
        let end = terms.and_then(|it| it.end);
        let end = end.map_or("for good".into(), |end| format!("until {}", zone.show(end.0)));
        let what = match self.event {
            Booked => format!("booked for {to} from {start} {end}"),
            Changed => format!("now booked for {to} from {start} {end}"),
            Replaced => format!("in place of {}", hostlist::fold(&self.replaced)),
            Cancelled => format!("cancelled for {to}"),
            Ended => format!("lent to {to} no longer"),
            Kept => format!("in {to} for good"),
            Left => format!("left {to}"),
            Returned => format!("home from {to}"),
            Arrived => format!("ready in {to} {end}"),
            EndsSoon => format!("in {to} only {end}"),
            Late => format!("will be late for {to}"),
            Cleared => "in order again".into(),
            Paused | Blocked | Broken | Overdue | Failed => self.event.word(),
        };
        let reason =
            self.reason.iter().map(|it| format!(" ({})", printable(it))).collect::<String>();
        format!("{name}{nodes} {what}{reason}")
    }
}
