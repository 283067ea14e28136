//! Power saving, and the reboots that Slurm makes for an administrator or a job.

use slurm_lab::{Cluster, Job, Lab};

use crate::steps::{SLOW_TIMER, lend, runs_a_job, take_back, wait_no_triggers};

/// With it, every boot is verified, at home too.
const VERIFY: &str = "[profile.offline]\nverify = [['/bin/true']]\n";
/// A `SuspendTime` that no scenario outlasts.
const ON_REQUEST: u32 = 86_400;

#[track_caller]
fn exempt(cluster: &Cluster) -> String {
    cluster.controller().ok("scontrol show config | sed -n 's/^SuspendExcNodes *= //p'")
}

/// Books the node while it boots for `job`, and has its agent look.
#[track_caller]
fn survives_a_booking(lab: &Lab, job: impl FnOnce() -> Job) {
    lab.hold_boots();
    let job = job();
    job.wait_state("CONFIGURING");
    lab.offline().reserve("flurm_xyz_1", "nodes=n1 starttime=now duration=120 flags=ignore_jobs");
    lab.host("n1").check();
    lab.release_boots();
    job.completes();
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_reboots_its_node_completes_at_home_and_on_loan() {
    let lab = Lab::builder().reboot_program().flurm_toml(VERIFY).start();
    let (offline, online) = (lab.offline(), lab.online());

    survives_a_booking(&lab, || offline.submit("-w n1 --reboot", "true"));

    online.wait_open("n1");
    online.submit("-p xyz --reboot", "true").completes();
    take_back(&lab, "n1");
}

#[test]
#[ignore = "needs the lab"]
fn an_administrators_reboot_of_a_booked_node_does_not_close_it() {
    let lab = Lab::builder().reboot_program().start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    let job = offline.occupy("-w n1");
    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");

    offline.scontrol("reboot ASAP nextstate=resume reason=kernel n1");
    n1.check();
    job.release().completes();
    online.wait_open("n1");
    runs_a_job(&online, "xyz", "n1");

    let boot = n1.boot_id();
    online.scontrol("reboot n1");
    n1.wait_rebooted(&boot);
    runs_a_job(&online, "xyz", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_sleeping_node_wakes_for_a_job_and_leaves_and_returns_on_time() {
    let toml = format!("{SLOW_TIMER}{VERIFY}");
    let lab = Lab::builder().power_saving(ON_REQUEST).flurm_toml(&toml).start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    offline.put_to_sleep("n1");
    runs_a_job(&offline, "main", "n1");

    // A booking for later wakes nothing, and leaves nothing behind when it is called off.
    offline.wait_node("n1", "idle", |it| it.is("IDLE") && !it.is("COMPLETING"));
    offline.put_to_sleep("n1");
    login.ok("flurm-reserve -p xyz -n 1 --start now+1h -d 2h");
    assert_eq!(offline.controller().ok("squeue -h -o '%j %T'"), "flurm-wake PENDING");
    login.ok("flurm-reserve cancel -w n1");
    assert_eq!(offline.controller().ok("squeue -h"), "");
    assert!(!lab.host("n1").is_on());

    offline.scontrol("update partitionname=main state=down");
    let refusal = login.fails("flurm-reserve -p xyz -w n1 -d 2h");
    assert!(refusal.stderr.contains("asleep, and no job can wake it"), "{refusal}");
    offline.scontrol("update partitionname=main state=up");

    login.ok("flurm-reserve -p xyz -n 1 --start now+5s -d 2h --wait");
    runs_a_job(&online, "xyz", "n1");

    online.wait_node("n1", "idle", |it| it.is("IDLE") && !it.is("COMPLETING"));
    online.put_to_sleep("n1");
    take_back(&lab, "n1");
    lab.host("n1").check();
    for cluster in [offline, online] {
        assert_eq!((&*exempt(&cluster), &*cluster.controller().ok("squeue -h")), ("(null)", ""));
    }
}

mod since_23_11 {
    use super::*;
    use crate::steps::TWO_HOURS;

    fn no_loan_begins_where_a_drained_node_may_sleep(lab: &Lab) {
        let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
        online.scontrol("update SuspendExcStates=DOWN");
        let doctor = lab.login().fails("flurm-agent doctor");
        assert!(doctor.stdout.contains("error [power-saving]"), "{doctor}");
        let booking = lab.login().fails("flurm-reserve -p xyz -w n1 -d 2h");
        assert!(booking.stderr.contains("add DRAIN to SuspendExcStates"), "{booking}");

        offline.reserve("flurm_xyz_1", &format!("nodes=n1 {TWO_HOURS}"));
        n1.check();
        n1.ok("flurm-status | grep '^Waiting: online .* add DRAIN to SuspendExcStates'");
        assert!(offline.node("n1").is_open());

        // The node has exempted itself at home by now, which must not count.
        offline.scontrol("update SuspendExcStates=DOWN");
        online.scontrol("update SuspendExcStates=DRAIN");
        n1.check();
        n1.ok("flurm-status | grep '^Waiting: offline .* add DRAIN to SuspendExcStates'");

        offline.delete_reservation("flurm_xyz_1");
        n1.check();
        offline.scontrol("update SuspendExcStates=DRAIN");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_lent_node_stays_awake_and_so_comes_home_though_it_is_drained() {
        let lab = Lab::builder().nodes(2).power_saving(ON_REQUEST).start();
        let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
        no_loan_begins_where_a_drained_node_may_sleep(&lab);

        online.scontrol("update SuspendExcNodes=n2");
        lend(&lab, "n1");
        lend(&lab, "n2");
        assert_eq!(exempt(&online), "n[1-2]");

        online.scontrol("update nodename=n1 state=drain reason=fan");
        login.ok("flurm-reserve return -w n[1-2]");
        for node in ["n1", "n2"] {
            online.wait_gone(node);
            wait_no_triggers(&lab, node);
        }
        assert_eq!(exempt(&online), "n2", "only the site's own exemption stays");

        // Slurm with accounting, and 26.05, drop the reason of a node that is switched on by hand.
        offline.scontrol("update nodename=n1 state=resume");
        offline.put_to_sleep("n1");
        offline.scontrol("update nodename=n1 state=drain reason=fan");
        lab.host("n1").power_on();
        offline.wait_node("n1", "awake", |it| !it.is("POWERED_DOWN"));
        lab.host("n1").check();
        let record = offline.node("n1");
        assert!(record.is("DRAIN") && record.field("Reason").starts_with("fan ["), "{record:?}");
    }
}
