//! Reservations made with plain scontrol.

use slurm_lab::Lab;

use crate::steps::{FAST_TIMER, runs_a_job, stays_put, wait_no_triggers};

#[test]
#[ignore = "needs the lab"]
fn the_short_form_lends_and_an_infinite_one_moves_for_good() {
    let lab = Lab::builder().nodes(2).flurm_toml(FAST_TIMER).start();
    let (offline, online) = (lab.offline(), lab.online());

    offline.reserve("flurm_beamline1_monday", "nodes=n1 starttime=now duration=120");
    let loan = offline.only_reservation();
    offline.reserve("flurm_beamline2_X", "nodes=n2 starttime=now duration=infinite");

    online.wait_open("n1");
    online.wait_open("n2");
    runs_a_job(&online, "beamline1", "n1");
    runs_a_job(&online, "beamline2", "n2");

    offline.wait_gone("n2");
    wait_no_triggers(&lab, "n2");
    stays_put(&lab.host("n2"), "online");

    assert!(offline.node("n1").is_parked());
    let return_trigger = online.only_reservation();
    assert_eq!((return_trigger.nodes.as_str(), Some(return_trigger.start)), ("n1", loan.end));
}

#[test]
#[ignore = "needs the lab"]
fn reservations_that_are_not_ours_are_ignored_whatever_their_names_hold() {
    let lab = Lab::builder().nodes(2).start();
    let offline = lab.offline();
    for name in [
        "flurm",
        "flurm_",
        "flurm_nowhere_1",
        "flurm_xyzzy_1",
        "FLURM_xyz_1",
        "not_flurm_xyz_1",
        "x ReservationName=flurm_xyz_1",
        "Zürich, 50%/a=b",
    ] {
        offline.reserve(name, "nodes=n1 starttime=now duration=60 flags=overlap");
    }
    offline.reserve("x Nodes=n1 ReservationName=flurm_xyz_2", "nodes=n2 starttime=now duration=60");
    let before = offline.reservations();

    for node in lab.nodes() {
        stays_put(&node, "offline");
        assert!(!offline.node(node.name()).is("DRAIN"));
    }
    assert_eq!(offline.reservations(), before);
}
