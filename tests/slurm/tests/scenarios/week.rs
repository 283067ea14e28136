//! A facility's week, as the login host sees it.

use std::collections::BTreeSet;

use slurm_lab::{Host, Lab, now, wait_until};

use crate::steps::{assert_refused, created, local_time, runs_a_job, wait_no_triggers};

const HOUR: u64 = 3600;
const SUDOERS: &str = include_str!("../../../../examples/config/sudoers");
const POLICY: &str = r#"
[agent]
interval = "12h"
save_window = "1s"
[policy.beamline1]
groups = ["bl1"]
max_nodes = 4
max_duration = "1d"
lead_time = "10s"
"#;

/// The cells of a table's rows, below its head.
fn rows(table: &str) -> Vec<Vec<&str>> {
    let cells = |line| str::split(line, "  ").map(str::trim).filter(|it| !it.is_empty()).collect();
    table.lines().skip(1).map(cells).collect()
}

/// Waits until `flurm-status --all` has just these nodes, homes, places and phases.
#[track_caller]
fn shows(host: &Host, expected: &[&str]) -> String {
    let mut table = String::new();
    wait_until(&format!("flurm-status --all to show {expected:?}"), || {
        let before = std::mem::replace(&mut table, host.ok("flurm-status --all"));
        if table != before {
            eprintln!("{table}");
        }
        rows(&table).iter().map(|row| row[..4].join(" | ")).eq(expected.iter().copied())
    });
    table
}

fn minute(host: &Host, epoch: u64) -> String {
    host.ok(&format!("date -d @{epoch} '+%a %F %R %Z'"))
}

