//! The controller inside another program: `health-kube/examples/operator.rs`.

use kubernetes_lab::{Site, wait_until};
use serde_json::json;

/// What the operator's own work needs, besides the controller's rights.
const RIGHTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator}
rules:
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: controller}]
";

#[test]
#[ignore = "needs the lab"]
fn an_operator_that_embeds_the_controller_replaces_a_hung_slurmctld_and_shuts_down() {
    let site = Site::named("embedded").controller_replicas(0).start();
    let program = std::env::var("FLURM_OPERATOR_EXAMPLE").expect("tests/kubernetes/run sets it");
    site.lab().load(&site.lab().image("operator", program.as_ref()), "n1");
    site.apply(RIGHTS);
    let container = json!({"name": "controller", "image": "localhost/operator:lab", "args": []});
    let pod = json!({"nodeName": "n1", "containers": [container]});
    let patch = json!({"spec": {"replicas": 1, "template": {"spec": pod}}}).to_string();
    site.kubectl(&["patch", "deployment", "controller", "--patch", &patch]).unwrap();
    site.await_condition_of("ctld", "Remediating", "Healthy");
    let (queue, old) = (site.fill_queue(), site.slurmctld());

    site.signal_slurmctld("STOP");

    site.await_replacement(&old);
    assert_eq!(site.queue(), queue);
    site.await_event("PodDeleted");

    site.kubectl(&["scale", "deployment", "controller", "--replicas=0"]).unwrap();
    let lease = site.path("apis/coordination.k8s.io/v1", "leases/slurm-health-controller");
    wait_until("the Lease is given up", || {
        site.lab().get(&lease)["spec"]["holderIdentity"].is_null()
    });
}
