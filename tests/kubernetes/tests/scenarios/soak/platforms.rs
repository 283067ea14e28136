//! What operators, meshes and upgrades put around slurmctld and the controller.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use kubernetes_lab::{Operator, Site, StandIn, wait_until};
use serde_json::json;

#[test]
#[ignore = "needs the lab"]
fn a_proxy_that_answers_for_a_dead_port_does_not_hide_a_crash_loop() {
    let site = Site::named("mesh").start();
    let old = site.slurmctld();
    site.add_mesh_proxy(&old);
    site.watch_closely(json!({}));

    site.before_each_start("exit 1");
    site.signal_slurmctld("KILL");

    wait_until("the pod is deleted", || !site.is_untouched(&old));
    assert_eq!(site.status()["restarts"][0]["fault"], "Crashing");
}

#[test]
#[ignore = "needs the lab"]
fn slinkys_headless_service_does_not_hide_that_clients_are_cut_off() {
    let site = Site::named("slinky-service").own_nodes(2).without_slurm().start();
    site.deploy_stand_in(&StandIn::new(Operator::Slinky));
    site.watch(json!({}));
    let (queue, old) = (site.fill_queue(), site.slurmctld());

    site.lab().kill_kubelet(&old.node);

    site.await_replacement(&old);
    assert_eq!(site.status()["restarts"][0]["fault"], "CutOff");
    assert_eq!(site.queue(), queue);
}

#[test]
#[ignore = "needs the lab"]
fn kruises_webhook_on_slurmctlds_node_is_a_gap_before_any_outage() {
    let site = Site::named("kruise").own_nodes(2).start();
    let run_on = |nodes: &[String]| {
        let endpoint = |node| json!({"addresses": ["10.78.0.9"], "nodeName": node});
        let labels = json!({"kubernetes.io/service-name": "kruise-webhook-service"});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "kruise", "labels": labels},
            "addressType": "IPv4",
            "endpoints": nodes.iter().map(endpoint).collect::<Vec<_>>(),
        });
        site.apply(&slice.to_string());
    };
    run_on(&[site.slurmctld().node]);
    site.watch(json!({}));
    assert!(site.await_condition("FailoverReady", "WebhookOnSameNode").contains("another node"));

    run_on(site.nodes());
    site.change_spec(json!({"checkInterval": "5s"}));
    site.await_condition("FailoverReady", "Ready");
}

#[test]
#[ignore = "needs the lab"]
fn a_crd_that_drops_a_part_of_the_status_is_named() {
    const CRD: &str = "crd/slurmcontrollerhealths.health.slurm.io";
    let site = Site::named("stale-crd").alone().start();
    site.watch_closely(json!({}));
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let rename = |from: &str, to: &str| {
        let patch = json!([{"op": "move", "from": format!("{fields}/{from}"), "path": format!("{fields}/{to}")}]);
        site.kubectl(&["patch", CRD, "--type=json", "--patch", &patch.to_string()]).unwrap();
    };

    rename("serviceHealthy", "unused");
    let said = std::panic::catch_unwind(|| site.await_condition("Monitoring", "StaleCrd"));
    rename("unused", "serviceHealthy");

    assert!(said.unwrap().contains("slurm-health-controller crd"));
    site.await_condition("Monitoring", "Probing");
}

/// Counts what both replicas ask for, probes and status included, beyond what they do with no resource.
#[test]
#[ignore = "needs the lab"]
fn a_healthy_resource_costs_at_most_twenty_requests_a_minute() {
    let site = Site::named("requests").controller_replicas(2).start();
    let per_minute = |minutes: u32| {
        let before = site.controller_requests().len();
        sleep(Duration::from_secs(60) * minutes);
        let mut rates = BTreeMap::<String, f64>::new();
        for request in site.controller_requests().split_off(before) {
            *rates.entry(request).or_default() += 1.0 / f64::from(minutes);
        }
        println!("requests a minute: {rates:.1?}");
        rates.values().sum::<f64>()
    };
    let idle = per_minute(1);
    site.watch(json!({}));
    wait_until("the Service has been found", || site.status()["serviceHealthy"] == true);
    site.await_condition("Monitoring", "Probing");

    let cost = per_minute(5) - idle;

    println!("{cost:.1} requests a minute, on top of {idle:.1}");
    assert!(idle > 0.0 && cost <= 20.0, "{cost}");
}
