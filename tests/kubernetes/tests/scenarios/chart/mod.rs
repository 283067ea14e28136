//! The Helm chart, the `SlurmController` and the guard, from the image that `deploy/` builds.

#![expect(clippy::unwrap_used, clippy::expect_used, reason = "shared steps fail as scenarios do")]

mod config;
mod failover;
mod faults;
mod fencing;
mod install;
mod jobs;
mod lifecycle;
mod platforms;
mod rights;
mod snapshots;
mod soak;
mod upgrade;
mod writers;
