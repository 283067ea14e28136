//! A hung slurmctld and a dead node, in pods shaped like Soperator's and Slinky's.

use kubernetes_lab::{Operator, Site, StandIn, holds_for, wait_until};
use serde_json::json;

fn start(name: &str, stand_in: &StandIn) -> Site {
    let site = Site::named(name).own_nodes(2).without_slurm().start();
    site.deploy_stand_in(stand_in);
    site
}

/// At the default settings, with one restart for each fault.
fn outlives_a_hang_and_a_dead_node(name: &str, stand_in: &StandIn) {
    let site = start(name, stand_in);
    site.watch(json!({}));
    let (queue, hung) = (site.fill_queue(), site.slurmctld());

    site.signal_slurmctld("STOP");

    let doomed = site.await_replacement(&hung);
    assert_eq!(site.queue(), queue);
    site.await_healthy();
    site.await_condition("FailoverReady", "Ready");
    wait_until("the Service is probed", || site.status()["serviceHealthy"] == true);

    site.lab().kill_node(&doomed.node);

    assert_ne!(site.await_replacement(&doomed).node, doomed.node);
    assert_eq!(site.queue(), queue);
    site.await_healthy();
    assert_eq!(site.restarts(), 2);
}

#[test]
#[ignore = "needs the lab"]
fn guarded_slinky_outlives_a_hang_and_a_dead_node() {
    outlives_a_hang_and_a_dead_node("slinky-guard", &StandIn::new(Operator::Slinky).guarded());
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn guarded_soperator_outlives_a_hang_and_a_dead_node() {
        let stand_in = StandIn::new(Operator::Soperator).guarded();
        outlives_a_hang_and_a_dead_node("soperator-guard", &stand_in);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn slinky_outlives_a_hang_and_a_dead_node() {
        outlives_a_hang_and_a_dead_node("slinky", &StandIn::new(Operator::Slinky));
    }

    /// Two controllers are Slurm's business, and the guard would let only one of them run.
    #[test]
    #[ignore = "needs the lab"]
    fn slinkys_backup_controller_is_left_to_take_over() {
        let site = start("slinky-backup", &StandIn::new(Operator::SlinkyWithBackup));
        site.apply_health("slurm-controller-primary", json!({})).unwrap();
        site.await_condition("Monitoring", "SeveralPods");
        let (queue, primary) = (site.fill_queue(), site.slurmctld());
        let backup = site.pod("ctld-1").unwrap();

        site.signal_slurmctld("STOP");
        holds_for(20, "both pods stay", || {
            site.is_untouched(&primary) && site.is_untouched(&backup)
        });
        site.lab().kill_node(&primary.node);

        wait_until("the backup serves", || site.serves());
        assert_eq!(site.queue(), queue);
        assert!(site.is_untouched(&primary) && site.is_untouched(&backup));
        assert_eq!(site.lab().taints(&primary.node), [""; 0]);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn soperator_outlives_a_hang_and_a_dead_node() {
        outlives_a_hang_and_a_dead_node("soperator", &StandIn::new(Operator::Soperator));
    }
}
