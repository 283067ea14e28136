//! Whether what slurmctld has acknowledged is on disk.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What the guard knows of the answers to submissions and cancellations.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(tag = "state")]
pub enum Durability {
    /// They leave only once they are on disk.
    Proven,
    /// The site has turned that off.
    TurnedOff,
    /// They leave at once, because the guard cannot serve this slurmctld.
    Unavailable {
        /// The cause, and the cure if there is one.
        why: String,
    },
    /// They do not leave, because the last save has failed.
    Failing {
        /// What failed.
        why: String,
    },
    /// slurmctld has not saved yet. A state that only a newer guard knows is read as this too.
    #[serde(other)]
    Proving,
}

impl Durability {
    /// Whether jobs are both acknowledged and safe. `None` while that is not known.
    pub fn holds(&self) -> Option<bool> {
        (*self != Self::Proving).then_some(*self == Self::Proven)
    }

    /// One word, for a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Proven => "Proven",
            Self::TurnedOff => "TurnedOff",
            Self::Unavailable { .. } => "Unavailable",
            Self::Failing { .. } => "Failing",
            Self::Proving => "Proving",
        }
    }
}

impl fmt::Display for Durability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proven => write!(f, "jobs are on disk before they are acknowledged"),
            Self::TurnedOff => write!(f, "a crash can lose acknowledged jobs: durability is off"),
            Self::Unavailable { why } => write!(f, "a crash can lose acknowledged jobs: {why}"),
            Self::Failing { why } => write!(f, "no job is being acknowledged: {why}"),
            Self::Proving => write!(f, "the guard waits for slurmctld's first saves"),
        }
    }
}
