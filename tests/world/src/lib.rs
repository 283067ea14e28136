//! A simulated site in which the real node agent runs: three controllers, one node, a full job
//! queue, and the people who book and drain. It implements every port, and has no randomness.
//!
//! ```
//! use flurm_world::{Event, Release, Story};
//!
//! // Cuts the power at the 200th point, where a point is the instant before or after a port call.
//! let outcome = Story::LOAN.begin(Release::V22_05).run(&[(200, Event::PowerLoss(2))]);
//! assert!(outcome.is_ok());
//! ```
//!
//! The design's five promises are checked after every effect, and a run must end with the node
//! open at home and nothing of Flurm's left in Slurm. [`contract`] holds the simulated Slurm to
//! the real one.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a harness fails its test")]

pub mod contract;
mod controller;
mod desk;
mod event;
mod explore;
mod happen;
mod ledger;
mod machine;
mod ports;
mod promises;
mod run;
mod section;
mod story;
mod tables;
mod world;

pub use event::{Event, Landing};
pub use explore::{Crash, Tally};
pub use run::{Check, Failure};
pub use section::Section;
pub use story::Story;
pub use tables::Release;
pub use world::World;
