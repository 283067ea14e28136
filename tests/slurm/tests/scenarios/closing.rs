//! Drains, reservations and faults that are not Flurm's, and that a move must not hide or lift.

use slurm_lab::{Cluster, Lab, NodeRecord, SITE_COMMENT, SITE_EXTRA, Section};

use crate::steps::{TWO_HOURS, lend, runs_a_job, stays_put, wait_no_triggers};

const NOTIFY: &str = r#"[agent]
    notify = ["/bin/sh", "-c", "echo $FLURM_EVENT: $FLURM_FAILURE >>/shared/told-$FLURM_NODE"]
"#;

fn has_reason(record: &NodeRecord, reason: &str) -> bool {
    record.is("DRAIN") && record.field("Reason").starts_with(&format!("{reason} ["))
}

#[track_caller]
fn wait_told(lab: &Lab, node: &str, words: &str) {
    lab.login().wait_ok(&format!("grep -F '{words}' /shared/told-{node}"));
}

/// Has the node look at its due trigger, and shows that it stays and says why.
#[track_caller]
fn waits_for(lab: &Lab, node: &str, words: &str) {
    let host = lab.host(node);
    host.check();
    host.wait_ok(&format!("flurm-status | grep '^Waiting: ' | grep -F \"{words}\""));
    assert_eq!(host.status()[0], "Current cluster offline");
}

#[test]
#[ignore = "needs the lab"]
fn a_reason_that_only_looks_like_flurms_is_not_lifted() {
    let lab = Lab::builder().start();
    let (n1, offline) = (lab.host("n1"), lab.offline());

    offline.scontrol("update nodename=n1 state=drain reason='flurm: keep it out'");
    offline.scontrol("update nodename=n1 comment='flurm: ask first'");
    stays_put(&n1, "offline");
    n1.wait_ok("flurm-status --json | grep resting && ! flurm-status | grep ^Waiting");

    let record = offline.node("n1");
    assert!(has_reason(&record, "flurm: keep it out"), "{record:?}");
    assert_eq!(record.field("Comment"), "flurm: ask first");
}

#[test]
#[ignore = "needs the lab"]
fn a_fault_while_the_last_job_runs_keeps_the_node_at_home() {
    let lab = Lab::builder()
        .nodes(2)
        .health_check()
        .slurm_conf(Section::Offline, "Epilog=/opt/site/epilog")
        .file_everywhere("/opt/site/epilog", "#!/bin/sh\n[ $SLURMD_NODENAME != n1 ]")
        .flurm_toml(NOTIFY)
        .start();
    let offline = lab.offline();
    let jobs = ["-w n1", "-w n2"].map(|node| offline.occupy(node));
    lab.login().ok("flurm-reserve -p xyz -w n[1-2] -d 2h");
    ["n1", "n2"].iter().for_each(|node| waits_for(&lab, node, "jobs"));

    lab.host("n2").fall_ill("bad DIMM");
    lab.host("n2").wait_health_check();
    jobs.iter().for_each(|job| drop(job.release().completes()));

    for (node, reason) in [("n1", "Epilog error"), ("n2", "NHC: bad DIMM")] {
        offline.wait_node(node, "drained for its fault", |it| has_reason(it, reason));
        waits_for(&lab, node, reason);
        wait_told(&lab, node, &format!("broken: drained: {reason}"));
        assert_eq!(lab.online().find_node(node), None);
    }

    lab.host("n2").recover();
    lab.online().wait_open("n2");
    runs_a_job(&lab.online(), "xyz", "n2");
}

