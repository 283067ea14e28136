//! How a booking or a change to loans fails.

use std::fmt;

use super::invalid::InvalidRequest;
use super::obstacle::Denial;
use super::refusal::Refusal;
use crate::ClusterId;
use crate::ports::PortError;
use crate::slurm::Change;

/// The result of planning or changing loans.
pub type BookingResult<T> = Result<T, BookingError>;

/// Why nothing was booked or changed, or not all of it. Its text has the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BookingError {
    /// The request makes no sense, whatever the clusters hold.
    #[error(transparent)]
    Invalid(#[from] InvalidRequest),
    /// The fleet or the policy does not allow it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A controller failed, and every change was undone.
    #[error(transparent)]
    Port(#[from] PortError),
    /// It failed half way, and some changes stand or may yet be made.
    #[error("{cause}{left}")]
    Unfinished {
        /// Why it failed.
        cause: Box<BookingError>,
        /// What it has left behind.
        left: Leftover,
    },
}

impl BookingError {
    pub(super) fn leaving(self, left: Leftover) -> Self {
        Self::Unfinished { cause: Box::new(self), left }
    }

    /// Whether Slurm or the fleet said no. To a plan that was sound, that means a rival came between.
    pub(super) fn is_refusal(&self) -> bool {
        match self {
            Self::Refused(_) | Self::Port(PortError::Refused(_)) => true,
            Self::Unfinished { cause, .. } => cause.is_refusal(),
            _ => false,
        }
    }
}

impl From<Denial> for BookingError {
    fn from(denial: Denial) -> Self {
        Refusal::Denied(denial).into()
    }
}

pub(super) fn refuse<T>(refusal: Refusal) -> BookingResult<T> {
    Err(refusal.into())
}

/// What a change that failed half way has left in Slurm.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leftover {
    /// Writes that cannot be taken back. The same call again finishes the change.
    PartlyDone,
    /// These writes would take back the rest, and could not be made.
    NotUndone(Vec<(ClusterId, Change)>),
    /// Writes that another command has made too, and that may be its own.
    SharedWithRival,
    /// This write got no answer, and the controller may still carry it out.
    MayYetApply(ClusterId, Box<Change>),
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PartlyDone => {
                f.write_str("\n  some changes were made: run the command again to finish")
            }
            Self::NotUndone(writes) => writes
                .iter()
                .try_for_each(|(cluster, undo)| write!(f, "\n  still to do in {cluster}: {undo}")),
            Self::SharedWithRival => f.write_str(
                "\n  another command was changing the same loans: check with flurm-reserve list",
            ),
            Self::MayYetApply(cluster, change) => {
                write!(f, "\n  {cluster} may yet {change}: check with flurm-reserve list")
            }
        }
    }
}