fn booking(stdout: &str) -> &str {
    created(stdout)[0].strip_suffix("_0").unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn a_beamline_books_extends_and_returns_through_sudo() {
    let lab = Lab::builder()
        .nodes(5)
        .flurm_toml(POLICY)
        .file("login", "/etc/sudoers.d/flurm", &format!("{SUDOERS}bob ALL = NOPASSWD: FLURM\n"))
        .start();
    let (root, offline, online) = (lab.login(), lab.offline(), lab.online());
    let (alice, bob) = (root.user("alice"), root.user("bob"));
    shows(&alice, &["n[1-5] | main | main | home"]);

    // Alice books ahead. Nobody can hand in a policy of their own.
    let refused = |user: &Host, arguments: &str, code, words: &[&str]| {
        let before = (offline.reservations(), online.reservations());
        assert_refused(&user.fails(&format!("sudo flurm-reserve {arguments}")), code, words);
        assert_eq!((offline.reservations(), online.reservations()), before);
    };
    refused(&bob, "-p beamline1 -n 1 -d 1h", 1, &["bob", "bl1"]);
    refused(&alice, "-p xyz -n 1 -d 1h", 1, &["administrator"]);
    refused(&alice, "-p beamline1 -n 1 -d 2", 1, &["max_duration"]);
    refused(&alice, "-p beamline1 -n 1 -d 2 --ignore-limits", 1, &["administrator"]);
    refused(&alice, "-p beamline1 -n 1 -d 1h --config-dir /tmp", 2, &["sudo"]);
    refused(&alice, "-p beamline1 -n 1 -d 1h --ready-by now+5", 1, &["cannot be ready"]);
    alice.write("/tmp/bin/scontrol", "#!/bin/sh\nexit 1\n");
    let said = alice.ok("PATH=/tmp/bin:$PATH FLURM_CONFIG_DIR=/tmp SUDO_USER=root \
                         sudo flurm-reserve -p beamline1 -n 4 -d 8h --ready-by now+25");
    let booked = alice.ok("flurm-status --all");
    let first = offline.reservations().remove(0);
    let end = first.end.unwrap();
    assert_eq!(end - first.start, 8 * HOUR + 10);
    if now() < first.start {
        assert_eq!(rows(&booked)[1][..4], ["n[1-4]", "main", "main", "booked"]);
    }
    root.wait_ok("journalctl -t flurm-reserve | grep 'n.1-4.: booked for beamline1 .* by alice'");

    alice.ok(&format!("flurm-reserve wait -b {}", booking(&said)));
    let lent = ["n5 | main | main | home", "n[1-4] | main | beamline1 | lent"];
    assert!(shows(&alice, &lent).contains(&minute(&root, end)));
    runs_a_job(&online, "beamline1", "n4");
    refused(&alice, "-p beamline1 -n 1 -d 1h", 1, &["max_nodes", "4"]);

    // Another beamline books n2 for after its return. Alice can extend up to that, and no further.
    let later = local_time(&root, end + 4 * HOUR);
    root.ok(&format!("flurm-reserve -p beamline2 -w n2 -d 1 --start {later}"));
    refused(&bob, "extend -p beamline1 -d 1h", 1, &["bob", "bl1"]);
    alice.ok("sudo flurm-reserve extend -p beamline1 -d 3h");
    assert!(online.reservations().iter().all(|back| back.start == end + 3 * HOUR));
    refused(&alice, "extend -p beamline1 -d 2h", 1, &["n2", "booked for beamline2"]);
    let table = shows(
        &alice,
        &[lent[0], "n[1,3-4] | main | beamline1 | lent", "n2 | main | beamline1 | lent"],
    );
    assert_eq!(table.matches(&minute(&root, end + 3 * HOUR)).count(), 2, "{table}");
    assert!(
        table.contains(&format!("booked for beamline2 from {}", minute(&root, end + 4 * HOUR)))
    );
    let timeline = alice.ok("flurm-status --timeline");
    let bars = rows(&timeline);
    assert!(bars[0][..2] == ["beamline1", "n[1-4]"] && bars[0][2].contains("###"), "{timeline}");
    assert!(bars[1][..2] == ["beamline2", "n2"] && bars[1][2].contains("========"), "{timeline}");

    // She returns half early. A job of hers still finishes.
    let job = online.occupy("-p beamline1 -w n4");
    alice.ok("sudo flurm-reserve return -w 'n[3-4]'");
    let stay = ["n1 | main | beamline1 | lent", "n2 | main | beamline1 | lent"];
    let returning = "n4 | main | beamline1 -> main | returning";
    shows(&alice, &["n[3,5] | main | main | home", stay[0], stay[1], returning]);
    job.release().completes();
    alice.ok("flurm-reserve wait -w 'n[3-4]'");
    shows(&alice, &["n[3-5] | main | main | home", stay[0], stay[1]]);
    wait_no_triggers(&lab, "n3");
    wait_no_triggers(&lab, "n4");

    // The administrator keeps n1, which takes no reboot.
    refused(&alice, "keep -w n1", 1, &["administrator"]);
    refused(&root, "keep -w n2", 1, &["beamline2", "cancel"]);
    let boot = lab.host("n1").boot_id();
    root.ok("flurm-reserve keep -w n1 --wait");
    offline.wait_gone("n1");
    assert_eq!(lab.host("n1").boot_id(), boot);
    let kept = "n1 | beamline1 | beamline1 | home";
    shows(&alice, &[kept, "n[3-5] | main | main | home", stay[1]]);

    // And calls off another booking while its node drains.
    let job = offline.occupy("-w n5");
    let said = root.ok("flurm-reserve -p xyz -w n5 -d 1h");
    let draining = "n5 | main | main -> xyz | draining";
    let table = shows(&alice, &[kept, "n[3-4] | main | main | home", draining, stay[1]]);
    assert!(table.contains("jobs are still running"), "{table}");
    root.ok(&format!("flurm-reserve cancel -b {} --wait", booking(&said)));
    assert!(offline.node("n5").is_open());
    job.release().completes();
    shows(&alice, &[kept, "n[3-5] | main | main | home", stay[1]]);
    alice.ok("flurm-status --check");

    // With the borrower down, the rest is still shown.
    online.stop_controller();
    let partial = alice.fails("flurm-status --check");
    assert_refused(&partial, 1, &["online is missing", "ctlb"]);
    let phases: Vec<_> = rows(&partial.stdout).iter().map(|row| (row[0], row[3])).collect();
    assert_eq!(phases, [("n[3-5]", "home"), ("n2", "unknown")]);
}

const LIMIT: &str = r#"
[agent]
arrival_timeout = "60s"
save_window = "1s"
[policy.offline]
max_rebooting = 3
[policy.online]
lead_time = "1s"
[profile.offline]
before_leave = [["/bin/sh", "-c", "echo left $FLURM_NODE $(date +%s) >>/shared/moves"]]
[profile.online]
after_arrive = [["/bin/sh", "-c", "echo arrived $FLURM_NODE $(date +%s) >>/shared/moves"]]
"#;
const HANGS_AT_BOOT: &str = "[Unit]\nDefaultDependencies=no\nBefore=sysinit.target\n\
    ConditionPathExists=/shared/broken\n[Service]\nType=oneshot\nExecStart=/bin/sleep infinity\n";

#[test]
#[ignore = "needs the lab"]
fn twelve_nodes_reboot_three_at_a_time_and_a_dead_one_is_overdue() {
    let lab = Lab::builder()
        .nodes(12)
        .flurm_toml(LIMIT)
        .file("n1", "/etc/systemd/system/hang.service", HANGS_AT_BOOT)
        .on_disk("n1", "systemctl add-wants sysinit.target hang.service")
        .start();
    let (login, offline) = (lab.login(), lab.offline());
    let slot_of_n1 = || {
        offline
            .reservations()
            .into_iter()
            .find(|it| it.name.starts_with("flurm-slot") && it.nodes == "n1")
    };
    login.write("/shared/broken", "");
    login.ok("flurm-reserve -p xyz -w n1 -d 1");
    let held_until = slurm_lab::wait_for("n1 to take a slot", slot_of_n1).end.unwrap();

    login.ok("flurm-reserve -p xyz -n 11 -d 1 --wait");
    let (mut away, mut most) = (BTreeSet::new(), 0);
    let moves = login.read("/shared/moves");
    for line in moves.lines() {
        let [event, node, time] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if event == "left" {
            away.insert(node)
        } else {
            away.remove(node)
        };
        let given_up = time.parse::<u64>().unwrap() >= held_until;
        most = most.max(away.len() - usize::from(given_up));
    }
    assert_eq!((most, Vec::from_iter(away)), (3, vec!["n1"]), "{moves}");

    let table = shows(&login, &["n1 | main | -> xyz | OVERDUE", "n[2-12] | main | xyz | lent"]);
    assert!(table.contains("has not registered for xyz"), "{table}");
    assert_refused(&login.fails("flurm-status --check"), 1, &["overdue", "n1"]);
    assert_refused(&login.fails("flurm-reserve wait -p xyz"), 1, &["n1: overdue for xyz"]);
    wait_until("n1 to lose its slot", || slot_of_n1().is_none());

    lab.host("n1").power_off();
    login.ok("rm /shared/broken");
    lab.host("n1").power_on();
    lab.online().wait_open("n1");
    login.ok("flurm-status --check");
}

#[test]
#[ignore = "needs the lab"]
fn a_policy_requeues_jobs_after_its_grace_time() {
    let policy = "[agent]\nsave_window = '1s'\n[policy.xyz]\nrequeue_after = '4s'";
    let lab = Lab::builder().nodes(2).flurm_toml(policy).start();
    let offline = lab.offline();
    let (movable, fixed) = (offline.occupy("-w n1 --requeue"), offline.occupy("-w n2"));

    let booked = lab.login().run("flurm-reserve -p xyz -n 2 -d 1h");
    assert!(
        booked.succeeded() && booked.stderr.contains("requeued 4s after the start"),
        "{booked}"
    );
    let start = offline.reservations().iter().map(|trigger| trigger.start).min().unwrap();
    wait_until("the job on n1 to be stopped", || movable.state() != "RUNNING");
    assert!(now() >= start + 4, "the job was requeued before its grace time was over");
    lab.online().wait_open("n1");
    assert_eq!(movable.state(), "PENDING");

    // A job that Slurm cannot requeue would be lost, so it is left to finish.
    fixed.release().completes();
    lab.online().wait_open("n2");
}
