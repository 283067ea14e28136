//! Enrolling a node, and giving it back as it was.

use std::collections::BTreeSet;

use slurm_lab::{Host, Lab, Section};

use crate::steps::{assert_refused, lend, runs_a_job, take_back};

const INSTALL: &str = "flurm-agent install --home main";
const FIND_SETTINGS: &str = "find /etc/systemd /etc/default /etc/slurm /opt/flurm";

/// Every file and link among the node's settings, with its content.
fn settings(node: &Host) -> BTreeSet<String> {
    let describe = r"-type f -exec md5sum {} + -o -type l -printf '%p -> %l\n'";
    node.ok(&format!("{FIND_SETTINGS} {describe}")).lines().map(str::to_owned).collect()
}

fn files(node: &Host) -> BTreeSet<String> {
    node.ok(&format!("{FIND_SETTINGS} -type f")).lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs the lab"]
fn install_enrols_a_busy_node_and_keeps_its_own_settings() {
    let lab = Lab::builder()
        .not_enrolled()
        .gres("widget", 2)
        .slurmd_conf("Feature=main,bigmem RealMemory=500")
        .start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    let (boot, files_before) = (n1.boot_id(), files(&n1));
    let job = offline.occupy("--gres=widget:1");

    assert_refused(&n1.fails("flurm-agent install --home xyz"), 2, &["in main, not in xyz"]);
    let stray = "cp /usr/local/bin/flurm-agent /tmp; /tmp/flurm-agent install";
    assert_refused(&n1.fails(stray), 2, &["/usr/local/bin"]);
    let listed = n1.ok(INSTALL);
    let added = &files(&n1) - &files_before;
    assert!(added.iter().any(|path| path.ends_with("/flurm-xyz.target")), "{added:?}");
    for path in &added {
        assert!(listed.contains(path), "install does not list {path}:\n{listed}");
    }
    for unit in ["flurm-check.timer", "flurm-wake.socket", "slurmd.service"] {
        n1.ok(&format!("systemctl is-active {unit}"));
    }

    let installed = settings(&n1);
    n1.ok(INSTALL);
    assert_eq!(settings(&n1), installed);

    assert!(offline.node("n1").is_open());
    assert_eq!(job.state(), "RUNNING");
    job.release().completes();
    assert_eq!(n1.boot_id(), boot);

    n1.ok("sed -i 's/-Z/-Z -vv/' /etc/default/slurmd; systemctl restart slurmd");
    n1.wait_ok("ps -o args= -C slurmd | grep -e '-vv .*Feature=main,flurm'");

    // Only a new record shows what slurmd is started with now.
    lend(&lab, "n1");
    let lent = lab.online().node("n1");
    assert_eq!((lent.field("Gres"), lent.field("RealMemory")), ("widget:2", "500"));
    assert!(lent.has_feature("bigmem") && lent.has_feature("xyz"), "{lent:?}");
    assert!(!lent.has_feature("main"), "{lent:?}");
}

#[test]
#[ignore = "needs the lab"]
fn uninstall_refuses_during_a_loan_and_restores_the_node_after_it() {
    let lab =
        Lab::builder().not_enrolled().slurm_conf(Section::Offline, "ReturnToService=2").start();
    let n1 = lab.host("n1");
    let (original, default_target) = (settings(&n1), n1.ok("systemctl get-default"));
    n1.ok(INSTALL);
    lend(&lab, "n1");

    let during_loan = settings(&n1);
    assert_refused(&n1.fails("flurm-agent uninstall"), 1, &["online"]);
    assert_eq!(settings(&n1), during_loan);

    take_back(&lab, "n1");
    n1.check();
    n1.ok("flurm-agent uninstall");
    assert_eq!(settings(&n1), original);
    assert_eq!(n1.ok("systemctl get-default"), default_target);
    assert_eq!(
        n1.ok("systemctl list-units -q --state=active 'flurm-*.timer' 'flurm-*.socket'"),
        ""
    );
    assert_refused(&lab.login().fails("flurm-reserve -p xyz -w n1 -d 1"), 1, &["n1"]);

    n1.reboot();
    runs_a_job(&lab.offline(), "main", "n1");
}
