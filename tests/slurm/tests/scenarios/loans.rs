//! A node goes to another cluster and comes back.

use slurm_lab::{Host, Lab, Section, now};

use crate::steps::{
    CHECKS_BY_HAND, SLOW_TIMER, created, lend, local_time, runs_a_job, stays_put, take_back,
    wait_no_triggers,
};

const DAY: u64 = 24 * 3600;

/// Asserts the three lines of the specification, the third against systemd's own schedule.
#[track_caller]
fn assert_status(node: &Host, cluster: &str, pending: &str) {
    node.wait_idle();
    let status = node.status();
    assert_eq!(status.len(), 3, "{status:?}");
    assert_eq!(status[..2], [&format!("Current cluster {cluster}"), pending]);

    let shown = status[2].strip_prefix("Next move check active. Next run: ").unwrap();
    let epoch: u64 = node.ok(&format!("date -d '{shown}' +%s")).parse().unwrap();
    assert_eq!(shown, node.ok(&format!("date -d @{epoch} '+%a %F %T %Z'")));
    let next = "systemctl list-timers -o json flurm-check.timer | grep -oP '\"next\":\\K[0-9]+'";
    let next_microseconds: u64 = node.ok(next).parse().unwrap();
    assert!(epoch.abs_diff(next_microseconds / 1_000_000) <= 1, "{shown} is not the next run");
}

