//! The state disk has to be taken from a node that still runs.

use std::fs;

use kubernetes_lab::{Site, Storage, holds_for, wait_for, wait_until};
use serde_json::json;

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

#[test]
#[ignore = "needs the lab"]
fn a_detach_that_never_ends_spares_the_neighbours_and_ends_in_a_power_off() {
    let site = Site::named("stuck-disk").own_nodes(2).start();
    site.watch_closely(json!({"nodes": {"removal": "Keep"}}));
    let (lab, queue, old) = (site.lab(), site.fill_queue(), site.slurmctld());
    site.apply(&include_str!("../../../manifests/bystander.yaml").replace("$NODE", &old.node));
    wait_for("the bystander runs", || site.pod("bystander").filter(|pod| pod.ready));
    lab.delay_detach(&site.state_volume(), f64::INFINITY);

    lab.partition(&old.node);

    site.await_condition("Remediating", "Detaching");
    // As Kubernetes would after 300 s. It still runs, so nothing may take its object away.
    site.kubectl(&["delete", "pod", "bystander", "--wait=false"]).unwrap();
    wait_until("the node is NotReady", || !lab.node_is(&old.node, "Ready"));
    holds_for(45, "the bystander is not force-deleted", || site.pod("bystander").is_some());
    assert!(site.await_condition("Remediating", "DetachStuck").contains(&old.node));
    site.await_event("DetachStuck");

    site.apply(include_str!("../../../manifests/power-off.yaml"));
    site.change_spec(json!({"fencing": {"powerOffCronJob": "power-off"}}));
    wait_until("the Job asks for a power-off", || site.control_dir().join("power-off").exists());
    lab.kill_node(&old.node);
    lab.delay_detach(&site.state_volume(), 0.0);
    fs::write(site.control_dir().join("is-off"), "").unwrap();

    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
}

#[test]
#[ignore = "needs the lab"]
fn for_ceph_the_taint_outlasts_a_slow_detach_and_stays_until_the_node_has_rebooted() {
    let site = Site::named("ceph").own_nodes(2).storage(Storage::Ceph).start();
    let fencing = json!({"exclusiveDrivers": ["rbd.csi.ceph.com.lab"]});
    site.watch_closely(json!({"fencing": fencing, "nodes": {"removal": "Keep"}}));
    let (lab, queue, old) = (site.lab(), site.fill_queue(), site.slurmctld());
    let is_tainted = || lab.taints(&old.node).iter().any(|key| key == OUT_OF_SERVICE);
    lab.delay_detach(&site.state_volume(), 15.0);

    lab.partition(&old.node);

    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
    lab.heal(&old.node);
    wait_until("the node is back", || {
        lab.node_is(&old.node, "Ready") && !lab.taints(&old.node).concat().contains("failed")
    });
    holds_for(10, "the taint stays", is_tainted);

    lab.kill_node(&old.node);
    lab.start_node(&old.node);
    wait_until("the taint is lifted", || !is_tainted());
}
