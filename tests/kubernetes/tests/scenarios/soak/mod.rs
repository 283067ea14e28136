//! Scenarios that take long. They run only with `--long`.

mod detach;
mod platforms;
mod unattended;

use kubernetes_lab::{Site, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_slurmctld_that_its_service_has_dropped_is_cut_off_from_the_disk() {
    let site = Site::named("cut-off").own_nodes(2).start();
    site.watch(json!({}));
    let (queue, old) = (site.fill_queue(), site.slurmctld());

    site.lab().kill_kubelet(&old.node);

    site.await_replacement(&old);
    assert_eq!(site.status()["restarts"][0]["fault"], "CutOff");
    assert_eq!(site.queue(), queue);
    let error = site.exec_on_node(&old, "touch /state/slurm/late").unwrap_err();
    assert!(error.contains("Input/output error"), "{error}");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_where_restarts_keep_failing_is_left_and_handed_over() {
    let site = Site::named("bad-node").own_nodes(2).start();
    site.watch_closely(json!({"restarts": {"perNode": 1}}));
    let (queue, old) = (site.fill_queue(), site.slurmctld());
    let spare = site.nodes().iter().find(|&node| *node != old.node).unwrap();
    let subnet = old.ip.rsplit_once('.').unwrap().0;
    site.before_each_start(&format!("! grep -qF {subnet}. /etc/hosts || exit 1"));
    site.kubectl(&["cordon", spare]).unwrap();

    site.signal_slurmctld("KILL");
    wait_until("the restart is on the same node", || {
        site.pod(&old.name).is_some_and(|pod| pod.uid != old.uid && pod.node == old.node)
    });
    site.kubectl(&["uncordon", spare]).unwrap();

    wait_until("slurmctld has moved", || site.slurmctld().node == *spare);
    assert_eq!(site.queue(), queue);
    wait_until("the node is handed over", || {
        site.lab().node_is(&old.node, "SoperatorChecksNodeMaintenance")
    });
    assert!(!site.lab().node_is(&old.node, "SlurmNodeDrain"), "a live node drains itself");
}
