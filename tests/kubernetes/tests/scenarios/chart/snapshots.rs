//! Going back to an earlier state through a `SlurmController`.

mod soak {
    use std::collections::BTreeSet;
    use std::fs::File;
    use std::path::Path;
    use std::process::Command;

    use kubernetes_lab::{Site, wait_until};
    use serde_json::{Value, json};

    use crate::chart::install::{Installed, POD, brisk_health};
    use crate::chart::jobs::{Receipts, reported_lost};

    const GUARD: &str = "/run/slurmctld-guard/slurmctld-guard";

    #[test]
    #[ignore = "needs the lab"]
    fn a_corrupt_state_goes_back_to_a_snapshot_and_a_lost_volume_to_an_export() {
        let site = Installed::new(Site::named("snapshots").without_slurm());
        site.deploy("", spec(json!({})));
        let (kept, export) = (Receipts::default(), site.control_dir().join("state.tar.gz"));
        assert_eq!(kept.submit(&site, 3).len(), 3);
        let snapshot = site.exec(POD, &format!("{GUARD} snapshot take")).unwrap();
        let exported = guard(&site, &["export"]).stdout(File::create(&export).unwrap()).status();
        assert!(exported.unwrap().success());

        a_wrong_name_is_refused_and_slurmctld_runs_on(&site, &snapshot);
        a_corrupt_state_goes_back(&site, &snapshot);
        assert_eq!(kept.missing(&site), BTreeSet::new());
        a_new_volume_takes_the_export(&site, &export, &kept);
    }

    fn a_wrong_name_is_refused_and_slurmctld_runs_on(site: &Installed, snapshot: &str) {
        let before = site.pod(POD).unwrap();
        site.apply_resource(spec(json!({"restore": "yesterday"}))).unwrap();
        let message = site.await_reason("Reconciled", "SnapshotMissing");
        assert!(message.contains("yesterday") && message.contains(snapshot), "{message}");
        assert!(site.is_untouched(&before) && site.serves());

        site.apply_resource(spec(json!({}))).unwrap();
        site.await_reason("Reconciled", "Reconciled");
        assert!(site.is_untouched(&before));
    }

    fn a_corrupt_state_goes_back(site: &Installed, snapshot: &str) {
        let dropped = Receipts::default().submit(site, 2);
        assert_eq!(dropped.len(), 2);
        let corrupt = "slurmctld=$(grep -lsx slurmctld /proc/[0-9]*/comm | cut -d/ -f3)
            kill -STOP $slurmctld
            cd /run/slurmctld-guard/state
            for file in node_state node_state.old; do echo 'not a state of any Slurm' >$file; done
            kill -KILL $slurmctld";
        // The container may end before the script is heard of again.
        _ = site.exec_on_node(&site.pod(POD).unwrap(), corrupt);
        wait_until("the status says how to go back", || {
            let message = site.await_reason("Ready", "Exited");
            message.contains("fatal: ")
                && message.contains(&format!("restore the snapshot {snapshot}"))
        });

        site.apply_resource(spec(json!({"restore": snapshot}))).unwrap();

        site.await_slurm();
        wait_until("the dropped jobs are named", || reported_lost(site).iter().eq(&dropped));
        let next = Receipts::default().submit(site, 1);
        assert!(next[0] > dropped[1], "{next:?} after {dropped:?}");
    }

    fn a_new_volume_takes_the_export(site: &Installed, export: &Path, kept: &Receipts) {
        site.apply_resource(json!({"size": 0})).unwrap();
        wait_until("slurmctld has gone", || site.pod(POD).is_none());
        site.kubectl(&["delete", "persistentvolumeclaims", "--all"]).unwrap();
        site.apply_resource(spec(json!({"restore": "import"}))).unwrap();
        wait_until("the guard waits for the export", || {
            site.kubectl(&["logs", POD]).is_ok_and(|log| log.contains("has no state; waiting"))
        });

        let restored = guard(site, &["restore", "-"]).stdin(File::open(export).unwrap()).status();
        assert!(restored.unwrap().success());

        site.await_slurm();
        wait_until("the jobs are back", || kept.missing(site).is_empty());
        assert!(site.await_condition("Snapshots", "Taken").starts_with("the latest is 2"));
        site.client("scontrol release 1").unwrap();
        wait_until("one of them runs", || {
            site.client("squeue -h -t all -j 1 -o %T").is_ok_and(|state| state == "COMPLETED")
        });
    }

    fn spec(guard: Value) -> Value {
        let mut health = brisk_health();
        health["restarts"]["limit"] = json!(2);
        json!({"health": health, "guard": guard})
    }

    /// `slurmctld-guard snapshot`, as the manual has it run.
    fn guard(site: &Site, args: &[&str]) -> Command {
        let exec = ["kubectl", "--namespace", site.namespace(), "exec", "--stdin", POD, "--"];
        let mut command = site.lab().command(&[&exec[..], &[GUARD, "snapshot"], args].concat());
        command.stdin(std::process::Stdio::null());
        command
    }
}
