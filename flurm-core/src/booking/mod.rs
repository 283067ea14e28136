//! Booking nodes, and changing their loans.
//!
//! A [`Desk`] reads the [`Fleet`](crate::fleet::Fleet), has a pure function make a [`Plan`], and
//! carries it out. Slurm has no transactions, so a plan that fails half way is undone.
//! A [`Draft`] plans many requests on one reading.

mod amend;
mod availability;
mod candidate;
mod clash;
mod demand;
mod desk;
mod destination;
mod difference;
mod draft;
mod error;
mod hardware;
mod healing;
mod invalid;
mod matching;
mod naming;
mod obstacle;
mod peak;
mod pick;
mod plan;
mod planner;
mod policy;
mod precedence;
mod refusal;
mod release;
mod replace;
mod request;
mod requester;
mod revision;
mod select;
mod stand_ins;
mod summary;
#[cfg(test)]
pub(crate) mod tests;
mod transaction;
mod wake;
mod warning;

pub use amend::Amendment;
pub use availability::Availability;
pub(crate) use demand::Spurned;
pub use desk::{Desk, Retry};
pub use draft::Draft;
pub use error::{BookingError, BookingResult, Leftover};
pub use hardware::{Constraint, GresWish};
pub(crate) use healing::Healing;
pub use invalid::{InvalidRequest, MAX_NAME_CHARS, MAX_NOTE_CHARS};
pub use matching::Prune;
pub use obstacle::{Busy, Clash, Denial, Immovable, Obstacle};
pub use plan::{BookingChange, Outcome, Plan};
pub use refusal::{BookingOutline, Refusal, Shortfall};
pub(crate) use replace::Vacancy;
pub use request::{End, Request, Start, Wanted};
pub use requester::Requester;
pub use revision::Revision;
pub use select::Selection;
pub use warning::{LateEffect, PlanWarning};
