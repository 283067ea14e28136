//! Which nodes flurm-reserve books. No node moves here.

use std::collections::BTreeSet;
use std::thread;

use slurm_lab::{Cluster, Lab};

use crate::steps::{CHECKS_BY_HAND, assert_refused, created};

fn booked_nodes(cluster: &Cluster) -> Vec<String> {
    let mut nodes: Vec<_> = cluster.reservations().into_iter().map(|one| one.nodes).collect();
    nodes.sort();
    nodes
}

#[test]
#[ignore = "needs the lab"]
fn only_enrolled_healthy_nodes_are_picked_and_the_soonest_free_first() {
    let lab = Lab::builder().nodes(5).enrolled(4).flurm_toml(CHECKS_BY_HAND).start();
    let (login, offline) = (lab.login(), lab.offline());
    offline.scontrol("update nodename=n1 state=drain reason='bad disk'");
    offline.occupy("-w n2 --time=120");
    offline.occupy("-w n3 --time=30");

    assert_refused(&login.fails("flurm-reserve -p xyz -n 4 -d 1"), 1, &["4", "3"]);
    let plan = login.ok("flurm-reserve -p xyz -n 1 -d 1 --dry-run");
    assert!(plan.contains("n4"), "{plan}");
    assert_eq!(offline.reservations(), []);

    let json = login.ok("flurm-reserve -p xyz -n 2 -d 1 --json");
    assert_eq!(booked_nodes(&offline), ["n3", "n4"]);
    for trigger in offline.reservations() {
        assert!(json.contains(&format!("\"{}\"", trigger.name)), "{json}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn two_bookings_at_once_never_share_a_node() {
    let lab = Lab::builder().nodes(3).flurm_toml(CHECKS_BY_HAND).start();
    let (login, offline) = (&lab.login(), lab.offline());
    let mut granted = 0;

    // Slurm refuses a second loan by itself, but not a second permanent move. Rivals for one
    // feature also want the same reservation names.
    let rivals = [
        ["-p beamline1 -d 1", "-p beamline2 -d 1"],
        ["-p xyz -d 1", "-p xyz -d 1"],
        ["-p beamline1 -d 1", "-p beamline2 --permanent"],
        ["-p beamline1 --permanent", "-p beamline2 --permanent"],
    ];
    for pair in rivals.iter().cycle().take(3 * rivals.len()) {
        let outputs = thread::scope(|scope| {
            let book = |terms| login.run(&format!("flurm-reserve {terms} -n 2 --start now+3600"));
            pair.map(|terms| scope.spawn(move || book(terms))).map(|rival| rival.join().unwrap())
        });
        let story = format!("{}{}", outputs[0], outputs[1]);
        let winners: Vec<_> = outputs.iter().filter(|output| output.succeeded()).collect();
        assert!(winners.len() <= 1, "three nodes went to two bookings of two:\n{story}");

        let triggers = offline.reservations();
        let nodes: BTreeSet<_> = triggers.iter().map(|trigger| &trigger.nodes).collect();
        assert_eq!(nodes.len(), 2 * winners.len(), "{story}{triggers:?}");
        assert_eq!(
            triggers.iter().map(|trigger| trigger.name.as_str()).collect::<BTreeSet<_>>(),
            winners.iter().flat_map(|winner| created(&winner.stdout)).collect(),
            "{story}"
        );
        granted += winners.len();
        for trigger in &triggers {
            offline.delete_reservation(&trigger.name);
        }
    }
    assert!(granted > 0, "every booking was refused");
}

#[test]
#[ignore = "needs the lab"]
fn a_booking_that_is_interrupted_is_whole_or_absent() {
    let lab = Lab::builder().nodes(3).flurm_toml(CHECKS_BY_HAND).start();
    let (login, offline) = (lab.login(), lab.offline());
    login.ok("ln -s /usr/bin/squeue /opt/squeue");
    login.write(
        "/opt/flurm/etc/flurm.toml",
        &format!("{CHECKS_BY_HAND}[cluster.offline]\nscontrol = '/opt/scontrol'"),
    );
    let book_with = |pattern: &str, mishap: &str| {
        let client =
            format!("#!/bin/sh\ncase \"$*\" in {pattern}) {mishap};; esac\nexec scontrol \"$@\"");
        login.write("/opt/scontrol", &client);
        login.run("flurm-reserve -p xyz -n 3 -d 1 --wait")
    };

    assert!(!book_with("*show*", "kill $PPID").succeeded());
    assert_eq!(offline.reservations(), []);
    assert_refused(&book_with("create*nodes=n3*", "exit 1"), 1, &["may yet create"]);
    assert_eq!(offline.reservations(), []);

    let late = book_with("create*nodes=n2*", "kill $PPID");
    assert_refused(&late, 1, &["interrupted", "in full"]);
    assert_eq!(created(&late.stdout).len(), 3);
    assert_eq!(booked_nodes(&offline), ["n1", "n2", "n3"]);
}
