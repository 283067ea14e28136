//! What other platforms, and their upkeep, ask of a `SlurmController`.

mod soak {
    use std::collections::BTreeSet;

    use kubernetes_lab::{Site, wait_for, wait_until};
    use serde_json::json;

    use crate::chart::install::{Installed, NAME, POD};
    use crate::chart::jobs::Receipts;

    /// The scenario plays OpenShift, which assigns the ids and adds the user to /etc/passwd.
    #[test]
    #[ignore = "needs the lab"]
    fn slurm_runs_restricted_under_a_uid_that_the_cluster_assigns() {
        const UID: u32 = 1_000_650_000;
        let site = Installed::without_chart(Site::named("restricted").without_slurm());
        site.apply_config("SlurmUser=assigned");
        let users = format!("root:x:0:0::/:/bin/sh\nassigned:x:{UID}:0::/:/bin/sh\n");
        site.kubectl(&["create", "configmap", "users", &format!("--from-literal=passwd={users}")])
            .unwrap();
        site.apply_key_and_worker_with(&format!("useradd --uid {UID} --gid 0 assigned"));
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = format!("/api/v1/namespaces/{}", site.namespace());
        site.lab().patch(&namespace, &json!({"metadata": {"labels": labels}}));
        site.install(&["--set=podLabels.team=hpc"]);
        site.apply_resource(json!({
            "runAsUser": null,
            "size": 2,
            "podLabels": {"team": "hpc", "health.slurm.io/role": "mine"},
            "podAnnotations": {"linkerd.io/inject": "disabled"},
            "volumes": [{"name": "users", "configMap": {"name": "users"}}],
            "volumeMounts": [{"name": "users", "mountPath": "/etc/passwd", "subPath": "passwd"}],
        }))
        .unwrap();
        site.await_reason("Ready", "NoUser");

        let ids = json!({"runAsUser": UID, "fsGroup": UID});
        let patch = json!({"spec": {"template": {"spec": {"securityContext": ids}}}});
        for object in [format!("statefulsets/{NAME}"), format!("deployments/{NAME}-placeholder")] {
            site.lab().patch(&site.path("apis/apps/v1", &object), &patch);
        }

        site.await_slurm();
        site.await_placeholders(1);
        site.client("timeout 150 sbatch --wait --output=/dev/null --wrap=true").unwrap();
        assert_eq!(site.exec(POD, "id -u").unwrap(), UID.to_string());
        assert_eq!(site.pods("team=hpc").iter().filter(|pod| !pod.terminating).count(), 4);
        let pod = site.lab().get(&site.path("api/v1", &format!("pods/{POD}")));
        assert_eq!(pod["metadata"]["annotations"]["linkerd.io/inject"], "disabled");
    }

    /// The lab's network is IPv4, so the pod's address is swapped by hand, and only loopback is used.
    #[test]
    #[ignore = "needs the lab"]
    fn the_probes_reach_a_slurmctld_that_has_only_ipv6() {
        let site = Installed::new(Site::named("ipv6").without_slurm());
        site.apply_config("CommunicationParameters=EnableIPv6,DisableIPv4");
        site.apply_key_and_worker();
        site.apply_resource(json!({})).unwrap();
        let pod =
            wait_for("the pod has an address", || site.pod(POD).filter(|pod| !pod.ip.is_empty()));
        let swap = format!(
            "for net in /run/netns/*; do
                 nsenter --net=$net ip -brief address | grep -qF ' {}/' || continue
                 nsenter --net=$net sh -ec 'ip address add fd00::2/64 dev eth0 nodad; ip -4 address flush eth0'
             done",
            pod.ip
        );
        site.lab().run(&["exec", &pod.node, "sh", "-ec", &swap]);

        site.await_reason("Ready", "Ready");
        wait_until("ping and sinfo answer", || site.status()["overallHealthy"] == true);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_drain_waits_for_a_spare_node_but_not_for_ever() {
        let site = Installed::new(Site::named("budget").own_nodes(2).without_slurm());
        site.deploy("", json!({"size": 2}));
        let spare = site.await_placeholders(1).remove(0).node;
        let (old, receipts) = (site.pod(POD).unwrap(), Receipts::default());
        let drain = |node: &str, timeout: &str| {
            site.kubectl(&["drain", node, "--delete-emptydir-data", timeout])
        };
        let may_evict = || {
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": POD}});
            let path = site.path("api/v1", &format!("pods/{POD}/eviction?dryRun=All"));
            site.lab().request("POST", &path, &eviction).0 == 201
        };
        wait_until("slurmctld may be evicted", may_evict);
        assert_eq!(receipts.submit(&site, 3).len(), 3);

        drain(&old.node, "--timeout=150s").unwrap();
        assert_eq!(site.await_replacement(&old).node, spare);
        assert_eq!(receipts.missing(&site), BTreeSet::new());

        let budget = || site.object("apis/policy/v1", "poddisruptionbudgets");
        wait_until("the last node is held", || {
            budget()["status"]["currentHealthy"] == 1 && !may_evict()
        });
        drain(&spare, "--timeout=300s").unwrap();
        assert_eq!(budget()["spec"]["minAvailable"], 0);
    }
}
