//! The decision table, a row at a time and at default settings.

use health_core::{Remediation, Spec};

use crate::cluster::{Ailment, Disk, Machine, NODES};
use crate::{Fault, World};

impl World {
    fn reason(&self, condition: &str) -> &str {
        self.cluster.status.condition(condition).map_or("", |condition| &condition.reason)
    }

    fn after(mut self, faults: &[Fault], seconds: u64) -> Self {
        faults.iter().for_each(|fault| self.inject(fault));
        self.run(seconds);
        self
    }
}

fn healthy(disk: Disk) -> World {
    World::new(Spec::default(), disk, true)
}

#[test]
fn each_fault_is_waited_out_for_its_time_and_then_cured() {
    use health_core::Fault::{Crashing, CutOff, NodeSilent, Stalled, Unresponsive};
    let crash = [Fault::CrashOnStart(true), Fault::Slurmctld(Ailment::Exited)];
    for (faults, seconds, reason, found) in [
        (&[Fault::Slurmctld(Ailment::Stopped)][..], 14, "Failing", Unresponsive),
        (&[Fault::Slurmctld(Ailment::Deaf)], 34, "Slow", Unresponsive),
        (&[Fault::Slurmctld(Ailment::Stalled)], 124, "Stalling", Stalled),
        (&[Fault::Slurmctld(Ailment::Paused)], 124, "Working", Stalled),
        (&[Fault::Slurmctld(Ailment::Crowded)], 124, "Working", Stalled),
        (&[Fault::Slurmctld(Ailment::Reconfiguring)], 304, "Working", Unresponsive),
        (&[Fault::Slurmctld(Ailment::LoadingBusily)], 1804, "Working", Unresponsive),
        (&crash, 9, "Crashed", Crashing),
        (&[Fault::OwnNode(Machine::Off)], 14, "NodeQuiet", NodeSilent),
        (&[Fault::OwnNode(Machine::NoKubelet)], 59, "CutOff", CutOff),
    ] {
        let world = healthy(Disk::Exclusive).after(faults, seconds);
        assert_eq!(world.reason("Remediating"), reason, "{faults:?}");
        assert_eq!(world.cluster.status.journal.restarts, []);

        let world = world.after(&[Fault::CrashOnStart(false)], 90);
        let restarts = &world.cluster.status.journal.restarts;
        assert_eq!(restarts.iter().map(|each| each.fault).collect::<Vec<_>>(), [found]);
        assert!(world.cluster.serves(), "{faults:?}");
    }
}

#[test]
fn only_a_slurmctld_that_takes_connections_gets_the_whole_grace_period() {
    for (ailment, grace) in [(Ailment::Stopped, 2), (Ailment::Deaf, 5)] {
        let mut world = healthy(Disk::Exclusive).after(&[Fault::Slurmctld(ailment)], 0);
        let given = (0..60).find_map(|_| {
            world.run(1);
            world.cluster.pod.as_ref()?.terminating
        });
        assert_eq!(given, Some(grace), "{ailment:?}");
    }
}

#[test]
fn the_pod_is_deleted_only_where_a_restart_in_place_does_not_help() {
    let hang = Fault::Slurmctld(Ailment::Stopped);
    for (faults, pods) in [
        (&[hang.clone()][..], 1),
        (&[Fault::RunsAsInit(true), hang], 2),
        (&[Fault::Slurmctld(Ailment::Exited)], 2),
    ] {
        let mut spec = Spec::default();
        spec.restarts.in_place = true;
        let cluster = World::new(spec, Disk::Exclusive, true).after(faults, 60).cluster;
        assert!(cluster.serves(), "{faults:?}");
        assert_eq!((cluster.pods_created, cluster.status.journal.restarts.len()), (pods, 1));
    }
}

#[test]
fn what_must_not_be_cured_is_explained() {
    let in_mode = |mode| {
        let mut spec = Spec::default();
        spec.remediation = mode;
        World::new(spec, Disk::Exclusive, true)
    };
    let off = [Fault::OwnNode(Machine::Off)];
    let unheard: Vec<_> = (0..NODES).map(|n| Fault::AnyNode(n, Machine::Partitioned)).collect();
    let lenient_service = World::new(Spec::default(), Disk::Exclusive, false);
    for (world, faults, reason) in [
        (lenient_service, &[Fault::OwnNode(Machine::NoKubelet)][..], "KubeletDown"),
        (healthy(Disk::Exclusive), &unheard, "NoWitness"),
        (healthy(Disk::Exclusive), &[Fault::ApiDown(595)], "ApiUnavailable"),
        (healthy(Disk::Shared), &off, "NoFence"),
        (healthy(Disk::Local), &off, "StateWouldBeLost"),
        (in_mode(Remediation::Pod), &off, "NodesOffLimits"),
        (in_mode(Remediation::Observe), &off, "ObserveOnly"),
    ] {
        let world = world.after(faults, 600);
        assert_eq!(world.reason("Remediating"), reason);
        assert_eq!(world.cluster.pods_created, 1, "{reason}");
    }
}

