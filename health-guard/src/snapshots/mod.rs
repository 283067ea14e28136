//! Copies of the state, taken while slurmctld runs, and the way back to one.

mod archive;
mod restore;
mod schedule;
mod store;

pub use schedule::Schedule;
pub use store::{Snapshot, Snapshots};
