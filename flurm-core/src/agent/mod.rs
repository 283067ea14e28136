//! What a node does about its triggers.
//!
//! [`Agent::check`] observes, asks the pure planner for one step, does it, and repeats until there
//! is nothing to do but wait. Any step may be repeated, so the process may die at any point.
//!
//! ```text
//!            drained, no jobs             rebooted or isolated
//!   Resting ------------------> Leaving ----------------------> Arriving
//!      ^  \                        ^        deadline missed        | ^ |
//!      |   \                       `-------------(once)------------' | |
//!      |    `------------ booted, or the record was lost ------------' |
//!      `------------------------ verified and open --------------------'
//! ```

mod boot;
mod driver;
mod journey;
mod observation;
mod phase;
mod plan;
mod ports;
mod state;
mod step;
mod wait;

pub use driver::{Agent, Report};
pub use journey::Stay;
pub use ports::Ports;
pub use state::{PendingMove, State, StateError};
pub use wait::Reason;
