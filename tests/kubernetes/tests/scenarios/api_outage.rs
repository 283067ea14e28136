//! The API server fails.

use kubernetes_lab::{Pod, Site, holds_for, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_paused_api_server_deletes_nothing() {
    let site = Site::named("api-pause").controller_replicas(2).alone().start();
    site.watch_closely(json!({"nodes": {"silenceTimeout": "12s"}}));
    let (pod, worker, leader) = (site.slurmctld(), site.pod("worker").unwrap(), site.leader());
    let shows = |replica: &Pod, text: &str| {
        let get = format!(
            "exec 3<>/dev/tcp/{}/8080; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3",
            replica.ip
        );
        site.exec_on_node(&worker, &get).unwrap().contains(text)
    };
    // Either may lead afterwards, and the status shows an outage only for some seconds.
    let replicas = site.controllers();
    let both_show = |reason| replicas.iter().all(|it| shows(it, &format!("reason=\"{reason}\"")));
    assert!(shows(&leader, "slurm_health_leader 1"));

    site.lab().with_api_paused(|| {
        wait_until("the leader steps down", || shows(&leader, "slurm_health_leader 0"));
        // By then every node's Lease is older than silenceTimeout.
        holds_for(8, "Slurm serves", || site.exec_on_node(&worker, "sinfo").is_ok());
        wait_until("both replicas miss the API server", || both_show("ApiUnavailable"));
    });

    wait_until("both replicas trust what they see again", || both_show("Probing"));
    wait_until("one leads", || replicas.iter().any(|it| shows(it, "slurm_health_leader 1")));
    site.await_healthy();
    assert!(site.is_untouched(&pod));
    assert_eq!(site.restarts(), 0);
    assert!(site.lab().taints(&pod.node).is_empty());
}
