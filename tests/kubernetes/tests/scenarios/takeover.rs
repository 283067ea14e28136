//! The node fails under the guard.

use kubernetes_lab::{Site, Storage, wait_for, wait_until};
use serde_json::json;

/// With a `silenceTimeout` that no scenario would outlast, only an early takeover can pass.
#[test]
#[ignore = "needs the lab"]
fn the_takeover_does_not_wait_for_the_nodes_lease_but_the_hand_over_does() {
    let site = Site::named("takeover").own_nodes(2).storage(Storage::Shared).start();
    site.add_guard(4);
    site.watch(json!({"pulseInterval": "1s", "nodes": {"silenceTimeout": "1h"}}));
    site.await_condition("FailoverReady", "Ready");
    let (queue, old) = (site.fill_queue(), site.slurmctld());

    site.lab().kill_node(&old.node);

    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
    site.await_condition("NodeRemovalBlocked", "BlameUnproven");
    site.change_spec(json!({"nodes": {"silenceTimeout": "12s"}}));
    wait_until("the node is handed over", || {
        site.lab().node_is(&old.node, "SoperatorChecksNodeMaintenance")
    });
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_successor_that_lands_on_a_second_dead_node_is_moved_on() {
        let site = Site::named("second-node").own_nodes(3).storage(Storage::Shared).start();
        site.add_guard(4);
        site.watch_closely(json!({"nodes": {"silenceTimeout": "12s"}}));
        site.await_condition("FailoverReady", "Ready");
        let (queue, old) = (site.fill_queue(), site.slurmctld());
        let others: Vec<_> = site.nodes().iter().filter(|node| **node != old.node).collect();
        site.kubectl(&["cordon", others[1]]).unwrap();

        site.lab().kill_node(others[0]);
        site.lab().kill_node(&old.node);

        let second = wait_for("the successor is on the second dead node", || {
            site.pod(&old.name).filter(|pod| pod.node == *others[0])
        });
        site.kubectl(&["uncordon", others[1]]).unwrap();
        assert_eq!(site.await_replacement(&second).node, *others[1]);
        assert_eq!(site.queue(), queue);
    }
}
