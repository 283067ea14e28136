use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::WorkloadOptions;
use super::config::Config;
use super::pass::Pods;
use super::progress::Progress;
use super::render::{Owner, Workload};

/// The StatefulSet that a controller of this version makes of these changes to a plain spec.
fn stateful_set(version: &str, changes: Value, existing: Option<&Value>) -> Value {
    let mut spec = json!({
        "image": "slurm:1",
        "runAsUser": 401,
        "storage": {"className": "ssd"},
        "config": {"configMapName": "conf"},
        "auth": {"secretName": "key"},
    });
    changes.as_object().unwrap().iter().for_each(|(key, value)| spec[key] = value.clone());
    let conf = "ClusterName=c\nSlurmctldHost=a-0\nStateSaveLocation=/run/slurmctld-guard/state";
    let files = BTreeMap::from([("slurm.conf".to_owned(), conf.to_owned())]);
    let workload = Workload {
        owner: Owner { name: "a", uid: "1" },
        spec: &serde_json::from_value(spec).unwrap(),
        options: &WorkloadOptions::new(version.to_owned(), "high".to_owned(), "low".to_owned()),
        config: Config::read(&files, "a").unwrap(),
        start: String::new(),
        claim_name: "a-state".to_owned(),
    };
    workload.stateful_set(&workload.guard_image(existing), false)
}

fn guard_image(set: &Value) -> &Value {
    &set["spec"]["template"]["spec"]["initContainers"][0]["image"]
}

#[test]
fn only_a_change_to_the_pod_restarts_slurmctld_and_brings_the_new_guard() {
    let old = stateful_set("v1", json!({}), None);
    for harmless in [json!({}), json!({"size": 3}), json!({"health": {"paused": true}})] {
        assert_eq!(stateful_set("v2", harmless, Some(&old)), old);
    }
    assert_eq!(guard_image(&stateful_set("v2", json!({"image": "slurm:2"}), Some(&old))), "v2");
    assert_eq!(guard_image(&stateful_set("v2", json!({"guardImage": "v3"}), Some(&old))), "v3");
}

/// If this has to change, an upgrade restarts every slurmctld: say so in the release's notes.
#[test]
fn the_pod_is_the_same_as_in_the_last_release() {
    let set = stateful_set("v1", json!({}), None);
    assert_eq!(set["metadata"]["annotations"]["health.slurm.io/revision"], "2c816b20dad68fe4");
}

#[test]
fn no_size_gives_a_second_slurmctld() {
    for (size, replicas) in [(0, 0), (1, 1), (100, 1)] {
        assert_eq!(stateful_set("v1", json!({"size": size}), None)["spec"]["replicas"], replicas);
    }
}

#[test]
fn a_placeholder_beside_slurmctld_is_moved_and_not_counted() {
    let pod = |role: &str, node: &str| {
        json!({
            "metadata": {"labels": {"health.slurm.io/role": role}},
            "spec": {"nodeName": node},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        })
    };
    let pods = [pod("placeholder", "n1"), pod("placeholder", "n2"), pod("slurmctld", "n2")];
    let pods = Pods(serde_json::from_value(json!(pods)).unwrap());
    let progress = Progress::of(None, &pods);
    assert_eq!((&progress.in_the_way[..], progress.ready_placeholders), (&pods.0[1..2], 1));
}

#[test]
fn a_budget_waits_two_minutes_for_a_placeholder_and_no_longer() {
    let labels = json!({"health.slurm.io/role": "placeholder"});
    let pending =
        json!([{"metadata": {"labels": labels, "creationTimestamp": "1970-01-01T00:00:00Z"}}]);
    let pods = Pods(serde_json::from_value(pending).unwrap());
    let after =
        |seconds| pods.expect_a_spare(chrono::DateTime::from_timestamp(seconds, 0).unwrap());
    assert_eq!((after(119), after(120)), (true, false));
}
