//! Recovery goes on without a person, or calls for one.

use kubernetes_lab::{Site, wait_until};
use serde_json::{Value, json};

const RESET: &str = "health.slurm.nebius.io/manual-reset";

#[test]
#[ignore = "needs the lab"]
fn a_container_that_never_starts_is_replaced_and_a_pod_that_is_never_created_is_reported() {
    let site = Site::named("never").start();
    site.watch_closely(json!({}));
    let old = site.slurmctld();
    let image = |image: &str| {
        let container = json!({"name": "slurmctld", "image": image, "imagePullPolicy": "Never"});
        let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
        site.kubectl(&["patch", "statefulset", "ctld", "--patch", &patch.to_string()]).unwrap();
    };
    image("localhost/absent:lab");
    wait_until("a pod has that image", || site.slurmctld().uid != old.uid);
    // The StatefulSet does not replace a pod that is not Ready, even for a good template.
    image("localhost/slurm:lab");
    site.kubectl(&["create", "quota", "full", "--hard=pods=0"]).unwrap();
    site.change_spec(json!({"startupTimeout": "10s"}));

    assert!(site.await_condition("Remediating", "Overdue").contains("StatefulSet"));
    site.await_event("Overdue");
    assert_eq!(site.status()["restarts"][0]["fault"], "NeverStarted");

    site.change_spec(json!({"startupTimeout": "5m"}));
    site.kubectl(&["delete", "quota", "full"]).unwrap();
    site.await_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn a_manual_reset_that_cannot_write_the_ledger_blocks_no_restart() {
    let site = Site::named("ledger").start();
    let (metadata, data) = (
        json!({"name": "slurm-health-node-ledger"}),
        json!({"ledger.v1.json": "{\"latched\": true}"}),
    );
    let ledger = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data, "immutable": true});
    site.apply(&ledger.to_string());
    site.watch_closely(json!({"remediation": "Pod"}));
    let old = site.slurmctld();

    site.lab().patch(&site.health_path(), &json!({"metadata": {"annotations": {RESET: "true"}}}));
    site.signal_slurmctld("STOP");

    site.await_replacement(&old);
    site.await_event("ActionFailed");
}

#[test]
#[ignore = "needs the lab"]
fn a_dead_zone_that_holds_the_first_leases_blocks_no_failover() {
    const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    let site = Site::named("zone").own_nodes(2).start();
    site.watch_closely(json!({}));
    let (lab, old) = (site.lab(), site.slurmctld());
    let namespace = lab.get(&format!("/api/v1/namespaces/{}", site.namespace()));
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": site.namespace(), "uid": namespace["metadata"]["uid"]});
    for index in 0..40 {
        let metadata =
            json!({"name": format!("a-{}-{index}", site.namespace()), "ownerReferences": [owner]});
        let spec = json!({"renewTime": "2026-01-01T00:00:00.000000Z"});
        assert_eq!(
            lab.request("POST", LEASES, &json!({"metadata": metadata, "spec": spec})).0,
            201
        );
    }

    lab.kill_node(&old.node);

    site.await_replacement(&old);
}

/// Refuses the exec that ends slurmctld, but not the probes.
const NO_KILLING: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}]
  validations: [{expression: \"!object.command.exists(word, word.contains('kill -s'))\", reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NAMESPACE}
spec: {policyName: $NAMESPACE, validationActions: [Deny]}
";

#[test]
#[ignore = "needs the lab"]
fn a_refused_restart_in_place_is_reported_and_the_pod_is_deleted() {
    let site = Site::named("refused").start();
    site.apply(NO_KILLING);
    site.watch_closely(json!({"restarts": {"inPlace": true}}));
    wait_until("the policy holds", || site.exec("ctld-0", ": kill -s").is_err());
    let old = site.slurmctld();

    site.signal_slurmctld("STOP");

    site.await_replacement(&old);
    let is_refusal =
        |(reason, note): &(String, String)| reason == "ActionFailed" && note.contains("pods/exec");
    assert!(site.events().iter().any(is_refusal), "{:?}", site.events());
}

#[test]
#[ignore = "needs the lab"]
fn a_handed_over_node_that_returns_is_used_only_when_no_other_is_left() {
    let site = Site::named("returned").own_nodes(2).start();
    site.watch_closely(json!({"nodes": {"silenceTimeout": "12s"}}));
    let (lab, first) = (site.lab(), site.slurmctld());
    lab.kill_node(&first.node);
    let second = site.await_replacement(&first);
    wait_until("the node is handed over", || lab.node_is(&first.node, "SlurmNodeDrain"));

    lab.start_node(&first.node);

    wait_until("only our taint is left", || {
        let taints = lab.node(&first.node)["spec"]["taints"].take();
        lab.node_is(&first.node, "Ready") && taints[1] == Value::Null
    });
    kubernetes_lab::holds_for(30, "it is no spare", || {
        site.status()["conditions"].to_string().contains("NoSpareNode")
            && lab.taints(&first.node) == ["health.slurm.io/failed"]
    });

    lab.kill_node(&second.node);
    assert_eq!(site.await_replacement(&second).node, first.node);
}
