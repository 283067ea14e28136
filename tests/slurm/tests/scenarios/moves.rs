//! Moves other than there and back.

use slurm_lab::Lab;

use crate::steps::{lend, runs_a_job, stays_put, take_back, wait_no_triggers};

#[test]
#[ignore = "needs the lab"]
fn a_permanent_move_gives_a_new_home_that_lends_within_its_cluster() {
    let lab = Lab::builder().start();
    let (login, n1, online) = (lab.login(), lab.host("n1"), lab.online());

    login.ok("flurm-reserve -p beamline1 -w n1 --permanent --wait");
    lab.offline().wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    stays_put(&n1, "online");
    runs_a_job(&online, "beamline1", "n1");

    online.scontrol("update nodename=n1 comment=mine");
    login.ok("flurm-reserve -p beamline2 -w n1 -d 2h --wait");
    let lent = online.node("n1");
    assert!(lent.has_feature("beamline2") && !lent.has_feature("beamline1"), "{lent:?}");
    assert_eq!(lent.field("Partitions"), "beamline2");
    assert_eq!(n1.ok("systemctl get-default"), "flurm-beamline2.target");
    assert!(n1.status()[1].starts_with("Moving to cluster=online and partition=beamline1 at "));
    runs_a_job(&online, "beamline2", "n1");

    login.ok("flurm-reserve return -w n1 --wait");
    wait_no_triggers(&lab, "n1");
    runs_a_job(&online, "beamline1", "n1");
    let home = online.node("n1");
    assert_eq!((home.field("Partitions"), home.field("Comment")), ("beamline1", "mine"));
}

#[test]
#[ignore = "needs the lab"]
fn a_node_that_is_lent_on_keeps_its_home() {
    let lab = Lab::builder().third_cluster().start();
    let n1 = lab.host("n1");
    lend(&lab, "n1");

    lab.login().ok("flurm-reserve -p overflow -c spare -w n1 -d 1h --cut-short --wait");
    runs_a_job(&lab.spare(), "overflow", "n1");
    lab.online().wait_gone("n1");
    lab.online().wait_no_reservations();
    assert!(lab.offline().node("n1").is_parked());
    let status = n1.status();
    assert_eq!(status[0], "Current cluster spare");
    assert!(
        status[1].starts_with("Moving to cluster=offline and partition=main at "),
        "{status:?}"
    );

    take_back(&lab, "n1");
    lab.spare().wait_gone("n1");
    stays_put(&n1, "offline");
    runs_a_job(&lab.offline(), "main", "n1");
}
