//! slurmctld's node fails.

use std::fs;

use kubernetes_lab::{Site, Storage, holds_for, wait_for, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_dead_node_that_held_our_leader_too_gives_one_replacement() {
    let site = Site::named("dead-node").own_nodes(2);
    let site = site.controller_replicas(2).controller_on_own_nodes().start();
    let lab = site.lab();
    site.watch(json!({}));
    assert!(site.await_condition("FailoverReady", "Ready").contains("ExclusiveVolume"));
    let (queue, old) = (site.fill_queue(), site.slurmctld());
    site.apply(&include_str!("../../manifests/bystander.yaml").replace("$NODE", &old.node));
    let bystander =
        wait_for("the bystander runs", || site.pod("bystander").filter(|pod| pod.ready));
    wait_until("our leader shares slurmctld's node", || {
        let leader = site.leader();
        if leader.node != old.node {
            site.kubectl(&["delete", "pod", &leader.name]).unwrap();
        }
        leader.node == old.node
    });
    wait_until("the standby is ready", || {
        site.controllers().iter().filter(|pod| pod.ready && !pod.terminating).count() == 2
    });

    lab.kill_node(&old.node);

    let new = site.await_replacement(&old);
    assert_ne!(new.node, old.node);
    assert_eq!(site.queue(), queue);
    let mut early = site.events().into_iter().take_while(|(reason, _)| reason != "FailingOver");
    assert!(!early.any(|(reason, _)| reason == "ServiceUnreachable"), "the Service was blamed");
    wait_until("the node is handed over to soperatorchecks", || {
        ["SoperatorChecksNodeMaintenance", "SlurmNodeDrain"]
            .iter()
            .all(|c| lab.node_is(&old.node, c))
    });
    assert_eq!(lab.taints(&old.node), ["health.slurm.io/failed"]);

    lab.start_node(&old.node);
    let withdrawn = ["SoperatorChecksNodeMaintenance", "SlurmNodeDrain"]
        .map(|kind| json!({"type": kind, "status": "False"}));
    let patch = json!({"status": {"conditions": withdrawn}}).to_string();
    site.kubectl(&["patch", "node", &old.node, "--subresource=status", "--patch", &patch]).unwrap();
    wait_until("our taints are gone", || lab.taints(&old.node).is_empty());
    site.await_healthy();
    assert!(site.is_untouched(&bystander) && site.is_untouched(&new));
    assert_eq!((site.restarts(), site.slurmctld_pods_created()), (1, 2));
}

#[test]
#[ignore = "needs the lab"]
fn without_a_fence_the_pod_stays_until_a_job_has_powered_the_node_off() {
    let site = Site::named("job-fence").own_nodes(2).storage(Storage::Shared).start();
    let conditions =
        json!({"conditions": [{"type": "Replace", "reason": "Asked"}], "unfencedAfter": "12s"});
    site.watch_closely(json!({"nodes": {"handOver": conditions}}));
    assert!(site.await_condition("FailoverReady", "NoFence").contains("powerOffCronJob"));
    let (queue, old) = (site.fill_queue(), site.slurmctld());

    // The old slurmctld runs on, and can still write the state.
    site.lab().partition(&old.node);

    assert!(site.await_condition("Remediating", "NoFence").contains("may still write the state"));
    // Deleting its Node would start a second slurmctld.
    holds_for(5, "the node stays", || !site.lab().node_is(&old.node, "Replace"));
    site.change_spec(json!({"nodes": {"handOver": {"unfenced": true}}}));
    wait_until("the node is handed over", || site.lab().node_is(&old.node, "Replace"));
    assert!(site.is_untouched(&old));

    site.apply(include_str!("../../manifests/power-off.yaml"));
    site.change_spec(json!({"fencing": {"powerOffCronJob": "power-off"}}));
    let asked = wait_for("the Job asks for a power-off", || {
        fs::read_to_string(site.control_dir().join("power-off")).ok().filter(|s| s.ends_with('\n'))
    });
    assert_eq!(asked.trim(), old.node);
    site.await_condition("Remediating", "PowerOffRunning");
    assert!(site.is_untouched(&old));
    site.lab().kill_node(&old.node);
    fs::write(site.control_dir().join("is-off"), "").unwrap();

    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_stalled_disk_is_left_behind_even_if_our_leader_is_killed_on_the_way() {
        let site = Site::named("stall").own_nodes(2).controller_replicas(2).start();
        let restarts = json!({"gracePeriod": "2s", "terminatingTimeout": "5s"});
        site.watch_closely(json!({"stallTimeout": "15s", "restarts": restarts}));
        let (queue, old) = (site.fill_queue(), site.slurmctld());

        site.lab().run(&["freeze", &site.state_volume()]);
        // The next write hangs while it holds slurmctld's locks.
        site.client("timeout 3 sbatch --hold --wrap=true").unwrap_err();

        site.await_condition("Remediating", "Stalling");
        let status = site.status();
        assert_eq!([&status["pingHealthy"], &status["overallHealthy"]], [true, false], "{status}");
        wait_until("the pod is deleted", || !site.is_untouched(&old));
        assert_eq!(site.status()["restarts"][0]["fault"], "Stalled");
        site.kill_container(&site.leader());

        // A process that waits for its disk survives SIGKILL, so only the fence ends this.
        let new = site.await_replacement(&old);
        assert_ne!(new.node, old.node);
        assert_eq!(site.queue(), queue);
        site.await_healthy();
        wait_until("the node is handed over", || {
            site.lab().node_is(&old.node, "SoperatorChecksNodeMaintenance")
        });
        assert_eq!((site.restarts(), site.slurmctld_pods_created()), (1, 2));
    }
}
