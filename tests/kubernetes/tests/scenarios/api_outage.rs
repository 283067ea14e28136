//! The API server fails.

use kubernetes_lab::{Site, holds_for, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_paused_api_server_deletes_nothing() {
    let site = Site::named("api-pause").controller_replicas(2).alone().start();
    site.watch_closely(json!({"nodes": {"silenceTimeout": "12s"}}));
    let (pod, worker, leader) = (site.slurmctld(), site.pod("worker").unwrap(), site.leader());
    let leads = || {
        let get = format!(
            "exec 3<>/dev/tcp/{}/8080; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3",
            leader.ip
        );
        !site.exec_on_node(&worker, &get).unwrap().contains("slurm_health_leader 0")
    };
    assert!(leads());

    site.lab().with_api_paused(|| {
        wait_until("the leader steps down", || !leads());
        // By then every node's Lease is older than silenceTimeout.
        holds_for(8, "Slurm serves", || site.exec_on_node(&worker, "sinfo").is_ok());
    });

    site.await_condition("Monitoring", "ApiUnavailable");
    site.await_healthy();
    assert!(site.is_untouched(&pod));
    assert_eq!(site.restarts(), 0);
    assert!(site.lab().taints(&pod.node).is_empty());
}
