//! The real guard, with shell scripts in the place of slurmctld. Needs no root.
#![allow(clippy::unwrap_used, clippy::panic)]

mod fixtures;
mod lease;
mod site;
mod snapshots;
mod state;
mod supervision;
