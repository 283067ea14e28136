//! A power cut empties what Slurm has not synced, and there is no guard to mend it.

#![expect(clippy::unwrap_used, reason = "shared steps fail as scenarios do")]

use kubernetes_lab::{Site, wait_until};
use serde_json::json;

/// Cuts the power once Slurm has saved three jobs, which are due as soon as it is back.
fn emptied_jobs_fail_alone_and_are_named(site: &Site, before_the_cut: &str) {
    site.watch_closely(json!({"nodes": {"silenceTimeout": "12s"}}));
    site.await_condition("FailoverReady", "Ready");
    let old = site.slurmctld();
    let submit = "sbatch --parsable --begin=now+15 --output=/tmp/out.%j --wrap=true --job-name";
    let ids = site.client(&format!("{submit} one; {submit} two; {submit} the-last")).unwrap();
    assert_eq!(ids, "1\n2\n3");
    site.await_saved("the-last");
    site.exec_on_node(&old, before_the_cut).unwrap();

    site.lab().kill_node(&old.node);

    wait_until("the jobs are named", || site.status()["lostJobs"]["recent"][0]["ids"] == "1-3");
    site.await_event("JobsLost");
    wait_until("each has failed", || {
        site.client("timeout 5 squeue -h -t all -o %T")
            .is_ok_and(|it| it == "FAILED\nFAILED\nFAILED")
    });
    site.client("timeout 150 sbatch --wait --output=/dev/null --wrap=true").unwrap();
    site.await_healthy();
    assert!(site.restarts() <= 2, "{}", site.status());
}

/// Makes `clustername` as young as it is just after a cluster's first start.
const FIRST_START: &str = "cd /state/slurm; cp -p clustername /dev/shm; rm clustername; cat /dev/shm/clustername >clustername";

#[test]
#[ignore = "needs the lab"]
fn slurm_serves_again_after_a_cut_has_emptied_job_scripts_and_clustername() {
    let site = Site::named("power-cut").own_nodes(2).start();
    emptied_jobs_fail_alone_and_are_named(&site, FIRST_START);
    assert!(site.client("cat /tmp/out.1").unwrap().contains("Submit it again"));
}

mod soak {
    use kubernetes_lab::{Operator, StandIn};

    use super::*;

    fn beside(operator: Operator, before_the_cut: &str) {
        let site = Site::named("power-cut").own_nodes(2).without_slurm().start();
        site.deploy_stand_in(&StandIn::new(operator));
        emptied_jobs_fail_alone_and_are_named(&site, before_the_cut);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn emptied_scripts_are_mended_in_soperators_pod() {
        beside(Operator::Soperator, "sync /state/slurm/clustername");
    }

    /// supervisord keeps the container running, and gives up on slurmctld within seconds.
    #[test]
    #[ignore = "needs the lab"]
    fn an_emptied_clustername_is_mended_in_slinkys_pod() {
        beside(Operator::Slinky, FIRST_START);
    }
}
