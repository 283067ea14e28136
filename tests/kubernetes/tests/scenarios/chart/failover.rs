//! The definition of done, at default settings on an exclusive disk.

use kubernetes_lab::{Site, wait_until};
use serde_json::json;

use super::install::{Installed, POD, text};
use super::jobs::Receipts;

#[test]
#[ignore = "needs the lab"]
fn one_resource_gives_a_slurm_that_outlives_its_node_in_a_full_cluster() {
    let site = Installed::new(Site::named("full").own_nodes(2).without_slurm());
    // Each node has room for one slurmctld and one bystander, and nothing else.
    for node in site.nodes() {
        let capacity = json!({"status": {"capacity": {"lab.example/slot": "2"}}});
        site.lab().patch(&format!("/api/v1/nodes/{node}/status"), &capacity);
    }
    let slot = json!({"limits": {"lab.example/slot": "1"}});
    site.deploy("", json!({"size": 2, "resources": slot}));
    let placeholder = site.await_placeholders(1).remove(0);
    for node in site.nodes() {
        let container = json!({"name": "c", "image": "localhost/pause:lab", "resources": slot});
        let spec = json!({"nodeName": node, "containers": [container]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node}, "spec": spec});
        site.apply(&pod.to_string());
    }
    site.client("timeout 150 sbatch --wait --output=/tmp/out --wrap='echo ran'").unwrap();
    assert_eq!(site.client("cat /tmp/out").unwrap(), "ran");

    // The state is on a ReadWriteOnce disk of the class that was asked for.
    let claim = site.claim();
    assert_eq!(claim["spec"]["storageClassName"], "exclusive");
    assert_eq!(claim["spec"]["accessModes"], json!(["ReadWriteOnce"]));
    let device = site.exec(POD, "df --output=source /run/slurmctld-guard/state/job_state").unwrap();
    assert!(device.contains("/dev/loop"), "{device}");

    // The pod has a high priority and a liveness probe that passes.
    let spec = site.lab().get(&site.path("api/v1", &format!("pods/{POD}")))["spec"].take();
    assert_eq!(spec["priority"], 1_000_000_000);
    let probe = spec["containers"][0]["livenessProbe"]["exec"]["command"].as_array().unwrap();
    let probe: Vec<_> = probe.iter().map(text).collect();
    assert!(site.exec(POD, &probe.join(" ")).unwrap().ends_with("is UP"));

    // The status has all that kube-state-metrics is told to read.
    let statuses = json!([
        site.status(),
        site.object("apis/health.slurm.io/v1", "slurmcontrollers")["status"]
    ]);
    let config = include_str!("../../../../../deploy/examples/kube-state-metrics.yaml");
    for field in config.split("path: [status, ").skip(1).filter_map(|rest| rest.split(']').next()) {
        assert!(!(statuses[0][field].is_null() && statuses[1][field].is_null()), "{field}");
    }

    // The health checks have the pod recreated, and the node handed over to be.
    site.client("sbatch --exclusive --output=/dev/null --wrap='sleep 3600' -J first").unwrap();
    wait_until("the job runs", || site.queue().concat().contains("RUNNING"));
    let receipts = Receipts::default();
    assert_eq!(receipts.submit(&site, 2).len(), 2);
    wait_until("Slurm has saved the queue", || {
        site.exec(POD, "cd /run/slurmctld-guard/state; grep -qa job-0-2 job_state; sync -f .")
            .is_ok()
    });
    site.await_condition("FailoverReady", "Ready");
    let (old, queue) = (site.pod(POD).unwrap(), site.queue());
    let bystander = site.pod(&placeholder.node).unwrap();

    site.lab().kill_node(&old.node);

    assert_eq!(site.await_replacement(&old).node, placeholder.node);
    let query =
        format!("events?fieldSelector=reason=Preempted,involvedObject.uid={}", placeholder.uid);
    assert_eq!(site.lab().list(&site.path("api/v1", &query)).len(), 1);
    assert!(site.is_untouched(&bystander));
    assert_eq!((site.queue(), receipts.missing(&site).len()), (queue, 0));
    wait_until("the node is handed over", || {
        site.lab().node_is(&old.node, "SoperatorChecksNodeMaintenance")
    });
}
