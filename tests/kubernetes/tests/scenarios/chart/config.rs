//! Edits of the config and of the spec, good and bad, none of which may cost slurmctld.

use std::collections::BTreeSet;

use kubernetes_lab::{Site, wait_until};
use serde_json::{Value, json};

use super::install::{Installed, POD, text};
use super::jobs::Receipts;

#[test]
#[ignore = "needs the lab"]
fn slurmctld_stays_on_the_last_config_that_worked() {
    let site = Installed::new(Site::named("config").without_slurm());
    site.deploy("", json!({}));
    let receipts = Receipts::default();
    assert_eq!(receipts.submit(&site, 3).len(), 3);

    a_good_edit_is_loaded_in_place(&site);
    a_new_cluster_name_is_refused(&site);
    a_misspelt_setting_is_refused_in_slurms_words(&site);
    a_new_pod_starts_on_the_good_config(&site);
    what_only_slurmctld_finds_fatal_is_taken_back(&site);
    a_refused_edit_leaves_the_one_before_it_on_trial(&site);
    refused_edits_hold_up_no_others(&site);

    assert_eq!(receipts.missing(&site), BTreeSet::new());
}

fn a_good_edit_is_loaded_in_place(site: &Installed) {
    let before = site.pod(POD).unwrap();
    site.apply_config("PartitionName=good Nodes=worker");
    await_partition(site, "good");
    site.await_reason("Reconciled", "Reconciled");
    assert_eq!(site.pod(POD).unwrap().container, before.container);
}

fn a_new_cluster_name_is_refused(site: &Installed) {
    let before = site.pod(POD).unwrap();
    site.apply_config("ClusterName=other");
    assert_shown(site, "ConfigInvalid", "CLUSTER NAME MISMATCH");
    assert!(site.is_untouched(&before) && site.serves());
}

fn a_misspelt_setting_is_refused_in_slurms_words(site: &Installed) {
    let before = site.pod(POD).unwrap();
    site.apply_config("MaxJobCuont=5 # it's \"$(text)\"");
    assert_shown(site, "ConfigRejected", "MaxJobCuont");
    assert_shown(site, "ConfigRejected", "fatal: Unable to process configuration file");
    assert_eq!(site.pod(POD).unwrap().container, before.container);
    assert!(site.serves());
}

fn a_new_pod_starts_on_the_good_config(site: &Installed) {
    let before = site.pod(POD).unwrap();
    site.apply_config("StateSaveLocation=/nowhere");
    site.await_reason("Reconciled", "ConfigInvalid");
    site.kubectl(&["delete", "pod", POD, "--wait=false"]).unwrap();
    site.await_replacement(&before);
    await_partition(site, "good");
}

fn what_only_slurmctld_finds_fatal_is_taken_back(site: &Installed) {
    site.await_reason("Ready", "Ready");
    site.apply_config("PartitionName=bad Nodes=nobody");
    assert_shown(site, "ConfigRejected", "fatal: Invalid node names in partition bad");
    await_partition(site, "good");
}

fn a_refused_edit_leaves_the_one_before_it_on_trial(site: &Installed) {
    let before = site.await_slurm();
    // This needs a new pod, which makes its trial long enough for the next edit to fall into.
    site.apply_config("PartitionName=tried Nodes=worker\nCommunicationParameters=keepalivetime=60");
    wait_until("the trial has begun", || !site.is_untouched(&before));
    site.apply_config("StateSaveLocation=/nowhere");
    site.await_reason("Reconciled", "ConfigInvalid");
    await_partition(site, "tried");
    site.apply_config("");
    site.await_reason("Reconciled", "Reconciled");
}

fn refused_edits_hold_up_no_others(site: &Installed) {
    site.apply_config("PartitionName=good Nodes=worker");
    let before = site.await_slurm();
    let mut edits = json!({
        "storage": {"className": "exclusive", "size": "128Mi"},
        "clusterIP": "10.96.0.2",
        "resources": {"requests": {"cpu": "lots"}},
    });
    site.apply_resource(edits.clone()).unwrap();
    site.await_reason("Reconciled", "Refused");

    site.apply_config("PartitionName=later Nodes=worker");
    await_partition(site, "later");
    for cure in ["set storage.size back to 256Mi", "restore clusterIP", "StatefulSet"] {
        assert_shown(site, "Refused", cure);
    }
    assert!(site.is_untouched(&before));

    // A new key needs a new pod, which is made as the last one was.
    site.kubectl(&["create", "secret", "generic", "jwt", &format!("--from-literal={JWT}")])
        .unwrap();
    edits["auth"] = json!({"secretName": "slurm-key", "jwtSecretName": "jwt"});
    site.apply_resource(edits).unwrap();
    site.apply_config("AuthAltTypes=auth/jwt\nAuthAltParameters=jwt_key=/etc/slurm/jwt_hs256.key");
    site.await_replacement(&before);
    wait_until("slurmctld signs tokens", || {
        site.client("scontrol token").is_ok_and(|token| token.starts_with("SLURM_JWT="))
    });
}

