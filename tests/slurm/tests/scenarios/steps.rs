//! Steps that many stories have.

use slurm_lab::{Cluster, Host, Lab, Output};

/// Nothing but the scenario starts a check.
pub const CHECKS_BY_HAND: &str = "[agent]\ninterval = \"12h\"\nwake_port = 0\n";
/// Only a datagram or a known start or end starts a check.
pub const SLOW_TIMER: &str = "[agent]\ninterval = \"12h\"\n";
/// The timer alone moves a node within a scenario's patience.
pub const FAST_TIMER: &str = "[agent]\ninterval = \"2s\"\n";

/// The terms of a trigger that is made by hand and due at once.
pub const TWO_HOURS: &str = "starttime=now duration=120 flags=ignore_jobs";

/// Lends a node to `xyz` for two hours.
#[track_caller]
pub fn lend(lab: &Lab, node: &str) {
    lab.login().ok(&format!("flurm-reserve -p xyz -w {node} -d 2h --wait"));
    assert!(lab.online().node(node).is_open(), "--wait returned before {node} was open");
}

/// Ends a loan early, and waits until nothing of it is left in any cluster.
#[track_caller]
pub fn take_back(lab: &Lab, node: &str) {
    lab.login().ok(&format!("flurm-reserve return -w {node} --wait"));
    assert!(lab.offline().node(node).is_open(), "--wait returned before {node} was open");
    lab.online().wait_gone(node);
    wait_no_triggers(lab, node);
}

/// Waits until no cluster has a reservation of Flurm's for the node.
#[track_caller]
pub fn wait_no_triggers(lab: &Lab, node: &str) {
    slurm_lab::wait_until(&format!("the triggers of {node} to go"), || {
        let mut all = lab.clusters().into_iter().flat_map(|cluster| cluster.reservations());
        !all.any(|reservation| reservation.name.starts_with("flurm_") && reservation.nodes == node)
    });
}

/// Shows by a job that the node serves this partition, and that it believes so itself.
#[track_caller]
pub fn runs_a_job(cluster: &Cluster, partition: &str, node: &str) {
    let script = "echo $(hostname) $(grep ^SlurmctldHost= $SLURM_CONF)";
    let job = cluster.submit(&format!("-p {partition} -w {node}"), script);
    assert_eq!(job.completes(), format!("{node} SlurmctldHost={}", cluster.controller().name()));
}

/// Has the node look for work, and shows that it finds none in this cluster.
#[track_caller]
pub fn stays_put(node: &Host, section: &str) {
    let boot = node.boot_id();
    node.check();
    assert_eq!(node.status()[..2], [&format!("Current cluster {section}"), "No pending moves"]);
    assert_eq!(node.boot_id(), boot);
}

/// The names of the reservations that flurm-reserve says it made.
pub fn created(stdout: &str) -> Vec<&str> {
    stdout
        .lines()
        .filter_map(|line| line.strip_prefix("Reservation ")?.strip_suffix(" created"))
        .collect()
}

/// Asserts an exit code, and an error message that has each of these words in any case.
#[track_caller]
pub fn assert_refused(output: &Output, code: i32, words: &[&str]) {
    assert_eq!(output.code, Some(code), "{output}");
    assert!(output.stderr.lines().any(|line| line.starts_with("error: ")), "{output}");
    for word in words {
        assert!(
            output.stderr.to_lowercase().contains(&word.to_lowercase()),
            "no '{word}': {output}"
        );
    }
}

/// A time as the host's clock shows it in ISO 8601.
#[track_caller]
pub fn local_time(host: &Host, epoch: u64) -> String {
    host.ok(&format!("date -d @{epoch} +%FT%T"))
}
