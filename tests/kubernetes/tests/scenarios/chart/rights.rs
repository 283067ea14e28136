//! What the chart's roles allow, and that each is enough for its mode.
//!
//! The role `Node` is the default, under which all other scenarios of the chart run.

use kubernetes_lab::{Site, wait_until};
use serde_json::json;

use super::install::{Installed, RELEASE, brisk_health};

/// `what` is a verb, a resource and perhaps a name, such as `create pods/exec ctld-0`.
fn may(site: &Installed, namespace: &str, what: &str) -> bool {
    let words: Vec<_> = what.split(' ').collect();
    let (resource, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let spec = json!({
        "user": format!("system:serviceaccount:{}:{RELEASE}", site.namespace()),
        "resourceAttributes": {
            "namespace": namespace,
            "verb": words[0],
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "name": words.get(2),
        },
    });
    let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let (status, answer) = site.lab().request("POST", reviews, &json!({"spec": spec}));
    assert_eq!(status, 201, "{answer}");
    serde_json::from_str::<serde_json::Value>(&answer).unwrap()["status"]["allowed"] == true
}

#[test]
#[ignore = "needs the lab"]
fn each_role_does_its_work_and_reaches_no_further() {
    let site = Installed::without_chart(Site::named("roles"));
    let own = site.namespace();
    site.install(&["--set=replicas=1"]);
    for what in ["create pods/exec any", "get secrets", "patch deployments.apps", "delete pods"] {
        assert!(may(&site, own, what) && !may(&site, "kube-system", what), "{what}");
    }

    site.upgrade("--set=remediation=Observe,workloads.enabled=false,slurmctldPods={ctld-0}");
    for what in ["create pods/exec worker", "get secrets", "delete pods", "patch nodes"] {
        assert!(!may(&site, own, what), "{what}");
    }
    let mut health = brisk_health();
    health["remediation"] = json!("Observe");
    site.watch(health);
    let hung = site.slurmctld();
    site.signal_slurmctld("STOP");
    site.await_condition("Remediating", "ObserveOnly");
    assert!(site.is_untouched(&hung));
    site.signal_slurmctld("CONT");

    site.upgrade("--set=remediation=Pod");
    assert!(!may(&site, "", "patch nodes"));
    site.change_spec(json!({"remediation": "Pod"}));
    site.await_healthy();
    site.signal_slurmctld("STOP");
    site.await_replacement(&hung);
    site.await_event("PodDeleted");
    site.await_healthy();
}

mod soak {
    use super::*;

    /// The lab treats this one system class as GKE treats both.
    #[test]
    #[ignore = "needs the lab"]
    fn two_releases_in_one_namespace_both_act_even_under_gkes_quota_rule() {
        let site = Installed::without_chart(Site::named("releases").without_slurm());
        let others =
            [1, 2].map(|_| Site::named("watched").without_slurm().controller_replicas(0).start());
        let [first, second] = others.each_ref().map(Site::namespace);
        let common = "--set=replicas=1,priorityClassName=system-node-critical";
        site.install(&[common, &format!("--set=watchNamespace={}", site.namespace())]);
        site.install_as(
            "second",
            &[common, &format!("--set=watchNamespaces={{{first},{second}}}")],
        );

        for each in [&*site, &others[0], &others[1]] {
            each.apply_health("any", json!({})).unwrap();
            each.await_condition_of("any", "Monitoring", "NoPod");
        }
        for each in &others {
            each.apply(include_str!("../../../../../deploy/examples/slurm-controller.yaml"));
            let resource = each.path("apis/health.slurm.io/v1", "slurmcontrollers/slurm");
            wait_until("the SlurmController is looked at", || {
                !each.lab().get(&resource)["status"].is_null()
            });
        }
    }
}
