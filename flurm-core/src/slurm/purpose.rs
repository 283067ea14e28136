//! The reservations that a node makes for its own work. Their names are a stored format.

use super::node::NodeRecord;
use super::note::{Notice, plain_line};
use super::reservation::Reservation;
use crate::{Feature, NodeName, Span, Timestamp, printable};

const SLOT: &str = "flurm-slot-";
const HOLD: &str = "flurm-opening-";
const SHUT_OUT: &str = "flurm-closing-";
const WAITING: &str = "flurm-waiting-";
const FAILED: &str = "flurm-failed-";
const PAUSED: &str = "flurm-paused-";
const DRAINED: &str = "flurm-drained-";
const AWAKE: &str = "flurm-awake-";
const UNCLEAN: &str = "flurm-unclean-";
const TEN_YEARS: Span = Span::from_secs(3650 * 86_400);
/// Slurm 22.05 keeps only a reservation's name.
const NO_DETAILS: &str = "see flurm-status on the node";

/// What a node has made a reservation for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It takes this one of the cluster's `max_rebooting` slots.
    Slot(u32),
    /// It keeps jobs off the node while that is being opened.
    Hold,
    /// It keeps the jobs of other reservations off a node that is due to leave.
    ShutOut,
    /// It carries a notice, where the site uses both Comment and Extra.
    Notice(Notice),
    /// It keeps a fact over the reboot of a diskless node.
    Memo(Memo),
}

/// What a node must remember, and nothing else in Slurm shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Memo {
    /// The site has drained it in this cluster. The reason is in the name too, for Slurm 22.05.
    Drained(String),
    /// Flurm has exempted it from this cluster's power saving.
    Awake,
    /// It left this place before the `before_leave` commands had passed.
    Unclean(Feature),
}

impl Purpose {
    pub(crate) fn of(reservation: &Reservation) -> Option<Self> {
        if let Some(index) = reservation.name.strip_prefix(SLOT) {
            return index.parse().ok().map(Self::Slot);
        }
        let [node] = reservation.nodes.as_slice() else { return None };
        let by_name = match reservation.name.strip_suffix(node.as_str())? {
            HOLD => return Some(Self::Hold),
            SHUT_OUT => return Some(Self::ShutOut),
            AWAKE => return Some(Self::Memo(Memo::Awake)),
            WAITING => Notice::Waiting(NO_DETAILS.into()),
            FAILED => Notice::Failed(NO_DETAILS.into()),
            PAUSED => Notice::Paused,
            other => {
                let subject = |prefix| other.strip_prefix(prefix)?.strip_suffix('-');
                return Some(Self::Memo(match subject(DRAINED) {
                    Some(reason) => {
                        Memo::Drained(reservation.comment.clone().unwrap_or(reason.into()))
                    }
                    None => Memo::Unclean(subject(UNCLEAN)?.parse().ok()?),
                }));
            }
        };
        Some(Self::Notice(Notice::in_field(reservation.comment.as_deref()).unwrap_or(by_name)))
    }

    /// It has no end. A notice or a memo begins too late ever to hold up a job.
    pub(crate) fn reservation(&self, node: &NodeName, now: Timestamp) -> Reservation {
        let name = match self {
            Self::Slot(index) => format!("{SLOT}{index}"),
            Self::Hold => format!("{HOLD}{node}"),
            Self::ShutOut => format!("{SHUT_OUT}{node}"),
            Self::Memo(Memo::Drained(reason)) => format!("{DRAINED}{}-{node}", plain_line(reason)),
            Self::Memo(Memo::Awake) => format!("{AWAKE}{node}"),
            Self::Memo(Memo::Unclean(feature)) => format!("{UNCLEAN}{feature}-{node}"),
            Self::Notice(Notice::Waiting(_)) => format!("{WAITING}{node}"),
            Self::Notice(Notice::Paused) => format!("{PAUSED}{node}"),
            Self::Notice(Notice::Failed(_)) => format!("{FAILED}{node}"),
        };
        let (start, comment) = match self {
            Self::Notice(notice) => (now + TEN_YEARS, Some(notice.to_string())),
            Self::Memo(Memo::Drained(reason)) => (now + TEN_YEARS, Some(printable(reason))),
            Self::Memo(_) => (now + TEN_YEARS, None),
            Self::Slot(_) | Self::Hold | Self::ShutOut => (now, None),
        };
        let bare = Reservation::new(name, vec![node.clone()], start, None);
        Reservation { overlaps: true, is_maintenance: *self == Self::ShutOut, comment, ..bare }
    }
}

impl Reservation {
    /// Whether a node made it for its own work, such as a hold or a notice. Triggers are not.
    pub fn is_made_by_agent(&self) -> bool {
        Purpose::of(self).is_some()
    }

    pub(crate) fn is_slot(&self) -> bool {
        matches!(Purpose::of(self), Some(Purpose::Slot(_)))
    }

    pub(crate) fn is_hold(&self) -> bool {
        Purpose::of(self) == Some(Purpose::Hold)
    }

    /// The memo that it keeps, and when that was written.
    pub(crate) fn memo(&self) -> Option<(Memo, Timestamp)> {
        match Purpose::of(self)? {
            Purpose::Memo(memo) => Some((memo, self.start - TEN_YEARS)),
            _ => None,
        }
    }

    pub(crate) fn notice(&self) -> Option<Notice> {
        match Purpose::of(self)? {
            Purpose::Notice(notice) => Some(notice),
            _ => None,
        }
    }
}

impl Notice {
    /// The notice of a node, given any of its cluster's reservations that may carry one.
    pub fn of<'a>(
        record: &NodeRecord,
        reservations: impl IntoIterator<Item = &'a Reservation>,
    ) -> Option<Self> {
        let mut fields = [&record.comment, &record.extra].into_iter();
        let mut own = reservations.into_iter().filter(|it| it.nodes.contains(&record.name));
        let in_field = fields.find_map(|field| Self::in_field(field.as_deref()));
        in_field.or_else(|| own.find_map(Reservation::notice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memos_keep_their_names() {
        let (node, now): (NodeName, _) = ("n-1".parse().unwrap(), Timestamp::from_epoch(7));
        for (memo, name) in [
            (Memo::Drained("bad DIMM=2".into()), "flurm-drained-bad DIMM 2-n-1"),
            (Memo::Awake, "flurm-awake-n-1"),
            (Memo::Unclean("beam-2".parse().unwrap()), "flurm-unclean-beam-2-n-1"),
        ] {
            let reservation = Purpose::Memo(memo.clone()).reservation(&node, now);
            assert_eq!((reservation.name.as_str(), reservation.memo()), (name, Some((memo, now))));
        }
    }

    #[test]
    fn a_notice_reads_back_from_each_place_that_it_can_stand_in() {
        let mut record = NodeRecord::new("n1".parse().unwrap());
        for notice in [Notice::Waiting("a b".into()), Notice::Paused, Notice::Failed("c".into())] {
            let purpose = Purpose::Notice(notice.clone());
            let mut reservation = purpose.reservation(&record.name, Timestamp::from_epoch(0));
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
