//! Mistakes, changes, crashes and upgrades, none of which may cost the state.

use std::collections::BTreeSet;

use kubernetes_lab::{Site, holds_for, wait_for, wait_until};
use serde_json::{Value, json};

use super::faults::Story;
use super::install::{IMAGE, Installed, NAME, POD, brisk_health, on_shared_volume};
use super::jobs::Receipts;

const AUTH_SLURM: &str = "AuthType=auth/slurm\nCredType=cred/slurm";

#[test]
#[ignore = "needs the lab"]
fn what_is_missing_is_named_and_what_is_not_ours_is_left_alone() {
    let site = Installed::new(Site::named("mistakes").without_slurm());
    let says = |reason: &str, part: &str| {
        let message = site.await_reason("Reconciled", reason);
        assert!(message.contains(part), "{message}");
    };
    // Each step changes the spec, so that none waits for the next periodic pass.
    let size = std::cell::Cell::new(0);
    let apply = |mut spec: Value| {
        spec["size"] = json!(size.replace(size.get() + 1));
        site.apply_resource(spec).unwrap();
    };

    let refusal = site.apply_resource(json!({"storage": {}})).unwrap_err();
    assert!(refusal.contains("set either className or existingClaim"), "{refusal}");
    apply(json!({}));
    says("ConfigMissing", "slurm-config");
    site.apply_config("StateSaveLocation=/var/spool/slurmctld");
    apply(json!({}));
    says("ConfigInvalid", "StateSaveLocation=/run/slurmctld-guard/state");
    site.apply_config("");
    // The next mistake is there before this one is cured, so that no pass finds all in order.
    apply(json!({"storage": {"className": "nvme"}}));
    says("SecretMissing", "slurm-key");
    site.apply_key_and_worker();
    apply(json!({"storage": {"className": "nvme"}}));
    says("StorageClassMissing", "nvme");
    apply(json!({"storage": {"existingClaim": "old"}}));
    says("ClaimMissing", "old");
    apply(json!({"resources": {"requests": {"cpu": "lots"}}}));
    says("Refused", "StatefulSet");

    site.kubectl(&["create", "service", "clusterip", NAME, "--tcp=80"]).unwrap();
    let theirs = site.object("api/v1", "services");
    apply(json!({}));
    says("NotOwned", "Service");
    assert_eq!(site.object("api/v1", "services"), theirs);
    assert!(site.claim().is_null() && site.object("apis/apps/v1", "statefulsets").is_null());
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_restart_in_place_lets_a_stopped_slurmctld_save() {
        let site = Installed::new(Site::named("in-place").without_slurm());
        let mut health = brisk_health();
        health["restarts"] = json!({"inPlace": true, "hungGracePeriod": "5s"});
        site.deploy("", json!({"health": health}));
        site.await_healthy();
        let (pod, receipts) = (site.await_slurm(), Receipts::default());

        receipts.submit(&site, 5);
        let stop = "kill -STOP $(grep -lsx slurmctld /proc/[0-9]*/comm | cut -d/ -f3)";
        site.exec_on_node(&pod, stop).unwrap();

        site.await_event("ProcessEnded");
        site.await_healthy();
        assert!(site.is_untouched(&pod));
        assert_eq!(receipts.missing(&site), BTreeSet::new());
    }

    #[test]
    #[ignore = "needs the lab"]
    fn changes_drift_upgrades_and_removal_keep_the_queue() {
        let site = Installed::new(Site::named("changes").without_slurm());
        let spec = on_shared_volume();
        site.deploy(AUTH_SLURM, spec.clone());
        site.client("timeout 150 sbatch --wait --output=/dev/null --wrap=true").unwrap();
        let (receipts, claim) = (Receipts::default(), site.claim());
        let submit = || assert_eq!(receipts.submit(&site, 3).len(), 3);

        // A new config.
        site.apply_config(&format!("{AUTH_SLURM}\nPartitionName=added Nodes=worker"));
        submit();
        wait_until("Slurm has it", || site.client("sinfo").is_ok_and(|all| all.contains("added")));

        // An image that does not exist, and back.
        let mut mistaken = spec.clone();
        mistaken["image"] = json!("localhost/slurm:typo");
        submit();
        site.apply_resource(mistaken).unwrap();
        wait_until("the status names the image", || {
            site.await_reason("Ready", "PodNotReady").contains("slurm:typo")
        });
        site.apply_resource(spec.clone()).unwrap();
        let slurmctld = site.await_slurm();

        // An upgrade, after which the new controller repairs drift and restarts nothing.
        for node in ["n1", "n2"] {
            let tag = ["ctr", "--namespace=k8s.io", "images", "tag", "--force", IMAGE];
            site.lab()
                .run(&[&["exec", node], &tag[..], &[&IMAGE.replace("0.2.0", "next")]].concat());
        }
        site.upgrade("--set=image.tag=next");
        let drift = json!({"spec": {"publishNotReadyAddresses": false}});
        site.lab().patch(&site.path("api/v1", &format!("services/{NAME}")), &drift);
        site.kubectl(&["delete", "deployment", &format!("{NAME}-placeholder")]).unwrap();
        wait_until("the drift is repaired", || {
            site.object("api/v1", "services")["spec"]["publishNotReadyAddresses"] == true
                && site.kubectl(&["get", "deployment", &format!("{NAME}-placeholder")]).is_ok()
        });

        site.uninstall();
        holds_for(2, "slurmctld runs on", || site.is_untouched(&slurmctld));
        submit();

        // The claim outlives the resource, and the next one of that name finds it.
        site.kubectl(&["delete", "slurmcontroller", NAME]).unwrap();
        wait_until("slurmctld has gone", || site.pod(POD).is_none());
        site.install(&[]);
        site.apply_resource(spec).unwrap();
        site.await_slurm();
        assert_eq!(site.claim()["metadata"]["uid"], claim["metadata"]["uid"]);
        assert_eq!(receipts.missing(&site), BTreeSet::new());
        assert!(site.status()["lostJobs"].is_null());
    }

    #[test]
    #[ignore = "needs the lab"]
    fn jobs_lost_in_a_crash_are_named_exactly_and_their_ids_are_not_reused() {
        let site = Installed::new(Site::named("crash").without_slurm());
        site.deploy("", json!({"health": brisk_health(), "guard": {"durability": "Disabled"}}));
        let story = Story::guarded(&site);
        site.await_condition("Durable", "TurnedOff");

        // A save may fall between the last sbatch and the kill.
        let lost = wait_for("a crash loses jobs", || {
            Some(story.conclude().unwrap()).filter(|lost| !lost.is_empty())
        });

        let reported = story.reported();
        assert_eq!(&reported - &story.due_soon.lock().unwrap(), lost);
        let (first, last) = (lost.first().unwrap(), lost.last().unwrap());
        let script = format!("cat /run/slurmctld-guard/state/lost-jobs/term.*/job.{last}/script");
        assert!(site.exec(POD, &script).unwrap().contains("echo job-"));
        wait_until("one Event names them", || {
            let mut events = site.events();
            events.retain(|(reason, _)| reason == "JobsLost");
            events.len() == 1 && events[0].1.contains(&first.to_string())
        });
        wait_until("a metric counts them", || {
            site.replicas().iter().flat_map(|pod| [site.http(pod, "/metrics").1]).any(|metrics| {
                metrics.lines().any(|line| {
                    line.starts_with("slurm_health_lost_jobs{")
                        && line.ends_with(&format!(" {}", reported.len()))
                })
            })
        });
    }
}
