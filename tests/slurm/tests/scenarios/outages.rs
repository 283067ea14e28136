//! Power and controllers that fail in the middle of a move.

use slurm_lab::{Lab, LabBuilder, Section};

use crate::stepping;
use crate::steps::{FAST_TIMER, assert_refused, lend, runs_a_job, wait_no_triggers};

#[test]
#[ignore = "needs the lab"]
fn a_power_loss_at_each_step_only_delays_a_loan_and_its_end() {
    lose_power_at_each_step(stepping::builder());
}

#[test]
#[ignore = "needs the lab"]
fn a_static_node_outlasts_a_power_loss_at_each_step() {
    lose_power_at_each_step(stepping::builder().static_node("n1"));
}

#[test]
#[ignore = "needs the lab"]
fn a_diskless_node_outlasts_a_power_loss_at_each_step() {
    lose_power_at_each_step(stepping::builder().diskless_node("n1"));
}

fn lose_power_at_each_step(builder: LabBuilder) {
    let lab = builder.start();
    let n1 = lab.host("n1");
    stepping::round_trip(&lab, |go_on| {
        n1.power_off();
        go_on();
        n1.switch_on();
    });
}

#[test]
#[ignore = "needs the lab"]
fn both_controllers_may_be_killed_and_slurmd_restarted_at_each_step() {
    let lab = stepping::builder().nodes(2).start();
    let bystander = lab.offline().occupy("-w n2");
    stepping::round_trip(&lab, |go_on| {
        for cluster in lab.clusters() {
            cluster.kill_controller();
            cluster.start_controller();
        }
        // As Puppet would.
        lab.host("n1").run("systemctl restart slurmd");
        go_on();
    });
    bystander.release().completes();
}

#[test]
#[ignore = "needs the lab"]
fn a_node_waits_for_a_borrower_that_is_down_unless_it_is_forced() {
    // With this flag every job leaves a process behind that only the controller ends.
    let lab =
        Lab::builder().flurm_toml(FAST_TIMER).slurm_conf(Section::Online, "PrologFlags=Contain");
    let lab = lab.start();
    let (n1, online) = (lab.host("n1"), lab.online());
    lend(&lab, "n1");
    assert_refused(&n1.fails("flurm-agent force-return"), 1, &["flurm-reserve return"]);
    let (job, boot) = (online.occupy("-p xyz"), n1.boot_id());
    lab.login().ok("flurm-reserve return -w n1");
    n1.wait_ok("flurm-status | grep '^Waiting: jobs'");

    online.stop_controller();
    n1.wait_ok("journalctl -t flurm-agent | grep 'waiting: .*force-return'");
    n1.ok("flurm-agent force-return");
    n1.wait_ok("grep 'jobs are still running' /run/flurm/findings.json");
    assert_eq!(n1.boot_id(), boot);

    job.release();
    lab.offline().wait_open("n1");
    runs_a_job(&lab.offline(), "main", "n1");

    // The borrower never heard that the job ended, and lets go of the node once it is told.
    online.start_controller();
    online.wait_node("n1", "closed", |node| !node.is_open());
    online.scontrol("update nodename=n1 state=down reason=gone");
    online.wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_that_has_rebooted_waits_until_its_source_confirms_the_parking() {
    let lab = Lab::builder().firmware_seconds(8).start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");
    offline.wait_node("n1", "parked", |record| record.is_parked());
    slurm_lab::wait_until("n1 to go down", || !n1.run("true").succeeded());
    // What a crash leaves when it has lost the parking.
    offline.scontrol("update nodename=n1 state=resume");
    offline.stop_controller();

    n1.wait_ok("grep 'confirms that it has left' /run/flurm/findings.json");
    n1.fails("systemctl is-active slurmd");
    offline.start_controller();
    online.wait_open("n1");
    assert!(offline.node("n1").is_parked());
}
