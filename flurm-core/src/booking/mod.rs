//! Booking nodes, and changing their loans.
//!
//! A [`Desk`] reads the [`Fleet`](crate::fleet::Fleet), has a pure function make a [`Plan`], and
//! carries it out. Slurm has no transactions, so a plan that fails half way is undone.
//! A [`Draft`] plans many requests on one reading.

mod amend;
mod candidate;
mod clash;
mod desk;
mod destination;
mod draft;
mod error;
mod hardware;
mod invalid;
mod naming;
mod obstacle;
mod peak;
mod pick;
mod plan;
mod planner;
mod policy;
mod refusal;
mod replace;
mod request;
mod requester;
mod select;
#[cfg(test)]
mod tests;
mod transaction;
mod wake;
mod warning;

pub use amend::Amendment;
pub use desk::Desk;
pub use draft::Draft;
pub use error::{BookingError, BookingResult, Leftover};
pub use hardware::{Constraint, GresWish};
pub use invalid::InvalidRequest;
pub use obstacle::{Busy, Clash, Denial, Immovable, Obstacle};
pub use plan::{Outcome, Plan};
pub use refusal::{BookingOutline, Refusal, Shortfall};
pub use request::{End, Request, Start, Wanted};
pub use requester::Requester;
pub use select::Selection;
pub use warning::{LateEffect, PlanWarning};
