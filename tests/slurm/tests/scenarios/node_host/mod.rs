//! The node's own machine, as sites manage it.

mod clock;
mod firewalld;
mod names;
mod reboots;
mod upkeep;

use std::panic::{AssertUnwindSafe, catch_unwind};

use slurm_lab::{Host, Lab};

const TOML: &str = "/opt/flurm/etc/flurm.toml";

type Part = (&'static str, fn(&Lab));

/// Runs stories that share a lab, each whatever came of the others, and names all that failed.
#[track_caller]
fn run_parts(lab: &Lab, parts: &[Part]) {
    let fails = |(_, part): &&Part| catch_unwind(AssertUnwindSafe(|| part(lab))).is_err();
    let failed: Vec<_> = parts.iter().filter(fails).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "these failed: {failed:?}");
}

/// Waits for something that no check is there to bring about.
#[track_caller]
fn comes_true(host: &Host, condition: &str) {
    host.ok(&format!("for i in $(seq 300); do {condition} && exit; sleep 0.1; done; exit 1"));
}
