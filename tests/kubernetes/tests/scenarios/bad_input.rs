//! Specs, pods and roles that are wrong.

use kubernetes_lab::Site;
use serde_json::{Value, json};

#[test]
#[ignore = "needs the lab"]
fn the_api_server_refuses_an_invalid_spec() {
    let site = Site::named("invalid").without_slurm().controller_replicas(0).start();
    let selector = |labels: Value| json!({"target": {"selector": {"matchLabels": labels}}});
    for (spec, complaint) in [
        (json!({"checkInterval": "soon"}), "must be a duration such as"),
        (json!({"checkInterval": "0s"}), "checkInterval must be at least 1s"),
        (json!({"probeTimeout": "1m"}), "lateAnswerTimeout must not be shorter"),
        (json!({"failureThreshold": 0}), "greater than or equal to 1"),
        (json!({"remediation": "Reboot"}), r#"supported values: "Observe", "Pod", "Node""#),
        (json!({"checkIntervall": "5s"}), "unknown field"),
        (json!({"nodes": {"silenceTimeout": "5s"}}), "renews only every 10s"),
        (json!({"nodes": {"cooldown": "48h"}}), "cooldown must not be longer than window"),
        (selector(json!({})), "would match every pod"),
        (selector(json!({"a,b": "c"})), "the name of a label"),
        (selector(json!({"a": "b,c"})), "should match"),
    ] {
        let error = site.apply_health("bad", spec.clone()).unwrap_err();
        assert!(error.contains(complaint), "{spec}: {error}");
    }

    site.apply_health("empty", json!({})).unwrap();
    let spec = site.lab().get(&site.health_path_of("empty"))["spec"].take();
    assert_eq!(spec["checkInterval"], "15s");
    assert_eq!(spec["failureThreshold"], 3);
    assert_eq!(spec["nodes"]["cooldown"], "30m");
    assert_eq!(spec["nodes"]["maxRemovals"], 2);
}

/// A pod that runs no Slurm, and has no shell.
fn idle_pod(site: &Site, name: &str, labels: Value) {
    let containers = json!([{"name": "slurmctld", "image": "localhost/pause:lab"}]);
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels},
        "spec": {"containers": containers, "nodeName": "n1", "dnsPolicy": "Default"},
    });
    site.apply(&pod.to_string());
}

fn soperator_labels(kind: &str) -> Value {
    json!({
        "app.kubernetes.io/name": "slurmcluster",
        "app.kubernetes.io/component": "controller",
        "slurm.nebius.ai/controller-type": kind,
    })
}

#[test]
#[ignore = "needs the lab"]
fn what_cannot_be_watched_gives_a_condition_and_delays_nothing_else() {
    let site = Site::named("unwatchable").start();
    idle_pod(&site, "placeholder", soperator_labels("placeholder"));
    let target = |labels: Value| json!({"target": {"selector": {"matchLabels": labels}}});
    for (name, spec, reason, message) in [
        ("none", target(json!({"app": "absent"})), "NoPod", "spec.target.selector"),
        ("container", json!({"target": {"container": "x"}}), "InvalidSpec", "no container 'x'"),
        ("shell", target(soperator_labels("placeholder")), "MissingProgram", "'sh'"),
    ] {
        site.apply_health(name, spec).unwrap();
        assert!(site.await_condition_of(name, "Monitoring", reason).contains(message));
    }

    site.watch_closely(json!({}));
    let pod = site.slurmctld();
    assert_eq!(site.status()["podName"], "ctld-0", "a placeholder is not the pod");

    site.exec_on_node(&pod, "mv /usr/bin/sinfo /usr/bin/sinfo.away").unwrap();
    assert!(site.await_condition("Monitoring", "MissingProgram").contains("'sinfo'"));

    idle_pod(&site, "controller-0", soperator_labels("main"));
    assert!(site.await_condition("Monitoring", "SeveralPods").contains("controller-0, ctld-0"));
    assert!(site.is_untouched(&pod));
    assert_eq!(site.restarts(), 0);
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_missing_permission_is_named() {
        let site = Site::named("forbidden").start();
        site.watch_closely(json!({}));
        let pod = site.slurmctld();

        let binding = format!("clusterrolebinding/{}", site.namespace());
        site.kubectl(&["delete", &binding]).unwrap();
        assert!(site.await_condition("Monitoring", "Forbidden").contains("not allowed to get"));

        let account = format!("--serviceaccount={}:controller", site.namespace());
        let read = ["--verb=get,list", "--resource=nodes,persistentvolumes,volumeattachments"];
        site.kubectl(&[&["create", "clusterrole", site.namespace()], &read[..]].concat()).unwrap();
        let role = format!("--clusterrole={}", site.namespace());
        site.kubectl(&["create", "clusterrolebinding", site.namespace(), &role, &account]).unwrap();
        site.change_spec(json!({"nodes": {"removal": "Delete"}}));
        kubernetes_lab::wait_until("the status names what only an outage would need", || {
            site.await_condition("FailoverReady", "Forbidden")
                .contains("watch nodes, patch nodes, delete")
        });
        assert!(site.is_untouched(&pod));
    }
}
