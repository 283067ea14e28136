//! Loans are changed in the phases that pass quickly, and after a command that was cut short.

use slurm_lab::{Lab, Section};

use crate::steps::{assert_refused, stays_put, wait_no_triggers};

const HOUR: u64 = 3600;

/// A node stays in transit while /shared/hold exists.
const HELD_UP: &str = r#"
[agent]
interval = "12h"
save_window = "1s"
[profile.online]
verify = [["/bin/sh", "-c", "while [ -e /shared/hold ]; do sleep 0.2; done"]]
"#;

#[track_caller]
fn wait_phase(lab: &Lab, phase: &str) {
    lab.login().wait_ok(&format!("flurm-reserve list --json | grep '\"phase\": \"{phase}\"'"));
}

#[test]
#[ignore = "needs the lab"]
fn a_loan_is_extended_in_every_phase() {
    let lab = Lab::builder().flurm_toml(HELD_UP).start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    let extend = || login.ok("flurm-reserve extend -w n1 -d 1h");
    login.write("/shared/hold", "");
    let job = offline.occupy("-w n1");
    login.ok("flurm-reserve -p xyz -w n1 -d 1h");
    let end = offline.only_reservation().end.unwrap();

    wait_phase(&lab, "draining");
    extend();
    job.release().completes();
    wait_phase(&lab, "in_transit");
    extend();
    login.ok("rm /shared/hold && flurm-reserve wait -w n1");
    login.ok("flurm-reserve extend -w n1 -d 9h --dry-run");
    assert_eq!(online.only_reservation().start, end + 2 * HOUR);

    // An extension that got no further than home is finished, and not doubled.
    let note = offline.only_reservation().name;
    offline.scontrol(&format!("update reservationname={note} endtime=uts{}", end + 3 * HOUR));
    extend();
    assert_eq!(online.only_reservation().start, end + 3 * HOUR);
    assert_eq!(offline.only_reservation().end, Some(end + 3 * HOUR));

    // At 03:00 the loan has run out, and only a job keeps the node from leaving.
    let (boot, job) = (lab.host("n1").boot_id(), online.occupy("-p xyz"));
    login.ok("flurm-reserve return -w n1");
    lab.host("n1").wait_ok("flurm-status | grep '^Waiting: jobs'");
    login.ok("flurm-reserve extend -w n1 -d 1h --wait");
    job.release().completes();
    wait_phase(&lab, "lent");
    assert!(online.node("n1").is_open());
    assert!(online.only_reservation().start > slurm_lab::now() + HOUR / 2);
    assert_eq!(lab.host("n1").boot_id(), boot);
}

#[test]
#[ignore = "needs the lab"]
fn a_node_in_transit_is_sent_back_or_kept() {
    let lab = Lab::builder().flurm_toml(HELD_UP).start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    let set_out = || {
        login.ok("touch /shared/hold && flurm-reserve -p xyz -w n1 -d 1h");
        wait_phase(&lab, "in_transit");
    };

    set_out();
    assert_refused(&login.fails("flurm-reserve wait -w n1 --timeout 1s"), 1, &["in time"]);
    assert_eq!(login.ok("flurm-reserve cancel -w n1"), "n1: returning from xyz");
    login.ok("rm /shared/hold && flurm-reserve wait -w n1 --home");
    assert!(lab.offline().node("n1").is_open());
    lab.online().wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    stays_put(&n1, "offline");

    set_out();
    // The first line says that it waits for the arrival.
    login.ok(
        "flurm-reserve keep -w n1 --wait | { read -r line && rm /shared/hold && cat; } | grep kept",
    );
    lab.offline().wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    stays_put(&n1, "online");
}

#[test]
#[ignore = "needs the lab"]
fn a_loan_inside_one_cluster_is_extended_and_kept() {
    let lab = Lab::builder().flurm_toml(HELD_UP).gres("widget", 2).start();
    let (login, online) = (lab.login(), lab.online());
    let lacking = login.fails("flurm-reserve -p beamline1 -n 1 -d 1 --gres widget:3");
    assert_refused(&lacking, 1, &["n1: lacks widget:3"]);
    login
        .ok("flurm-reserve -p beamline1 -n 1 --gres widget:2 --constraint main --permanent --wait");

    login.ok("touch /shared/hold && flurm-reserve -p xyz -n 1 --from online -d 1h");
    let end = online.reservations().iter().find_map(|it| it.end).unwrap();
    wait_phase(&lab, "in_transit");
    login.ok("flurm-reserve extend -p xyz -d 1h && rm /shared/hold && flurm-reserve wait -p xyz");
    slurm_lab::wait_until("the asking trigger to go", || online.reservations().len() == 1);
    login.ok("flurm-reserve extend -p xyz -d 1h");
    assert_eq!(online.only_reservation().start, end + 2 * HOUR);
    login.ok("flurm-status --all | grep -E '^n1 +beamline1 +xyz +lent '");

    login.ok("flurm-reserve keep -p xyz --wait");
    wait_no_triggers(&lab, "n1");
    login.ok("flurm-status --all | grep -E '^n1 +xyz +xyz +home '");
}

#[test]
#[ignore = "needs the lab"]
fn hidden_bookings_are_never_shown_as_none() {
    let lab = Lab::builder().slurm_conf(Section::Offline, "PrivateData=reservations").start();
    let (root, alice) = (lab.login(), lab.login().user("alice"));
    root.ok("flurm-reserve -p xyz -w n1 -d 1h --start 'tomorrow 08:00'");

    for command in ["flurm-reserve list", "flurm-status --all", "flurm-status --timeline"] {
        let output = alice.run(command);
        assert!(output.succeeded() && output.stderr.contains("PrivateData"), "{output}");
        assert!(
            output.stdout.contains("seen from here") || output.stdout.contains("unknown"),
            "{output}"
        );
    }
    assert_refused(&alice.fails("flurm-status --check"), 1, &["offline"]);
    assert_refused(&alice.fails("flurm-reserve cancel -w n1"), 1, &["PrivateData"]);

    // Nothing in the environment changes what root sees, and a reader may leave early.
    let list = root.ok("flurm-reserve list");
    assert!(list.contains(" 08:00 "), "{list}");
    let noise = "TZ=Asia/Tokyo LC_ALL=de_DE SLURM_TIME_FORMAT=relative SLURM_CONF=/dev/null \
                 SLURM_CONF_SERVER=ctlb SCONTROL_FUTURE=1 SQUEUE_USERS=bob SINFO_PARTITION=xyz";
    assert_eq!(root.ok(&format!("{noise} flurm-reserve list")), list);
    assert_eq!(root.ok("{ { flurm-status --all; echo $? >&3; } 2>&3 | true; } 3>&1"), "0");
}
