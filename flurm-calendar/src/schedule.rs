//! A file of bookings, of either format.

use std::fmt;

use flurm_core::booking::Request;
use flurm_core::{Span, printable};

/// The largest file that is read.
pub const MAX_BYTES: usize = 8 << 20;
/// The most bookings in one file. Each occurrence of a recurring event counts.
pub const MAX_ROWS: usize = 10_000;
/// What ended longer ago has no booking that could still be running.
pub(crate) const LOOK_BACK: Span = Span::from_secs(31 * 86_400);

/// How to read what a file leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The cluster or feature that a count of nodes takes from, unless its row names one.
    pub from: Option<String>,
    /// Whether each start is when the nodes must take jobs, and not when they begin to move.
    pub ready: bool,
    /// How to read a date such as 03/04/2027.
    pub dates: Option<DateOrder>,
}

/// The order of the numbers in a date such as 03/04/27.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// That is the 3rd of April 2027.
    DayFirst,
    /// That is the 4th of March 2027.
    MonthFirst,
    /// That is the 27th of April 2003.
    YearFirst,
}

/// What a file asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// One for each row that could be read.
    pub requests: Vec<Request>,
    /// Where each of those is in the file.
    pub positions: Vec<Position>,
    /// The rows that could not be read.
    pub faults: Vec<RowFault>,
    /// What was concluded from the file, for the person to check.
    pub remarks: Vec<String>,
}

/// Where a row is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Position {
    /// The line on which it begins, from 1.
    pub line: usize,
    /// Its name, as it is written.
    pub name: String,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match printable(&self.name).as_str() {
            "" => write!(f, "line {}", self.line),
            name => write!(f, "line {} ({name})", self.line),
        }
    }
}

/// A row that cannot be read, or cannot be booked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: {problem}")]
#[non_exhaustive]
pub struct RowFault {
    /// Where it is.
    pub position: Position,
    /// The cause, and the fix.
    pub problem: String,
}

impl RowFault {
    /// A fault of the row at `position`.
    pub fn new(position: Position, problem: impl fmt::Display) -> Self {
        Self { position, problem: problem.to_string() }
    }
}

/// Why a file cannot be read at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum FileError {
    #[error("it is larger than {} MiB: is it the right file?", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_ROWS} bookings: leave out the past, or split it by feature")]
    TooManyRows,
    #[error("it is not text: save a spreadsheet as CSV UTF-8, and a calendar as .ics")]
    NotText,
    #[error("no row has the headings name, feature, nodes, start and end: {lacking} is missing")]
    NoHeadings { lacking: &'static str },
    #[error("line {line} has the heading '{heading}' twice: rename one")]
    HeadingRepeated { line: usize, heading: &'static str },
    #[error("line {line} is not iCalendar, or the file is cut off there: export it again")]
    NotACalendar { line: usize },
}
