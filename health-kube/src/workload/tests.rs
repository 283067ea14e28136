use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use serde_json::{Value, json};

use super::config::Config;
use super::desired::Workload;
use super::owner::Owner;
use super::pass::Pods;
use super::progress::Progress;
use super::slurmctld::Slurmctld;
use crate::options::WorkloadOptions;

/// The StatefulSet that a controller of this version makes of these changes to a plain spec.
fn stateful_set(version: &str, changes: Value, existing: Option<&Value>) -> Value {
    with_workload(version, changes, |workload| {
        workload.stateful_set(&workload.guard_image(existing.map(typed).as_ref()), false)
    })
}

fn with_workload<T>(version: &str, changes: Value, use_it: impl FnOnce(&Workload) -> T) -> T {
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
    use_it(&workload)
}

fn typed(set: &Value) -> StatefulSet {
    serde_json::from_value(set.clone()).unwrap()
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
fn a_pod_of_the_last_release_runs_on_until_the_user_changes_something() {
    let pod = Slurmctld { mounts_originals: true, ..Slurmctld::default() };
    let spares = |changes, set: &Value| {
        with_workload("v2", changes, |it| it.spares(&pod, Some(&typed(set))))
    };
    // What that release gave the plain spec. Never change it.
    let stored =
        json!({"metadata": {"annotations": {"health.slurm.io/revision": "b8a2d6b34cfbc651"}}});
    let held = with_workload("v2", json!({}), |workload| workload.stateful_set("v2", true));
    for set in [stored, held] {
        assert!(spares(json!({}), &set) && spares(json!({"size": 3}), &set));
        assert!(!spares(json!({"image": "slurm:2"}), &set));
        assert!(!spares(json!({"podAnnotations": {"a": "b"}}), &set));
    }
}

#[test]
fn an_outdated_pod_is_deleted_only_if_it_has_not_started() {
    let set = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 2, "updateRevision": "new"}});
    for (revision, started, deleted) in [("old", false, 1), ("old", true, 0), ("new", false, 0)] {
        let labels =
            json!({"health.slurm.io/role": "slurmctld", "controller-revision-hash": revision});
        let container = json!({"name": "slurmctld", "started": started, "state": {"running": {}}});
        let pod =
            json!({"metadata": {"labels": labels}, "status": {"containerStatuses": [container]}});
        let pods = Pods(vec![serde_json::from_value(pod).unwrap()]);
        assert_eq!(Progress::of(Some(&typed(&set)), &pods).in_the_way.len(), deleted);
    }
}

#[test]
fn a_pod_that_an_upgrade_has_spared_outlasts_a_restart_of_its_kubelet() {
    let set = json!({
        "metadata": {"generation": 2},
        "spec": {"updateStrategy": {"type": "OnDelete"}},
        "status": {"observedGeneration": 2, "updateRevision": "new"},
    });
    let running = json!({"running": {"startedAt": "2026-05-27T21:10:00Z"}});
    for (state, deleted) in [(running, 0), (json!({"waiting": {}}), 1)] {
        let labels =
            json!({"health.slurm.io/role": "slurmctld", "controller-revision-hash": "old"});
        let container = json!({"name": "slurmctld", "started": false, "state": state});
        let pod =
            json!({"metadata": {"labels": labels}, "status": {"containerStatuses": [container]}});
        let pods = Pods(vec![serde_json::from_value(pod).unwrap()]);
        assert_eq!(Progress::of(Some(&typed(&set)), &pods).in_the_way.len(), deleted);
    }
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
    let after = |seconds| pods.await_a_spare(chrono::DateTime::from_timestamp(seconds, 0).unwrap());
    assert_eq!((after(119), after(120)), (true, false));
}
