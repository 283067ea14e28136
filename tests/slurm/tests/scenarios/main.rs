//! End-to-end scenarios, each in a lab of its own. They need root, so `cargo test` ignores them:
//! run them with `tests/slurm/run`.

#![allow(clippy::unwrap_used, reason = "the steps that scenarios share are test code too")]

mod amend;
mod bad_input;
mod booking;
mod contract;
mod doctor;
mod examples;
mod failures;
mod harness;
mod install;
mod loans;
mod manual;
mod moves;
mod outages;
mod packages;
mod parsing;
mod profiles;
mod since_23_11;
mod soak;
mod stepping;
mod steps;
mod triggers;
mod wake;
mod week;
