//! Every text that Flurm writes into Slurm, with its one writer and its one reader.
//!
//! These texts are a stored format: each form that a release has written is read for good.

use std::fmt;

use crate::config::Place;
use crate::{ClusterId, Feature, Timestamp, one_line, printable};

const LEAVING: &str = "flurm: leaving for ";
const MOVED: &str = "flurm: moved to ";
const ARRIVING: &str = "flurm: arriving";
const WAITING: &str = "flurm: waiting: ";
const FAILED: &str = "flurm: failed: ";
const PAUSED: &str = "moves are paused: flurm-agent resume lets them go on";
const REQUESTED_BY: &str = "requested by ";
const READY_BY: &str = ", ready by uts";
const ANY_NODE: &str = ", any node";
const NOTE: &str = "; note: ";
const MAX_NOTICE_CHARS: usize = 400;

/// A text of Flurm's in Slurm. [`fmt::Display`] writes it, and [`Note::parse`] reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// The reason of a drain.
    Closure(Closure),
    /// A node's Comment or Extra, or the comment of a reservation that stands in for them.
    Notice(Notice),
    /// The comment of a trigger.
    Origin(Origin),
}

/// How a trigger came about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The user who asked.
    pub user: String,
    /// Whether the booking asked for a number of nodes, so that another would do as well.
    pub any_node: bool,
    /// When the node must take jobs, if that was asked for.
    pub ready_by: Option<Timestamp>,
    /// What the user says about the booking.
    pub note: Option<String>,
}

impl Origin {
    pub(crate) fn new(user: String, any_node: bool) -> Self {
        Self { user, any_node, ready_by: None, note: None }
    }

    fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix(REQUESTED_BY)?;
        let (terms, note) = rest.split_once(NOTE).map_or((rest, None), |it| (it.0, Some(it.1)));
        let rest = terms.strip_suffix(ANY_NODE).unwrap_or(terms);
        let ready = rest.split_once(READY_BY).and_then(|(user, it)| Some((user, it.parse().ok()?)));
        Some(Self {
            user: ready.map_or(rest, |(user, _)| user).to_owned(),
            any_node: rest != terms,
            ready_by: ready.map(|(_, time)| Timestamp::from_epoch(time)),
            note: note.map(printable),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{REQUESTED_BY}{}", printable(&self.user))?;
        self.ready_by.iter().try_for_each(|time| write!(f, "{READY_BY}{}", time.epoch()))?;
        f.write_str(if self.any_node { ANY_NODE } else { "" })?;
        self.note.iter().try_for_each(|note| write!(f, "{NOTE}{}", printable(note)))
    }
}

/// Why Flurm has closed a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Closure {
    /// It is about to go to this place. That may still be undone.
    Leaving(Feature, ClusterId),
    /// It has gone to this place.
    Moved(Feature, ClusterId),
    /// It has come, and is not verified yet.
    Arriving,
}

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

impl Note {
    /// Only the very words that Flurm writes are a note: a person's may begin with `flurm:` too.
    pub fn parse(text: &str) -> Option<Self> {
        let after = |prefix| text.strip_prefix(prefix);
        let place = |prefix| {
            let (feature, cluster) = after(prefix)?.split_once(" in ")?;
            Some((feature.parse().ok()?, cluster.parse().ok()?))
        };
        if text == ARRIVING {
            Some(Self::Closure(Closure::Arriving))
        } else if let Some((feature, cluster)) = place(LEAVING) {
            Some(Self::Closure(Closure::Leaving(feature, cluster)))
        } else if let Some((feature, cluster)) = place(MOVED) {
            Some(Self::Closure(Closure::Moved(feature, cluster)))
        } else if after(WAITING) == Some(PAUSED) {
            Some(Self::Notice(Notice::Paused))
        } else if let Some(cause) = after(WAITING) {
            Some(Self::Notice(Notice::Waiting(printable(cause))))
        } else if let Some(cause) = after(FAILED) {
            Some(Self::Notice(Notice::Failed(printable(cause))))
        } else {
            Origin::parse(text).map(Self::Origin)
        }
    }
}

/// One line that reads back from `scontrol` as it was written.
impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closure(Closure::Leaving(to, cluster)) => write!(f, "{LEAVING}{to} in {cluster}"),
            Self::Closure(Closure::Moved(to, cluster)) => write!(f, "{MOVED}{to} in {cluster}"),
            Self::Closure(Closure::Arriving) => f.write_str(ARRIVING),
            Self::Notice(Notice::Failed(cause)) => write!(f, "{FAILED}{}", plain_line(cause)),
            Self::Notice(notice) => write!(f, "{WAITING}{}", plain_line(notice.cause())),
            Self::Origin(origin) => origin.fmt(f),
        }
    }
}

pub(super) fn plain_line(text: &str) -> String {
    let plain = printable(text).replace('=', " ").replace('"', "'");
    let line: String = one_line(&plain).chars().take(MAX_NOTICE_CHARS).collect();
    line.trim_end().to_owned()
}

impl Closure {
    pub(crate) fn leaving_for(place: Place<'_>) -> Self {
        Self::Leaving(place.feature.clone(), place.cluster.id.clone())
    }

    pub(crate) fn moved_to(place: Place<'_>) -> Self {
        Self::Moved(place.feature.clone(), place.cluster.id.clone())
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Note::Closure(self.clone()).fmt(f)
    }
}

impl Notice {
    /// The notice in a Comment or an Extra, if the text is one.
    pub(crate) fn in_field(field: Option<&str>) -> Option<Self> {
        match Note::parse(field?)? {
            Note::Notice(notice) => Some(notice),
            _ => None,
        }
    }

    /// What is wrong, and the fix.
    pub fn cause(&self) -> &str {
        match self {
            Self::Waiting(cause) | Self::Failed(cause) => cause,
            Self::Paused => PAUSED,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Note::Notice(self.clone()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_form_is_read_and_written_back_as_it_was() {
        let (xyz, online) = (|| "xyz".parse().unwrap(), || "online".parse().unwrap());
        let by_alice = |any_node| Note::Origin(Origin::new("alice".into(), any_node));
        let noted = Note::Origin(Origin {
            ready_by: Some(Timestamp::from_epoch(17)),
            note: Some("a; note: b, any node".into()),
            ..Origin::new("alice".into(), false)
        });
        let paused = "flurm: waiting: moves are paused: flurm-agent resume lets them go on";
        for (text, note) in [
            ("flurm: leaving for xyz in online", Note::Closure(Closure::Leaving(xyz(), online()))),
            ("flurm: moved to xyz in online", Note::Closure(Closure::Moved(xyz(), online()))),
            ("flurm: arriving", Note::Closure(Closure::Arriving)),
            ("flurm: waiting: it is full", Note::Notice(Notice::Waiting("it is full".into()))),
            ("flurm: failed: no mount", Note::Notice(Notice::Failed("no mount".into()))),
            (paused, Note::Notice(Notice::Paused)),
            ("requested by alice", by_alice(false)),
            ("requested by alice, any node", by_alice(true)),
            ("requested by alice, ready by uts17; note: a; note: b, any node", noted),
        ] {
            assert_eq!(note.to_string(), text);
            assert_eq!(Note::parse(text), Some(note));
        }
        assert_eq!(Note::parse("flurm: keep it out"), None);
    }
}
