//! What the login host checks and shows on an untidy site.

mod before_booking;
mod during_loans;
mod reservations;

use std::panic::{AssertUnwindSafe, catch_unwind};

use slurm_lab::{Lab, Output};

const SLURM_CONF: &str = "/etc/slurm/slurm.conf";
const TOML: &str = "/opt/flurm/etc/flurm.toml";

/// A story that shares its lab with others.
type Case = (&'static str, fn(&Lab));

/// Runs every case, each after `reset`, and names all that fail.
#[track_caller]
fn run_all(lab: &Lab, reset: fn(&Lab), cases: &[Case]) {
    let fails = |(_, case): &&Case| {
        reset(lab);
        catch_unwind(AssertUnwindSafe(|| case(lab))).is_err()
    };
    let failed: Vec<_> = cases.iter().filter(fails).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "these failed: {failed:#?}");
}

/// Restarts the borrower with its first slurm.conf, edited by this sed script.
fn restart_online(lab: &Lab, script: &str) {
    let online = lab.online();
    online.stop_controller();
    online.controller().ok(&format!(
        "cp -n {SLURM_CONF} /root/slurm.conf; sed '{script}' /root/slurm.conf >{SLURM_CONF}"
    ));
    online.start_controller();
}

fn delete_reservations(lab: &Lab) {
    for cluster in lab.clusters() {
        cluster.reservations().iter().for_each(|it| cluster.delete_reservation(&it.name));
    }
}

/// Asserts that a line of the standard output has all of these words.
#[track_caller]
fn assert_line(output: &Output, words: &[&str]) {
    let has_all = |line: &str| words.iter().all(|word| line.contains(word));
    assert!(output.stdout.lines().any(has_all), "no line with {words:?}: {output}");
}
