//! Remediation stops where it does not help.

use kubernetes_lab::{Site, holds_for, wait_for, wait_until};
use serde_json::json;

const RESET: &str = "health.slurm.nebius.io/manual-reset";

#[test]
#[ignore = "needs the lab"]
fn a_slurmctld_that_crashes_on_every_start_stops_at_the_budget() {
    let site = Site::named("crash-loop").start();
    site.watch_closely(json!({"restarts": {"limit": 2}}));
    let queue = site.fill_queue();
    // Each start notes what the state holds, and then dies.
    site.before_each_start(
        "find /state -type f | sort | xargs sha256sum | sha256sum >>/control/seen; exit 1",
    );
    site.signal_slurmctld("KILL");

    assert!(site.await_condition("Remediating", "RestartBudgetSpent").contains(RESET));
    let last = site.slurmctld();
    holds_for(8, "the last pod stays", || site.is_untouched(&last));
    assert_eq!((site.restarts(), site.slurmctld_pods_created()), (2, 3));
    let seen = std::fs::read_to_string(site.control_dir().join("seen")).unwrap();
    let states: Vec<_> = seen.lines().collect();
    assert!(states.len() >= 3 && states.iter().all(|state| *state == states[0]), "{seen}");

    site.before_each_start("");
    reset(&site);
    site.await_healthy();
    assert_eq!(site.queue(), queue);
}

fn reset(site: &Site) {
    site.lab().patch(&site.health_path(), &json!({"metadata": {"annotations": {RESET: "true"}}}));
    wait_until("the annotation is consumed", || {
        site.lab().get(&site.health_path())["metadata"]["annotations"][RESET].is_null()
    });
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_third_node_removal_is_blocked_until_the_annotation() {
        let site = Site::named("node-budget").own_nodes(4).start();
        let nodes = json!({"removal": "Delete", "cooldown": "0s", "silenceTimeout": "12s"});
        site.watch_closely(json!({"nodes": nodes}));
        let lab = site.lab();
        let lose_node = || {
            site.await_healthy();
            let old = site.slurmctld();
            lab.kill_node(&old.node);
            site.await_replacement(&old);
            old.node
        };
        for _ in 0..2 {
            let node = lose_node();
            wait_until("the node is deleted", || lab.node(&node).is_null());
        }

        let third = lose_node();
        assert!(site.await_condition("NodeRemovalBlocked", "LimitReached").contains(RESET));

        let first_leader = site.leader();
        site.kubectl(&["delete", "slurmcontrollerhealths", "--all"]).unwrap();
        site.kubectl(&["delete", "pod", &first_leader.name]).unwrap();
        wait_for("a new leader", || Some(site.leader()).filter(|pod| pod.uid != first_leader.uid));
        site.watch_closely(json!({"nodes": nodes}));
        site.await_condition("NodeRemovalBlocked", "LimitReached");
        holds_for(15, "the third node stays", || !lab.node(&third).is_null());

        reset(&site);
        wait_until("the third node is deleted", || lab.node(&third).is_null());
    }
}
