//! Drives the Slurm lab (`lab.sh`) from a test: real slurmctld, slurmd, munge, systemd and reboots.
//!
//! ```no_run
//! use slurm_lab::Lab;
//!
//! let lab = Lab::builder().start();
//! lab.login().ok("flurm-reserve -p xyz -w n1 -d 1h");
//! lab.online().wait_open("n1");
//! assert_eq!(lab.online().submit("-p xyz", "hostname").completes(), "n1");
//! ```
//!
//! Whatever goes wrong panics, and a lab that is dropped by a panic prints its logs.

#![allow(clippy::panic, clippy::expect_used, reason = "a panic is how a harness fails its test")]

mod builder;
mod cluster;
mod host;
mod job;
mod lab;
mod records;
mod script;
mod site;
mod site_setup;
mod wait;

pub use builder::LabBuilder;
pub use cluster::{Cluster, Section};
pub use host::Host;
pub use job::Job;
pub use lab::Lab;
pub use records::{NodeRecord, Reservation};
pub use script::Output;
pub use site_setup::{SITE_COMMENT, SITE_EXTRA};
pub use wait::{now, wait_for, wait_until};
