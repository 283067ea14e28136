//! Schedules, and `flurm-reserve balance`.

mod queues;
mod schedule;
mod week;

use slurm_lab::{Host, Lab, wait_until};

/// A job that prints its nodes. Slurm lists them in the order in which they joined the cluster.
const NAME_NODES: &str = "scontrol show hostlistsorted $SLURM_JOB_NODELIST";

/// A row's time, as a Swiss spreadsheet has it.
fn in_sheet(host: &Host, when: &str) -> String {
    host.ok(&format!("date -d '{when}' '+%d.%m.%Y %H:%M'"))
}

/// Each booking as `name hosts`, without the loans that are over.
fn bookings(lab: &Lab) -> Vec<String> {
    let list = lab.login().ok("flurm-reserve list --csv");
    let row = |line: &str| {
        let cells: Vec<_> = line.split('"').map(str::to_owned).collect();
        format!("{} {}", cells[1], cells[cells.len() - 6])
    };
    list.lines().skip(1).map(row).collect()
}

/// Makes passes until one leaves this true.
#[track_caller]
fn balance_until(lab: &Lab, what: &str, mut condition: impl FnMut() -> bool) {
    wait_until(what, || {
        lab.login().ok("flurm-reserve balance");
        condition()
    });
}
