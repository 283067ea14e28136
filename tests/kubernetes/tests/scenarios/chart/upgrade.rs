//! From the last release to this one. `tests/kubernetes/run --part upgrade` provides that release.

mod soak {
    use std::collections::BTreeSet;

    use kubernetes_lab::{Site, holds_for, wait_until};
    use serde_json::json;

    use crate::chart::install::{DEPLOY, Installed, POD, RELEASE};
    use crate::chart::jobs::Receipts;

    /// Alone, since the CRDs are the old ones for a while.
    #[test]
    #[ignore = "needs the lab"]
    fn an_upgrade_from_the_last_release_restarts_nothing_and_keeps_the_volume() {
        let site = Installed::without_chart(Site::named("upgrade").without_slurm().alone());
        let old_deploy =
            std::env::var("FLURM_LAST_RELEASE").expect("tests/kubernetes/run sets it") + "/deploy";
        site.kubectl(&["apply", "--filename", &format!("{old_deploy}/crds")]).unwrap();
        let old_image = "--set=image.repository=localhost/last-release,image.tag=lab";
        site.helm_in_lab("install", RELEASE, &format!("{old_deploy}/chart"), &[old_image]);
        site.deploy("", json!({}));
        let (old, claim, receipts) = (site.pod(POD).unwrap(), site.claim(), Receipts::default());
        assert_eq!(receipts.submit(&site, 3).len(), 3);

        site.kubectl(&["apply", "--filename", &format!("{DEPLOY}/crds")]).unwrap();
        let watched = format!("--set=watchNamespaces={{{}}}", site.namespace());
        site.helm_in_lab("upgrade", RELEASE, &format!("{DEPLOY}/chart"), &[&watched]);

        wait_until("the new controller has written the StatefulSet", || {
            let set = site.object("apis/apps/v1", "statefulsets");
            set["metadata"]["annotations"]["health.slurm.io/applied-spec"].is_string()
        });
        holds_for(10, "slurmctld runs on", || site.is_untouched(&old));
        assert_eq!(site.await_slurm().container, old.container);
        assert_eq!(receipts.submit(&site, 3).len(), 3);

        // The next pod has the new guard, on the old guard's volume.
        site.kubectl(&["delete", "pod", POD, "--wait=false"]).unwrap();
        site.await_replacement(&old);
        site.await_slurm();
        wait_until("answers are durable", || {
            let status = site.status();
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == "Durable" && it["status"] == "True")
        });
        assert_eq!(site.claim()["metadata"]["uid"], claim["metadata"]["uid"]);
        assert_eq!(receipts.missing(&site), BTreeSet::new());
        site.uninstall();
    }
}
