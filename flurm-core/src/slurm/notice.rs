//! What a node tells the login host through Slurm, when it needs a person.
//!
//! A notice stands in the node's Comment or Extra. Where the site uses both, it is a reservation
//! that begins too late ever to hold up a job. These forms are a stored format.

use std::fmt;

use super::{NodeRecord, Reservation};
use crate::{NodeName, Span, Timestamp, printable};

const WAITING: &str = "flurm: waiting: ";
const FAILED: &str = "flurm: failed: ";
const PAUSED: &str = "moves are paused: flurm-agent resume lets them go on";
const MAX_CHARS: usize = 400;

const WAITING_PREFIX: &str = "flurm-waiting-";
const FAILED_PREFIX: &str = "flurm-failed-";
const PAUSED_PREFIX: &str = "flurm-paused-";
const TEN_YEARS: Span = Span::from_secs(3650 * 86_400);
/// Slurm 22.05 keeps only a reservation's name.
const NO_DETAILS: &str = "see flurm-status on the node";

/// Why a node needs a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A move is due, and this is in its way.
    Waiting(String),
    /// An administrator has paused its agent.
    Paused,
    /// Its last move failed like this.
    Failed(String),
}

impl Notice {
    /// The notice of a node, given any of its cluster's reservations that may be one.
    pub fn of<'a>(
        record: &NodeRecord,
        reservations: impl IntoIterator<Item = &'a Reservation>,
    ) -> Option<Self> {
        let mut fields = [&record.comment, &record.extra].into_iter().flatten();
        let mut own = reservations.into_iter().filter(|it| it.nodes.contains(&record.name));
        fields.find_map(|it| Self::parse(it)).or_else(|| own.find_map(Self::in_reservation))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix(WAITING) {
            Some(PAUSED) => Some(Self::Paused),
            Some(cause) => Some(Self::Waiting(printable(cause))),
            None => text.strip_prefix(FAILED).map(|cause| Self::Failed(printable(cause))),
        }
    }

    pub(crate) fn in_reservation(reservation: &Reservation) -> Option<Self> {
        let [node] = reservation.nodes.as_slice() else { return None };
        let by_name = match reservation.name.strip_suffix(node.as_str())? {
            WAITING_PREFIX => Self::Waiting(NO_DETAILS.into()),
            FAILED_PREFIX => Self::Failed(NO_DETAILS.into()),
            PAUSED_PREFIX => Self::Paused,
            _ => return None,
        };
        Some(reservation.comment.as_deref().and_then(Self::parse).unwrap_or(by_name))
    }

    pub(crate) fn reservation(&self, node: &NodeName, now: Timestamp) -> Reservation {
        let prefix = match self {
            Self::Waiting(_) => WAITING_PREFIX,
            Self::Paused => PAUSED_PREFIX,
            Self::Failed(_) => FAILED_PREFIX,
        };
        let (name, nodes) = (format!("{prefix}{node}"), vec![node.clone()]);
        let bare = Reservation::new(name, nodes, now + TEN_YEARS, None);
        Reservation { overlaps: true, comment: Some(self.to_string()), ..bare }
    }

    /// What is wrong, and the fix.
    pub fn cause(&self) -> &str {
        match self {
            Self::Waiting(cause) | Self::Failed(cause) => cause,
            Self::Paused => PAUSED,
        }
    }
}

/// One line that reads back from `scontrol` as it was written.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = printable(self.cause()).replace('=', " ").replace('"', "'");
        let words: Vec<_> = plain.split_whitespace().collect();
        let line: String = words.join(" ").chars().take(MAX_CHARS).collect();
        let prefix = if matches!(self, Self::Failed(_)) { FAILED } else { WAITING };
        write!(f, "{prefix}{}", line.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_reads_back_from_each_place_that_it_can_stand_in() {
        let mut record = NodeRecord::new("n1".parse().unwrap());
        for notice in [Notice::Waiting("a b".into()), Notice::Paused, Notice::Failed("c".into())] {
            let mut reservation = notice.reservation(&record.name, Timestamp::from_epoch(0));
            record.comment = Some("flurm: ask Ops first".into());
            record.extra = None;
            assert_eq!(Notice::of(&record, []), None);
            assert_eq!(Notice::of(&record, [&reservation]).as_ref(), Some(&notice));

            reservation.comment = None;
            let bare = Notice::of(&record, [&reservation]).unwrap();
            assert_eq!(std::mem::discriminant(&bare), std::mem::discriminant(&notice));

            record.extra = Some(notice.to_string());
            assert_eq!(Notice::of(&record, []), Some(notice));
        }
    }
}