#[test]
fn a_hang_that_cannot_be_probed_on_a_working_node_calls_for_a_person() {
    let mut world = healthy(Disk::Exclusive);
    world.cluster.allows_exec = false;
    let world = world.after(&[Fault::Slurmctld(Ailment::Stopped)], 60);
    assert_eq!(world.reason("Remediating"), "CannotProbe");
}

#[test]
fn ceph_does_not_cut_off_a_working_node_for_one_pod_that_does_not_end() {
    for (driver, reason, pods) in [("disk", "Healthy", 2), ("rbd.csi.ceph.com", "NoFence", 1)] {
        let mut world = healthy(Disk::Exclusive);
        world.cluster.driver = driver;
        let world = world.after(&[Fault::Slurmctld(Ailment::Stalled)], 600);
        assert_eq!((world.reason("Remediating"), world.cluster.pods_created), (reason, pods));
    }
}

#[test]
fn the_guard_is_a_fence_only_in_the_revision_where_it_has_been_seen() {
    let off = Fault::OwnNode(Machine::Off);
    for (revision, reason, pods) in [("1", "Healthy", 3), ("2", "NoFence", 2)] {
        let mut world = healthy(Disk::Guarded).after(&[off.clone(), Fault::LeaderDies], 0);
        while world.cluster.pods_created == 1 {
            assert!(world.cluster.time < 120, "a new leader does not know of the guard");
            world.run(1);
        }
        world.cluster.pod.as_mut().unwrap().revision = Some(revision.to_owned());

        let world = world.after(&[off.clone(), Fault::LeaderDies], 600);
        assert_eq!((world.reason("Remediating"), world.cluster.pods_created), (reason, pods));
    }
}

#[test]
fn only_under_the_guard_is_a_dead_node_left_before_its_lease_runs_out() {
    for (disk, pods) in [(Disk::Guarded, 2), (Disk::Exclusive, 1)] {
        let world = healthy(disk).after(&[Fault::OwnNode(Machine::Off)], 7);
        assert_eq!((world.cluster.pods_created, world.audit.removals()), (pods, 0));
        assert_eq!(world.after(&[], 60).audit.removals(), 1);
    }
}

#[test]
fn a_switchover_and_a_drain_cost_nothing() {
    for fault in [Fault::Switchover, Fault::SomebodyDeletesThePod] {
        let world = healthy(Disk::Exclusive).after(&[fault], 90);
        assert!(world.cluster.serves() && !world.cluster.switchover_requested);
        assert_eq!((world.cluster.pods_created, world.audit.removals()), (2, 0));
        assert_eq!(world.cluster.status.journal, Default::default());
    }
}

#[test]
fn a_switchover_that_finds_no_node_goes_back() {
    let mut world = healthy(Disk::Exclusive).after(&[Fault::Switchover], 5);
    let host = world.cluster.host();
    for (index, node) in world.cluster.nodes.iter_mut().enumerate() {
        node.registered = Some(index) == host;
    }
    let world = world.after(&[], 90);
    assert!(world.cluster.serves());
    assert_eq!((world.cluster.host(), world.cluster.pods_created), (host, 2));
}

#[test]
fn a_ledger_that_cannot_be_written_holds_no_recovery_up() {
    let off = Fault::OwnNode(Machine::Off);
    let world = healthy(Disk::Exclusive).after(std::slice::from_ref(&off), 60);
    let world = world.after(&[Fault::LedgerIsWritable(false), Fault::ManualReset, off], 60);
    let world = world.after(&[Fault::Slurmctld(Ailment::Stopped)], 60);
    assert!(world.cluster.serves());
}

#[test]
fn a_detach_that_never_ends_calls_for_a_person() {
    let mut world = healthy(Disk::Exclusive);
    world.cluster.never_detaches = true;
    let world = world.after(&[Fault::OwnNode(Machine::Partitioned)], 600);
    assert_eq!((world.reason("Remediating"), world.cluster.pods_created), ("DetachStuck", 2));
}

#[test]
fn a_slurmctld_that_answers_late_is_left_alone() {
    let world = healthy(Disk::Exclusive).after(&[Fault::Slurmctld(Ailment::Slow)], 600);
    assert_eq!(world.cluster.pods_created, 1);
}

#[test]
fn crashing_everywhere_spends_the_budget_and_blames_no_node() {
    let crash = [Fault::CrashOnStart(true), Fault::Slurmctld(Ailment::Exited)];
    let world = healthy(Disk::Exclusive).after(&crash, 610);
    assert_eq!((world.cluster.pods_created, world.audit.removals()), (6, 0));
    assert_eq!(world.reason("FailoverReady"), "RestartBudgetSpent");
}

#[test]
fn a_second_removal_waits_for_the_cooldown() {
    let off = [Fault::OwnNode(Machine::Off)];
    let world = healthy(Disk::Exclusive).after(&off, 60).after(&off, 60);
    assert!(world.cluster.serves());
    assert_eq!((world.reason("NodeRemovalBlocked"), world.audit.removals()), ("Cooldown", 1));
    assert_eq!(world.after(&[], 30 * 60).audit.removals(), 2);
}
