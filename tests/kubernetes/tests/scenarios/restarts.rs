//! slurmctld fails on a healthy node.

use kubernetes_lab::{DeleteTap, Site, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn the_sample_resource_gets_a_stopped_slurmctld_replaced() {
    let site = Site::named("stopped").start();
    site.apply(include_str!("../../manifests/sample.yaml"));
    site.await_healthy();
    let (queue, old, status) = (site.fill_queue(), site.slurmctld(), site.status());
    assert_eq!([&status["podName"], &status["nodeName"]], [&old.name, &old.node]);
    assert!(status["lastPingCheck"].is_string() && status["lastSinfoCheck"].is_string());
    assert_eq!([&status["pingHealthy"], &status["sinfoHealthy"]], [true, true]);
    assert_eq!(status["consecutiveFailures"], 0);

    site.signal_slurmctld("STOP");

    wait_until("the status counts the failures", || {
        let status = site.status();
        status["overallHealthy"] == false && status["consecutiveFailures"].as_u64() > Some(0)
    });
    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
    site.await_healthy();
    assert_eq!(site.status()["restarts"][0]["fault"], "Unresponsive");
    assert_eq!(site.await_event("PodDeleted"), 1);

    let controller = site.leader();
    assert_eq!(site.http(&controller, "/healthz").0, 200);
    for line in [
        r#"action="PodDeleted",result="success"} 1"#,
        r#"type="Healthy",reason="Answering"} 1"#,
        r#"probe="sinfo"} 1"#,
    ] {
        // The Service may find the new pod a check later than the other probes do.
        wait_until(line, || site.http(&controller, "/metrics").1.contains(line));
    }
    let table = site.kubectl(&["get", "sch"]).unwrap();
    assert!(table.contains("FAILOVER") && table.contains("ctld-0"), "{table}");
}

#[test]
#[ignore = "needs the lab"]
fn a_pod_replaced_between_decision_and_delete_is_not_deleted() {
    let site = Site::named("replaced").controller_replicas(0).start();
    let tap = DeleteTap::start(&site);
    site.watch_closely(json!({}));
    let old = site.slurmctld();
    site.signal_slurmctld("STOP");
    let delete = tap.await_delete();
    assert_eq!(site.restarts(), 1, "the restart is recorded before it is done");

    site.kubectl(&["delete", "pod", &old.name, "--grace-period=1", "--wait=false"]).unwrap();
    let new = site.await_replacement(&old);

    assert_eq!(tap.deliver(&delete), "HTTP/1.1 409");
    site.await_healthy();
    assert!(site.is_untouched(&new));
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_stopped_munged_gets_the_pod_replaced() {
        let site = Site::named("munged").start();
        site.watch_closely(json!({"remediation": "Pod"}));
        let (queue, old) = (site.fill_queue(), site.slurmctld());

        site.signal_munged("STOP");

        site.await_replacement(&old);
        assert_eq!(site.queue(), queue);
        assert_eq!(site.status()["restarts"][0]["fault"], "Unresponsive");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_restart_in_place_keeps_the_pod_unless_slurmctld_survives_it() {
        let site = Site::named("in-place").start();
        site.watch_closely(json!({"restarts": {"inPlace": true, "hungGracePeriod": "1s"}}));
        let (queue, old) = (site.fill_queue(), site.slurmctld());
        let signals = || {
            let metrics = site.http(&site.leader(), "/metrics").1;
            let (_, rest) = metrics.split_once(r#""ProcessEnded",result="success"} "#).unwrap();
            rest.lines().next().unwrap().parse::<u32>().unwrap()
        };

        site.signal_slurmctld("STOP");

        site.await_event("ProcessEnded");
        wait_until("the container is another", || site.slurmctld().container != old.container);
        site.await_healthy();
        assert!(site.is_untouched(&old));
        assert_eq!(signals(), 1);
        assert_eq!(site.queue(), queue);

        // Without an init, slurmctld is the container's first process, and deaf to signals from inside.
        let container =
            json!({"name": "slurmctld", "command": ["/lab/boot"], "args": ["slurmctld", "-D"]});
        site.change_slurmctld(&json!({"containers": [container]}));
        let old = site.slurmctld();
        site.change_spec(json!({"restarts": {"hungGracePeriod": "2s"}}));
        site.await_healthy();
        // The pod that the change replaced is told to save, if it is slow to end.
        let earlier = signals();

        site.signal_container(&old, "STOP");

        site.await_replacement(&old);
        assert_eq!(site.queue(), queue);
        assert_eq!(site.restarts(), 2, "the attempt and the delete count as one");
        assert!(site.status()["restarts"][1]["process"].is_string());
        assert_eq!(signals(), earlier + 1, "it is sent once");
    }
}
