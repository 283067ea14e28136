//! slurmctld is moved while nothing is wrong.

#![expect(clippy::unwrap_used, reason = "shared steps fail as scenarios do")]

use kubernetes_lab::{Operator, Site, StandIn, Storage, wait_until};
use serde_json::json;

/// Slurm saves at most every 5 s, so only a clean end keeps all of these jobs.
fn moves_at_no_cost(site: &Site, start: impl FnOnce(&str)) {
    site.await_healthy();
    site.await_condition("FailoverReady", "Ready");
    let old = site.slurmctld();
    start(&old.node);
    let submit = "while timeout 2 sbatch --parsable --hold --wrap=true && [ $SECONDS -lt 40 ]; do sleep 0.3; done";
    let acknowledged = site.client(submit).unwrap();

    assert_ne!(site.await_replacement(&old).node, old.node);
    let queue = site.client("squeue -h -o %i").unwrap();
    let lost: Vec<_> =
        acknowledged.lines().filter(|id| queue.lines().all(|it| it != *id)).collect();
    assert!(lost.is_empty(), "{lost:?}");
    site.await_healthy();
    wait_until("our taints are gone", || !site.lab().taints(&old.node).concat().contains("health"));
    assert_eq!(site.restarts(), 0);
    assert!(!site.lab().node_is(&old.node, "SoperatorChecksNodeMaintenance"));
}

/// Its first process is a shell, which passes no SIGTERM on.
fn soperators_site(name: &str) -> Site {
    let site = Site::named(name).own_nodes(2).without_slurm().start();
    site.deploy_stand_in(&StandIn::new(Operator::Soperator).storage(Storage::Exclusive));
    site.watch(json!({}));
    site
}

#[test]
#[ignore = "needs the lab"]
fn a_switchover_loses_no_job_and_spends_no_budget() {
    let site = soperators_site("switchover");
    site.change_spec(json!({"paused": true}));
    site.request_switchover();
    site.await_event("SwitchoverRefused");
    site.change_spec(json!({"paused": false}));

    moves_at_no_cost(&site, |_| site.request_switchover());

    assert_eq!([site.await_event("ProcessEnded"), site.await_event("SwitchedOver")], [1, 1]);
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_drain_loses_no_job_and_spends_no_budget() {
        let site = soperators_site("drain");
        std::thread::scope(|scope| {
            let site = &site;
            moves_at_no_cost(site, |node| {
                let node = node.to_owned();
                scope.spawn(move || {
                    site.kubectl(&["drain", &node, "--delete-emptydir-data"]).unwrap()
                });
            });
        });
        site.await_event("ProcessEnded");
    }
}
