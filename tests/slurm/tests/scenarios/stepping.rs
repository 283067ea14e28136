//! Holds the agent of n1 at each step of a move, so that a scenario can break something there.
//!
//! The agent is the real one. Its config names an scontrol and an sinfo that wait after a call, if the call
//! or the node's state is one that it has not seen before.

use slurm_lab::{Cluster, Lab, LabBuilder, Section, wait_for};

use crate::steps::{runs_a_job, stays_put, wait_no_triggers};

const SCONTROL: &str = r#"#!/bin/sh
"/usr/bin/${0##*/}" "$@"
status=$?
[ -d /shared/steps ] || exit $status
case $1 in -* | show) write= ;; *) write=$* ;; esac
step=$({
    echo "$write"
    sed -E 's/[0-9a-f-]{36}//' /var/lib/flurm/state.json /run/flurm/state.json
    readlink /etc/systemd/system/default.target /run/flurm/default.target
    ls /run/flurm/slurmd.env
} 2>/dev/null | tr -d 0-9 | md5sum | cut -c 1-16)
if mkdir "/shared/steps/$step" 2>/dev/null; then
    touch /shared/held
    while [ -e /shared/held ]; do sleep 0.05; done
fi
exit $status"#;

const TOML: &str = "[agent]\ninterval = '5s'\n\
    [cluster.offline]\nscontrol = '/opt/stepping/scontrol'\n\
    [cluster.online]\nscontrol = '/opt/stepping/scontrol'\n";

/// A loan and its return have more steps than this.
const FEWEST_STEPS: usize = 16;

pub fn builder() -> LabBuilder {
    Lab::builder()
        // Otherwise Slurm keeps a node at home down after a power loss, which is the site's choice.
        .slurm_conf(Section::Offline, "ReturnToService=2")
        .file("n1", "/opt/flurm/etc/flurm.toml", TOML)
        .file("n1", "/opt/stepping/scontrol", SCONTROL)
        .on_disk("n1", "ln -s /usr/bin/squeue /opt/stepping/ && ln -s scontrol /opt/stepping/sinfo")
}

/// Lends n1 and takes it back, with `fault` at each step. `fault` is given what lets the agent go on.
pub fn round_trip(lab: &Lab, fault: impl Fn(&dyn Fn())) {
    let (offline, online) = (lab.offline(), lab.online());
    let lend = "flurm-reserve -p xyz -w n1 -d 2h";
    let mut steps = leg(lab, lend, &fault, || is_open(&online));
    assert!(offline.node("n1").is_parked());
    runs_a_job(&online, "xyz", "n1");

    let is_home = || is_open(&offline) && online.find_node("n1").is_none();
    steps += leg(lab, "flurm-reserve return -w n1", &fault, is_home);
    wait_no_triggers(lab, "n1");
    runs_a_job(&offline, "main", "n1");
    stays_put(&lab.host("n1"), "offline");
    assert!(steps >= FEWEST_STEPS, "the agent was held at only {steps} steps");
    eprintln!("the fault struck at {steps} steps");
}

fn is_open(cluster: &Cluster) -> bool {
    cluster.find_node("n1").is_some_and(|record| record.is_open())
}

fn leg(lab: &Lab, command: &str, fault: &impl Fn(&dyn Fn()), done: impl Fn() -> bool) -> usize {
    let (n1, held) = (lab.host("n1"), lab.shared_directory().join("held"));
    // No check runs until the steps are counted. A pause would have the booking refused.
    let wait = "touch /run/locked; until [ -d /shared/steps ]; do sleep 0.1; done; rm /run/locked";
    n1.ok(&format!("systemd-run flock /run/flurm/agent.lock sh -c '{wait}'"));
    n1.wait_ok("test -e /run/locked");
    lab.login().ok(command);
    // A request that a crash loses at once was never made. A clean stop saves it.
    for cluster in lab.clusters() {
        cluster.stop_controller();
        cluster.start_controller();
    }
    n1.ok("mkdir /shared/steps");
    n1.start_check();

    // Just after a power cut, the state and the record are still those of a node that serves.
    let serves = "systemctl is-active slurmd &&
        grep -qs '\"resting\"' /var/lib/flurm/state.json /run/flurm/state.json";
    let is_at_rest = || n1.run(serves).succeeded();
    let mut steps = 0;
    while wait_for("the next step", || match held.exists() {
        true => Some(true),
        false => (done() && is_at_rest()).then_some(false),
    }) {
        assert!(!(is_open(&lab.offline()) && is_open(&lab.online())), "n1 is open twice");
        fault(&|| std::fs::remove_file(&held).unwrap());
        steps += 1;
    }
    lab.login().ok("rm -r /shared/steps");
    n1.wait_ok("rm -f /shared/held; flock -n /run/flurm/agent.lock true");
    steps
}