#[test]
#[ignore = "needs the lab"]
fn a_fault_that_appears_on_the_way_is_found_before_the_first_job() {
    let toml =
        "[profile.offline]\nbefore_leave = [['/bin/sh', '-c', 'echo cable >/shared/fault-n1']]";
    let lab = Lab::builder()
        .health_check()
        .slurm_conf(Section::Online, "HealthCheckInterval=3600")
        .flurm_toml(toml)
        .start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());

    let said = login.fails("flurm-reserve -p xyz -w n1 -d 2h --wait");
    assert!(format!("{said}").contains("NHC: cable"), "{said}");
    assert!(has_reason(&online.node("n1"), "NHC: cable"));

    login.ok("flurm-reserve return -w n1");
    online.wait_gone("n1");
    offline.wait_node("n1", "drained", |it| !it.is_parked() && has_reason(it, "NHC: cable"));
    lab.host("n1").recover();
    offline.wait_open("n1");
    runs_a_job(&offline, "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_round_trip_leaves_reasons_and_queued_jobs_as_they_were() {
    let lab = Lab::builder().start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    let shown = |cluster: &Cluster| cluster.controller().ok("sinfo -h -n n1 -o %E | head -n 2");
    lend(&lab, "n1");
    assert!(!online.node("n1").field("Reason").contains("flurm"), "{:?}", online.node("n1"));

    let tomorrows = online.submit("-p xyz -w n1 --hold", "true");
    online.scontrol("update nodename=n1 state=drain reason='bad DIMM\nticket 7'");
    assert_eq!(shown(&online), "bad DIMM\nticket 7");
    login.ok("flurm-reserve return -w n1");
    wait_no_triggers(&lab, "n1");
    lab.host("n1")
        .wait_ok("flurm-agent check && ! grep -q '\"reservation\"' /var/lib/flurm/state.json");
    assert_eq!(shown(&offline), "bad DIMM\nticket 7");

    online.scontrol("reconfigure");
    online.controller().wait_ok("scontrol ping");
    assert_eq!(tomorrows.state(), "PENDING");

    // The drain has moved on with the node, and does not wait for it at the borrower.
    online
        .wait_node("n1", "free of the drain", |it| it.field("Reason").starts_with("flurm: moved"));
    offline.scontrol("update nodename=n1 state=resume");
    offline.wait_node("n1", "ready", |it| it.is_open() && !it.is("NOT_RESPONDING"));
    lend(&lab, "n1");
    online.scontrol(&format!("release {}", tomorrows.id()));
    tomorrows.completes();
}