#[test]
#[ignore = "needs the lab"]
fn the_walk_through_gives_the_specified_output() {
    let zurich = "ln -sf /usr/share/zoneinfo/Europe/Zurich /etc/localtime";
    let lab = Lab::builder()
        .flurm_toml(CHECKS_BY_HAND)
        .on_disk("n1", zurich)
        .on_disk("login", zurich)
        .start();
    let n1 = lab.host("n1");
    let boot = n1.boot_id();
    assert_status(&n1, "offline", "No pending moves");

    let said = lab.login().ok("flurm-reserve_nodes -p xyz -c online -n 1 -d 3");
    let trigger = lab.offline().only_reservation();
    assert_eq!(said, format!("Reservation {} created", trigger.name));
    let stamp =
        trigger.name.strip_prefix("flurm_offline_xyz_").unwrap().strip_suffix("_0").unwrap();
    assert!(stamp.len() == 14 && stamp.bytes().all(|byte| byte.is_ascii_digit()), "{stamp}");
    assert_eq!(trigger.nodes, "n1");
    // Slurm moves a start that has just passed up to the present.
    assert!(trigger.end.unwrap().abs_diff(trigger.start + 3 * DAY) < 60, "{trigger:?}");
    let start = local_time(&n1, trigger.start);
    assert_status(
        &n1,
        "offline",
        &format!("Moving to cluster=online and partition=xyz at {start}"),
    );

    n1.start_check();
    n1.wait_rebooted(&boot);
    lab.online().wait_open("n1");
    let end = local_time(&n1, trigger.end.unwrap());
    assert_status(&n1, "online", &format!("Moving to cluster=offline and partition=main at {end}"));
    assert_eq!(Some(lab.online().only_reservation().start), trigger.end);
    assert_eq!(n1.ok("systemctl get-default"), "flurm-xyz.target");
    n1.wait_ok("systemctl is-active flurm-online.target");
    assert!(lab.offline().node("n1").is_parked());
    runs_a_job(&lab.online(), "xyz", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_booking_starts_and_ends_on_time_without_the_timer() {
    let lab = Lab::builder().flurm_toml(SLOW_TIMER).start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    let (start, end) = (now() + 15, now() + 75);
    let (from, until) = (local_time(&login, start), local_time(&login, end));

    login.ok(&format!("flurm-reserve -p xyz -n 1 --start {from} --until {until}"));
    assert_eq!(n1.status()[1], format!("Moving to cluster=online and partition=xyz at {from}"));

    lab.offline().wait_node("n1", "closed", |node| !node.is_open());
    assert!(now() >= start, "n1 was taken before the start");
    lab.online().wait_open("n1");

    lab.online().wait_gone("n1");
    assert!(now() >= end, "n1 left before the end");
    lab.offline().wait_open("n1");
    wait_no_triggers(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_busy_node_finishes_its_job_first() {
    let lab = Lab::builder().start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    let boot = n1.boot_id();
    let job = offline.occupy("-w n1");

    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");
    let queued = offline.submit("-w n1", "true");
    n1.wait_ok("flurm-status | sed -n 4p | grep '^Waiting: jobs'");
    assert_eq!(job.state(), "RUNNING");
    assert_eq!(n1.boot_id(), boot);
    assert_eq!(lab.online().find_node("n1"), None);

    job.release().completes();
    lab.online().wait_open("n1");
    runs_a_job(&lab.online(), "xyz", "n1");
    assert_eq!(queued.state(), "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn deleting_the_trigger_undoes_the_drain() {
    let lab = Lab::builder().flurm_toml("[profile.main]\nbefore_leave = [['/bin/false']]").start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    let boot = n1.boot_id();
    let said = lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");
    offline.wait_node("n1", "draining", |node| node.is("DRAIN"));

    offline.delete_reservation(created(&said)[0]);

    offline.wait_open("n1");
    stays_put(&n1, "offline");
    assert_eq!(n1.boot_id(), boot);
    runs_a_job(&offline, "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_loan_outlasts_a_reboot_and_an_early_return_is_final() {
    // Otherwise Slurm keeps a node that rebooted at home down, which is the site's choice.
    let lab = Lab::builder().slurm_conf(Section::Offline, "ReturnToService=2").start();
    let n1 = lab.host("n1");
    lend(&lab, "n1");
    let return_trigger = lab.online().only_reservation();

    n1.reboot();
    runs_a_job(&lab.online(), "xyz", "n1");
    assert_eq!(n1.status()[0], "Current cluster online");
    assert_eq!(lab.online().only_reservation().start, return_trigger.start);
    assert!(lab.offline().node("n1").is_parked());

    take_back(&lab, "n1");
    stays_put(&n1, "offline");
    n1.reboot();
    stays_put(&n1, "offline");
    runs_a_job(&lab.offline(), "main", "n1");
    assert_eq!(lab.online().find_node("n1"), None);
}

#[test]
#[ignore = "needs the lab"]
fn a_round_trip_leaves_what_is_the_sites_as_it_was() {
    let lab = Lab::builder().gres("widget", 2).slurmd_conf("RealMemory=500").start();
    let offline = lab.offline();
    offline.scontrol("update nodename=n1 comment='rack 7, fan=noisy'");
    offline.reserve("course", "nodes=n1 starttime=now+2days duration=60");
    let course = offline.only_reservation();
    let pending = offline.submit("--hold -w n1 --gres=widget:2", "hostname");

    lend(&lab, "n1");
    assert_eq!(lab.online().submit("-p xyz --gres=widget:2", "hostname").completes(), "n1");
    offline.scontrol(&format!("release {}", pending.id()));
    assert_eq!(pending.state(), "PENDING");
    take_back(&lab, "n1");

    assert_eq!(pending.completes(), "n1");
    let record = offline.node("n1");
    assert_eq!(record.field("Comment"), "rack 7, fan=noisy");
    assert_eq!((record.field("Gres"), record.field("RealMemory")), ("widget:2", "500"));
    assert_eq!(offline.only_reservation(), course);
}

#[test]
#[ignore = "needs the lab"]
fn a_reconfigure_at_home_does_not_reach_a_lent_node() {
    let lab = Lab::builder().nodes(2).start();
    lend(&lab, "n1");
    let job = lab.online().occupy("-p xyz");

    lab.offline().controller().ok("echo '# revised' >>/etc/slurm/slurm.conf; scontrol reconfigure");
    lab.host("n2").wait_ok("grep '^# revised' /run/slurm/conf/slurm.conf");

    job.release().completes();
    runs_a_job(&lab.online(), "xyz", "n1");
    assert!(!lab.host("n1").read("/run/slurm/conf/slurm.conf").contains("# revised"));
    assert!(lab.offline().node("n1").is_parked());
}

#[test]
#[ignore = "needs the lab"]
fn a_policy_requeues_only_the_jobs_that_allow_it() {
    let lab = Lab::builder().flurm_toml("[policy.xyz]\nrequeue_after = '2s'").start();
    let offline = lab.offline();
    let (flexible, precious) = (offline.occupy("--requeue --mem=1"), offline.occupy("--mem=1"));

    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");

    flexible.wait_state("PENDING");
    assert_eq!(precious.state(), "RUNNING");
    precious.release().completes();
    lab.online().wait_open("n1");
}
