//! Things look wrong, and nothing may be deleted.

use kubernetes_lab::{Site, holds_for, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_slurmctld_that_serves_without_its_kubelet_is_left_alone() {
    let site = Site::named("no-kubelet").own_nodes(2).start();
    let service = site.path("api/v1", "services/ctld");
    site.lab().patch(&service, &json!({"spec": {"publishNotReadyAddresses": true}}));
    site.watch(json!({"nodes": {"cutOffTimeout": "2s"}}));
    site.await_condition("FailoverReady", "Ready");
    let pod = site.slurmctld();

    site.lab().kill_kubelet(&pod.node);

    site.await_condition("Remediating", "KubeletDown");
    assert_eq!(site.status()["kubeletHealthy"], false);
    wait_until("Kubernetes gives the pod up", || !site.slurmctld().ready);
    holds_for(10, "the pod stays", || site.is_untouched(&pod));
    site.client("sinfo").unwrap();
    assert_eq!(site.restarts(), 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_slow_start_observe_mode_and_pause_delete_nothing() {
    let site = Site::named("observe").start();
    site.watch_closely(json!({}));
    let pod = site.slurmctld();

    site.before_each_start("until [ -e /control/go ]; do sleep 1; done");
    site.kubectl(&["delete", "pod", &pod.name]).unwrap();
    site.await_condition("Remediating", "Starting");
    let pod = site.slurmctld();
    wait_until("the threshold is well passed", || {
        site.status()["consecutiveFailures"].as_u64() > Some(4)
    });
    assert!(site.is_untouched(&pod));
    std::fs::write(site.control_dir().join("go"), "").unwrap();

    site.change_spec(json!({"remediation": "Observe"}));
    site.await_healthy();
    site.signal_slurmctld("STOP");
    assert!(
        site.await_condition("Remediating", "ObserveOnly").contains("would restart pod ctld-0")
    );

    site.change_spec(json!({"remediation": "Node", "paused": true}));
    site.await_condition("Remediating", "Paused");
    holds_for(3, "the pod stays", || site.is_untouched(&pod));
    assert_eq!(site.restarts(), 0);
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn neither_a_flood_nor_a_broken_service_deletes_the_pod() {
        let site = Site::named("slow").start();
        site.watch(json!({"checkInterval": "3s"}));
        let pod = site.slurmctld();

        // A lab's slurmctld outruns any flood, so it also gets the processor only part of the time.
        let flood =
            "for _ in {1..40}; do timeout 25 nice sh -c 'while :; do squeue; done' & done; wait";
        let starve = "p=$(</run/slurmctld.pid); \
                  for _ in {1..4}; do kill -STOP $p; sleep 6; kill -CONT $p; sleep 1; done";
        std::thread::scope(|scope| {
            scope.spawn(|| site.client(&format!("exec >/dev/null 2>&1; {flood}")));
            scope.spawn(|| site.exec_on_node(&pod, starve).unwrap());
        });
        site.await_event("NotAnswering");
        site.await_healthy();

        wait_until("the Service probe is armed", || site.status()["serviceHealthy"] == true);
        let service = site.path("api/v1", "services/ctld");
        site.lab().patch(&service, &json!({"spec": {"ports": [{"port": 6817, "targetPort": 1}]}}));
        site.await_condition("Healthy", "ServiceUnreachable");
        assert!(!site.serves());
        holds_for(10, "the pod stays", || site.is_untouched(&pod));
        assert_eq!(site.restarts(), 0);
    }
}
