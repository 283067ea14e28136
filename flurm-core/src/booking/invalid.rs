//! Requests that make no sense, whatever the clusters hold.

use crate::config::ConfigError;
use crate::{LocalTime, Span, printable};

/// Slurm makes no shorter reservation.
pub(super) const SHORTEST_LOAN: Span = Span::from_secs(60);
/// The longest name that a booking can be given.
pub const MAX_NAME_CHARS: usize = 80;
/// The longest note.
pub const MAX_NOTE_CHARS: usize = 300;

/// What is wrong with a request itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum InvalidRequest {
    /// The config has no such feature.
    #[error(transparent)]
    UnknownFeature(ConfigError),
    #[error("no node is asked for: give -n a count, or -w a hostlist")]
    NoNodes,
    #[error("{0} has passed: give a time to come")]
    InThePast(LocalTime),
    #[error("the end, {end}, is not after the start, {start}")]
    EndNotAfterStart { start: LocalTime, end: LocalTime },
    #[error("a loan lasts at least {SHORTEST_LOAN}")]
    ShorterThanAMinute,
    #[error(
        "a loan must be shorter than 365 days: to move nodes for good, use --permanent, or keep"
    )]
    AYearOrLonger,
    #[error("'{}' is not a name: write one line of up to {MAX_NAME_CHARS} characters, with single spaces", printable(.0))]
    NotAName(String),
    #[error("names such as '{}' are those of loans that a queue has drawn: choose another", printable(.0))]
    ReservedName(String),
    #[error("the note has more than {MAX_NOTE_CHARS} characters: shorten it")]
    NoteTooLong,
    #[error("a booking in a schedule needs a name and an end")]
    NotForASchedule,
    #[error("the name '{}' is there twice: give each booking its own", printable(.0))]
    NameRepeated(String),
    #[error("'{}' is not a constraint: write a, 'a&b' for both, or 'a|b' for either", printable(.0))]
    NotAConstraint(String),
    #[error("'{}' is not a generic resource: write gpu, gpu:2 or gpu:a100:2", printable(.0))]
    NotAGres(String),
}
