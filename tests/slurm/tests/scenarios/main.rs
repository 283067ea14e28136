//! End-to-end scenarios, each in a lab of its own. They need root, so `cargo test` ignores them:
//! run them with `tests/slurm/run`.

#![allow(clippy::unwrap_used, reason = "the steps that scenarios share are test code too")]

mod amend;
mod any_node;
mod bad_input;
mod booking;
mod closing;
mod contract;
mod doctor;
mod examples;
mod facility;
mod failures;
mod harness;
mod install;
mod loans;
mod login_host;
mod manual;
mod moves;
mod node_host;
mod outages;
mod packages;
mod parsing;
mod power;
mod profiles;
mod releases;
mod since_23_11;
mod site;
mod soak;
mod stepping;
mod steps;
mod triggers;
mod virtual_machine;
mod wake;
mod week;
