//! On a shared volume only the guard keeps a second slurmctld out.

use std::collections::BTreeSet;
use std::fs;

use kubernetes_lab::{Site, Storage, holds_for, wait_until};
use serde_json::json;

use super::faults::{Fault, Story, Violation};
use super::install::{DEPLOY, Installed, NAME, POD, brisk_health, on_shared_volume};

fn guarded_site(name: &str) -> Installed {
    let site = Installed::new(Site::named(name).own_nodes(2).without_slurm());
    site.deploy("", on_shared_volume());
    site
}

/// What goes wrong in the lab's plain Slurm.
pub fn without_the_guard(fault: Fault) -> Result<BTreeSet<u64>, Violation> {
    let site = Site::named("unguarded").own_nodes(2).storage(Storage::Shared);
    Story::unguarded(&site.controller_replicas(0).start()).tell(fault)
}

#[test]
#[ignore = "needs the lab"]
fn a_slurmctld_that_is_still_alive_hands_over_and_loses_nothing() {
    let site = guarded_site("alive");
    let story = Story::guarded(&site);

    assert_eq!(story.tell(Fault::DeadKubelet), Ok(BTreeSet::new()));
    assert_eq!(story.tell(Fault::Partition), Ok(BTreeSet::new()));
}

#[test]
#[ignore = "needs the lab"]
fn a_frozen_or_dead_node_loses_no_job() {
    let site = guarded_site("silent");
    let story = Story::guarded(&site);

    assert_eq!(story.tell(Fault::FrozenMidSave), Ok(BTreeSet::new()));
    // Its successor also shows that the woken slurmctld left the state readable.
    assert_eq!(story.tell(Fault::DeadNode), Ok(BTreeSet::new()));
}

/// Also the one scenario in which the chart watches every namespace.
pub fn api_outage(seconds: u64) {
    let site = Installed::without_chart(Site::named("outage").without_slurm().alone());
    site.install(&["--set=allNamespaces=true"]);
    site.deploy("", on_shared_volume());
    let (slurmctld, worker) = (site.pod(POD).unwrap(), site.pod("worker").unwrap());

    site.lab().with_api_paused(|| {
        holds_for(seconds, "Slurm runs jobs", || {
            site.exec_on_node(&worker, "timeout 90 sbatch --wait --output=/dev/null --wrap=true")
                .is_ok()
        });
    });

    let checked = site.status()["lastPingCheck"].take();
    wait_until("the controller is back", || site.status()["lastPingCheck"] != checked);
    site.await_condition("Monitoring", "Probing");
    assert_eq!(site.await_slurm().container, slurmctld.container);
    assert_eq!(site.status()["probes"]["guard"]["term"], json!(1), "{NAME} was restarted");
    site.uninstall();
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn without_the_guard_a_partition_ends_with_two_writers() {
        assert_eq!(without_the_guard(Fault::Partition), Err(Violation::TwoWriters));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_recipe_guards_a_pod_that_is_not_ours() {
        let site = Installed::new(Site::named("recipe").storage(Storage::Shared));
        site.watch(brisk_health());
        let (queue, old) = (site.fill_queue(), site.slurmctld());
        let no_fence = || site.status()["conditions"].to_string().contains("there is no fence");
        assert!(no_fence());

        let patch = fs::read_to_string(format!("{DEPLOY}/examples/guard-patch.yaml")).unwrap();
        let patch = patch.replace("/var/spool/slurmctld", "/state/slurm");
        site.before_each_start(
            "sed -i s,/state/slurm,/run/slurmctld-guard/state, /etc/slurm/slurm.conf",
        );
        let patch = patch.replace("/usr/local/bin/entrypoint.sh", "env");
        site.kubectl(&["patch", "statefulset", "ctld", "--patch", &patch]).unwrap();

        site.await_replacement(&old);
        assert_eq!(site.queue(), queue);
        wait_until("the guard counts as a fence", || !no_fence());
        Story::with_guard(&site, "ctld-0", site.state_volume()).conclude().unwrap();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn an_api_outage_of_two_lease_timeouts_does_not_interrupt_slurm() {
        api_outage(20);
    }
}