const JWT: &str = "jwt_hs256.key=the-key-of-a-throw-away-lab-0123456789";

fn await_partition(site: &Installed, name: &str) {
    wait_until(&format!("Slurm has the partition {name}"), || {
        site.client(&format!("timeout 5 scontrol show partition {name}")).is_ok()
    });
}

/// In the condition, `kubectl get`, an Event, and the metric that the alert reads.
#[track_caller]
fn assert_shown(site: &Installed, reason: &str, words: &str) {
    wait_until(&format!("the condition says {words}"), || {
        site.await_reason("Reconciled", reason).contains(words)
    });
    assert!(site.kubectl(&["get", "slurmcontrollers"]).unwrap().contains(reason));
    let events =
        site.path("apis/events.k8s.io/v1", &format!("events?fieldSelector=reason={reason}"));
    let warns = |event: &Value| event["type"] == "Warning" && text(&event["note"]).contains(words);
    wait_until("an Event says it", || site.lab().list(&events).iter().any(warns));
    let series = format!(r#"type="Reconciled",reason="{reason}"}} 0"#);
    wait_until("a metric says it", || {
        site.replicas().iter().any(|pod| site.http(pod, "/metrics").1.contains(&series))
    });
}

mod soak {
    use kubernetes_lab::holds_for;

    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_first_config_that_is_fatal_is_explained_and_can_be_mended() {
        let site = Installed::new(Site::named("first-config").without_slurm());
        site.apply_config("PartitionName=bad Nodes=nobody");
        site.apply_key_and_worker();
        site.apply_resource(json!({})).unwrap();
        assert!(site.await_reason("Ready", "Exited").contains("fatal: Invalid node names"));

        site.apply_config("");
        let before = site.await_slurm();

        // Nor does a new pod need the user's objects.
        site.await_reason("Reconciled", "Reconciled");
        site.kubectl(&["delete", "configmap/slurm-config", "secret/slurm-key"]).unwrap();
        site.await_reason("Reconciled", "ConfigMissing");
        site.kubectl(&["delete", "pod", POD, "--wait=false"]).unwrap();
        site.await_replacement(&before);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_stopped_cluster_can_be_given_a_new_name_and_a_new_claim() {
        let site = Installed::new(Site::named("rename").without_slurm());
        site.deploy("", json!({}));
        site.apply_config("ClusterName=other");
        site.await_reason("Reconciled", "ConfigInvalid");
        site.apply_resource(json!({"size": 0})).unwrap();
        site.await_reason("Reconciled", "Reconciled");
        wait_until("slurmctld has gone", || site.pod(POD).is_none());

        site.kubectl(&["delete", "persistentvolumeclaims", "--all"]).unwrap();
        site.apply_resource(json!({})).unwrap();

        site.await_reason("Ready", "Ready");
        site.await_reason("Reconciled", "Reconciled");
        let name = site.exec(POD, "cat /run/slurmctld-guard/state/clustername").unwrap();
        assert!(name.starts_with("other"), "{name}");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_resource_at_rest_is_neither_read_nor_written() {
        let site = Installed::new(Site::named("at-rest").without_slurm().alone());
        site.deploy("", json!({"size": 2}));
        site.await_placeholders(1);
        site.await_reason("Reconciled", "Reconciled");
        // Every pass starts by getting the resource.
        let passes = || {
            let metrics = site.lab().request("GET", "/metrics", &Value::Null).1;
            let parts =
                ["apiserver_request_total{", r#"resource="slurmcontrollers""#, r#"verb="GET""#];
            let lines = metrics.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
            lines.collect::<String>()
        };
        // The last changes are still being worked off.
        holds_for(10, "Slurm serves", || site.serves());
        let before = passes();
        assert!(!before.is_empty());
        holds_for(60, "Slurm serves", || site.serves());
        assert_eq!(passes(), before);
    }
}
