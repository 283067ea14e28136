//! One pass over the fleet: it heals bookings, follows the queues, and notes what has happened.
//!
//! Slurm holds the bookings. A log of [`Entry`] lines holds their history, and a [`Ledger`] is
//! what follows from that log. A pass compares the ledger with the fleet, and each difference is
//! an [`Event`].

mod event;
mod ledger;
mod news;
mod pass;
#[cfg(test)]
mod tests;
mod usage;

pub use event::{Entry, Event, EventKind, Terms};
pub use ledger::Ledger;
pub use pass::Pass;
pub use usage::{Grouping, Stay, Stays, UsageRow};