#[test]
#[ignore = "needs the lab"]
fn maintenance_that_is_planned_after_the_booking_keeps_the_node() {
    let lab = Lab::builder().start();
    let offline = lab.offline();
    offline.reserve("repair", "nodes=n1 starttime=now+600 duration=10 flags=maint");
    offline.reserve("flurm_xyz_1", &format!("nodes=n1 {TWO_HOURS}"));

    waits_for(&lab, "n1", "the reservation 'repair'");

    let (online, rewiring) = (lab.online(), "nodes=ALL starttime=now+600 duration=10 flags=maint");
    online.scontrol("create nodename=n9 state=future feature=xyz");
    online.reserve("rewiring", rewiring);
    offline.delete_reservation("repair");
    waits_for(&lab, "n1", "the reservation 'rewiring' of online");

    online.delete_reservation("rewiring");
    lab.host("n1").start_check();
    lab.online().wait_open("n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_whose_disks_were_not_wiped_goes_home_and_stays_closed() {
    let wipe = "[profile.online]\nbefore_leave = [['/usr/bin/test', '-e', '/shared/wiped']]";
    let lab = Lab::builder().flurm_toml(&format!("{NOTIFY}{wipe}")).start();
    let (login, n1, offline, online) = (lab.login(), lab.host("n1"), lab.offline(), lab.online());
    let opens_only_once_wiped = || {
        wait_told(&lab, "n1", "failed: could not open in main: before_leave of xyz has not passed");
        let record = offline.node("n1");
        assert!(!record.is_parked() && record.is("DRAIN"), "{record:?}");
        login.write("/shared/wiped", "");
        n1.start_check();
        offline.wait_open("n1");
        login.ok("rm /shared/wiped /shared/told-n1");
    };

    lend(&lab, "n1");
    login.ok("flurm-reserve return -w n1");
    opens_only_once_wiped();
    online.wait_gone("n1");
    wait_no_triggers(&lab, "n1");

    lend(&lab, "n1");
    online.stop_controller();
    n1.ok("flurm-agent force-return");
    opens_only_once_wiped();
}

#[test]
#[ignore = "needs the lab"]
fn a_mode_that_the_node_is_not_in_stays_inactive() {
    let lab = Lab::builder().slurmd_conf("Feature=main,flat,cache").not_enrolled().start();
    let offline = lab.offline();
    offline.scontrol("update nodename=n1 activefeatures=main,flat");

    lab.host("n1").ok("flurm-agent install --home main");

    let record = offline.wait_node("n1", "enrolled", |it| it.has_feature("flurm"));
    assert_eq!(record.field("ActiveFeatures"), "main,flat,flurm");
}

#[test]
#[ignore = "needs the lab"]
fn a_wipe_that_failed_is_not_repeated_under_homes_mounts() {
    let profile = r#"[profile.online]
        mounts = [{ what = "/srv/loan", path = "/scratch", type = "none", options = "bind", mode = "rw" }]
        before_leave = [["/bin/sh", "-c", "test ! -e /scratch/busy && rm -rf /scratch/*"]]"#;
    let lab = Lab::builder()
        .flurm_toml(&format!("{NOTIFY}{profile}"))
        .on_disk("n1", "mkdir -p /srv/loan /scratch; touch /srv/loan/busy /scratch/homes")
        .start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    n1.fails("flurm-agent cleaned");
    lend(&lab, "n1");

    lab.login().ok("flurm-reserve return -w n1");

    wait_told(&lab, "n1", "then run flurm-agent cleaned");
    assert!(offline.node("n1").is("DRAIN"));
    n1.ok("rm /srv/loan/busy && flurm-agent cleaned");
    offline.wait_open("n1");
    n1.ok("test -e /scratch/homes");
}

#[test]
#[ignore = "needs the lab"]
fn slurm_alone_decides_whether_a_node_that_was_down_gets_jobs_again() {
    let lab = Lab::builder()
        .flurm_toml(&format!("{NOTIFY}[profile.main]\nverify = [['/bin/true']]"))
        .slurm_conf(Section::Offline, "ReturnToService=1\nSlurmdTimeout=10")
        .start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    lend(&lab, "n1");
    lab.login().ok("flurm-reserve return -w n1 --wait");
    wait_no_triggers(&lab, "n1");

    n1.ok("systemctl stop slurmd");
    offline.wait_node("n1", "down", |it| it.is("DOWN"));
    n1.ok("systemctl start slurmd");
    offline.wait_node("n1", "answering", |it| !it.is("NOT_RESPONDING"));
    n1.check();
    offline.wait_node("n1", "ready", |it| it.is_open() && !it.is("NOT_RESPONDING"));

    n1.power_off();
    offline.wait_node("n1", "down", |it| it.is("DOWN"));
    n1.switch_on();
    offline.wait_node("n1", "down", |it| it.is("DOWN") && !it.is("NOT_RESPONDING"));
    offline.reserve("flurm_xyz_1", &format!("nodes=n1 {TWO_HOURS}"));
    waits_for(&lab, "n1", "the node is down");
    wait_told(&lab, "n1", "broken: down: ");

    offline.scontrol("update nodename=n1 state=drain reason='reboot requested'");
    waits_for(&lab, "n1", "drained (reboot requested)");
    assert!(has_reason(&offline.node("n1"), "reboot requested"));
}

#[test]
#[ignore = "needs the lab"]
fn an_epilog_that_fails_in_another_reservation_leaves_its_mark() {
    let lab = Lab::builder()
        .slurm_conf(Section::Online, "Epilog=/opt/site/epilog")
        .file_everywhere("/opt/site/epilog", "#!/bin/sh\ntest ! -e /shared/broken")
        .start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    lend(&lab, "n1");
    online.scontrol("create reservation reservationname=own users=alice nodes=n1 starttime=now duration=60 flags=overlap");
    let last = online.occupy("-p xyz --reservation=own -t 5");

    login.ok("flurm-reserve return -w n1");
    online.controller().wait_ok("scontrol show reservation flurm-closing-n1");
    let late = online.submit("-p xyz --reservation=own -t 5", "true");
    online.controller().wait_ok(&format!("squeue -h -j {} -o %r | grep -vx None", late.id()));
    assert_eq!(late.state(), "PENDING");
    login.write("/shared/broken", "");
    last.release().completes();

    offline.wait_node("n1", "drained", |it| !it.is_parked() && has_reason(it, "Epilog error"));
    assert_eq!(late.state(), "PENDING");
    online.controller().fails("scontrol show reservation flurm-closing-n1");
}

mod since_23_11 {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_failure_and_a_pause_are_seen_where_the_site_uses_comment_and_extra() {
        let toml = "[agent]\narrival_timeout = '5s'\n[profile.xyz]\nverify = [['/bin/false']]";
        let lab = Lab::builder().nodes(2).site_notes().extra_constraints().flurm_toml(toml).start();
        let (login, offline) = (lab.login(), lab.offline());
        offline.scontrol("update nodename=n2 extra=");

        login.ok("flurm-reserve -p xyz -w n[1-2] -d 2h");
        login.wait_ok(r"flurm-status --all | grep 'n\[1-2\].*failed'");
        offline.wait_open("n1");
        login.fails("flurm-status --all --check");
        let record = offline.node("n1");
        assert_eq!((record.field("Comment"), record.field("Extra")), (SITE_COMMENT, SITE_EXTRA));
        runs_a_job(&offline, "main", "n1");

        lab.host("n1").ok("flurm-agent pause");
        login.wait_ok("flurm-status --all | grep 'n1.*paused'");
        lab.host("n1").ok("flurm-agent resume");
        login.wait_ok(r"flurm-status --all | grep 'n\[1-2\].*failed'");
        offline.delete_reservation("flurm-failed-n1");
        lab.host("n1").check();
        login.fails("flurm-status --all | grep '^n1 .*failed'");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_registration_that_slurm_refuses_is_named() {
        let lab = Lab::builder().flurm_toml(&format!("{NOTIFY}arrival_timeout = '5s'")).start();
        lab.online()
            .scontrol("create nodename=n1 state=future realmemory=99999999 feature=xyz,flurm");

        lab.offline().reserve("flurm_xyz_1", &format!("nodes=n1 {TWO_HOURS}"));
        lab.host("n1").start_check();

        wait_told(&lab, "n1", "registration: Low RealMemory");
        lab.offline().wait_open("n1");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn under_switches_a_node_is_open_only_when_a_job_can_start() {
        let lab = Lab::builder().nodes(2).topology_in(Section::Online, "n1").start();
        let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
        // From 25.05, Slurm does not say which of the nodes that it has never seen have a switch.
        let lists_strangers = offline.node("n1").field("Version") < "25.05";
        let new = "only after a reconfigure";
        let unlisted = if lists_strangers { "under no switch" } else { new };
        for (node, cause) in [("n1", new), ("n2", unlisted)] {
            offline.reserve(&format!("flurm_xyz_{node}"), &format!("nodes={node} {TWO_HOURS}"));
            waits_for(&lab, node, cause);
        }

        // A record that was made after the last reconfigure is under no switch either.
        if lists_strangers {
            online.scontrol("create nodename=n1 state=future feature=xyz,flurm");
            n1.start_check();
            n1.wait_ok("flurm-status | grep '^Waiting: online would start no job'");
            lab.login().ok("flurm-status --all | grep 'n1.*transit'");
        }

        n1.write("/opt/flurm/etc/flurm.toml", "[cluster.online]\nreconfigure = true");
        n1.start_check();
        online.wait_open("n1");
        runs_a_job(&online, "xyz", "n1");
        lab.login().ok("flurm-reserve return -w n1 --wait");
        wait_no_triggers(&lab, "n1");

        // The record stays, so the next loan needs none.
        lend(&lab, "n1");
        runs_a_job(&online, "xyz", "n1");
        assert_eq!(
            n1.ok("journalctl -t flurm-agent | grep -c 'reconfigure slurmctld in online'"),
            "1"
        );
    }
}
