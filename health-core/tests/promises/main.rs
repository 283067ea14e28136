//! Drives `decide` through random fault histories, asserting the promises after every second.
//!
//! The seed is fixed. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose others.

mod audit;
mod cluster;
mod replica;
mod table;

use health_core::{ConditionStatus, Remediation, Removal, Span, Spec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use self::audit::Audit;
use self::cluster::{Ailment, Cluster, Disk, Machine, NODES};
use self::replica::Replica;

#[derive(Clone, Debug)]
enum Fault {
    Slurmctld(Ailment),
    CrashOnStart(bool),
    RunsAsInit(bool),
    OwnNode(Machine),
    AnyNode(usize, Machine),
    ApiDown(u64),
    LeaderDies,
    /// The leader dies as soon as it has made this many more writes.
    LeaderDiesAfter(u32),
    /// Its next write arrives this many seconds late.
    SlowWrite(u64),
    SomebodyDeletesThePod,
    ManualReset,
    Switchover,
    LedgerIsWritable(bool),
}

struct World {
    cluster: Cluster,
    replica: Replica,
    audit: Audit,
}

impl World {
    fn new(spec: Spec, disk: Disk, service_needs_ready: bool) -> Self {
        let cluster = Cluster::new(disk, service_needs_ready);
        let mut world = Self { cluster, replica: Replica::new(spec), audit: Audit::default() };
        world.run(30);
        world
    }

    fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.cluster.tick();
            self.replica.tick(&mut self.cluster, &mut self.audit);
            self.audit.check_state(&self.cluster);
        }
    }

    fn inject(&mut self, fault: &Fault) {
        let Self { cluster, replica, audit } = self;
        match *fault {
            Fault::Slurmctld(ailment) => cluster.afflict(ailment),
            Fault::CrashOnStart(crashes) => cluster.crash_on_start = crashes,
            Fault::RunsAsInit(does) => cluster.runs_as_init = does,
            Fault::OwnNode(machine) => cluster.set_machine(cluster.host().unwrap_or(0), machine),
            Fault::AnyNode(node, machine) => cluster.set_machine(node, machine),
            Fault::ApiDown(seconds) => cluster.api_down_until = cluster.time + seconds,
            Fault::LeaderDies => replica.restart(),
            Fault::LeaderDiesAfter(writes) => replica.dies_after = Some(writes),
            Fault::SlowWrite(seconds) => replica.next_write_delay = seconds,
            Fault::SomebodyDeletesThePod => cluster.terminate(30),
            Fault::Switchover => cluster.switchover_requested = true,
            Fault::LedgerIsWritable(is) => cluster.ledger_is_writable = is,
            Fault::ManualReset => {
                cluster.reset_requested = true;
                *audit = Audit::default();
            }
        }
    }

    fn repair_everything(&mut self) {
        (self.replica.dies_after, self.replica.next_write_delay) = (None, 0);
        (self.cluster.crash_on_start, self.cluster.ledger_is_writable) = (false, true);
        // More than once, because a power-off may be under way.
        for seconds in [10, 10, 10, 10, 400] {
            (0..NODES).for_each(|node| self.cluster.set_machine(node, Machine::Up));
            self.cluster.afflict(Ailment::None);
            self.run(seconds);
        }
    }

    fn promises_failover(&self) -> bool {
        let ready = self.cluster.status.condition("FailoverReady");
        ready.is_some_and(|ready| ready.status == ConditionStatus::True)
    }
}

fn faults() -> impl Strategy<Value = Vec<(Fault, u64)>> {
    use {Ailment as A, Machine as M};
    let ailment = select(
        &[
            A::None,
            A::Slow,
            A::Stopped,
            A::Deaf,
            A::Stalled,
            A::Reconfiguring,
            A::Paused,
            A::Crowded,
            A::Exited,
        ][..],
    );
    let machine = || select(&[M::Up, M::NoKubelet, M::Partitioned, M::Off][..]);
    let fault = prop_oneof![
        5 => ailment.prop_map(Fault::Slurmctld),
        1 => any::<bool>().prop_map(Fault::CrashOnStart),
        1 => any::<bool>().prop_map(Fault::RunsAsInit),
        5 => machine().prop_map(Fault::OwnNode),
        1 => (0..NODES, machine()).prop_map(|(node, machine)| Fault::AnyNode(node, machine)),
        4 => (0..NODES).prop_map(|node| Fault::AnyNode(node, M::Up)),
        1 => (1..60_u64).prop_map(Fault::ApiDown),
        1 => Just(Fault::LeaderDies),
        2 => (0..6_u32).prop_map(Fault::LeaderDiesAfter),
        1 => (1..10_u64).prop_map(Fault::SlowWrite),
        1 => Just(Fault::SomebodyDeletesThePod),
        1 => Just(Fault::ManualReset),
        1 => Just(Fault::Switchover),
        1 => any::<bool>().prop_map(Fault::LedgerIsWritable),
    ];
    prop::collection::vec((fault, prop_oneof![0..30_u64, 0..200_u64]), 1..20)
}

fn specs() -> impl Strategy<Value = Spec> {
    let mode = prop_oneof![
        6 => Just(Remediation::Node),
        1 => Just(Remediation::Pod),
        1 => Just(Remediation::Observe),
    ];
    let removal = select(&[Removal::HandOver, Removal::Delete, Removal::Keep][..]);
    let flags = any::<[bool; 2]>();
    (mode, removal, flags, 0..120_u32).prop_map(|(mode, removal, [job, in_place], cooldown)| {
        let mut spec = Spec::default();
        spec.restarts.in_place = in_place;
        spec.remediation = mode;
        spec.nodes.removal = removal;
        spec.nodes.cooldown = Span::seconds(cooldown);
        spec.fencing.power_off_cron_job = job.then(|| "power-off".to_owned());
        spec
    })
}

fn disks() -> impl Strategy<Value = Disk> {
    prop_oneof![4 => Just(Disk::Exclusive), 3 => Just(Disk::Shared), 3 => Just(Disk::Guarded), 1 => Just(Disk::Local)]
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(6817);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_promises_hold_through_any_history(
        spec in specs(),
        disk in disks(),
        service_needs_ready in any::<bool>(),
        faults in faults(),
    ) {
        let mut world = World::new(spec, disk, service_needs_ready);
        for (fault, seconds) in &faults {
            world.inject(fault);
            world.run(*seconds);
        }

        world.repair_everything();
        prop_assert!(world.cluster.serves(), "{:?}", world.cluster);
        prop_assert_eq!(&world.cluster.status.journal.failover, &None);
        prop_assert!(world.cluster.nodes.iter().all(|it| it.object.taints.is_empty() || it.object.handed_over));

        if world.promises_failover() {
            world.inject(&Fault::OwnNode(Machine::Off));
            world.run(45);
            prop_assert!(world.cluster.serves(), "promise 5: {:?}", world.cluster);
        }
    }
}

#[test]
fn a_failover_survives_the_leaders_death_after_any_write() {
    for (disk, machine) in [(Disk::Exclusive, Machine::Off), (Disk::Shared, Machine::Partitioned)] {
        for writes in 0..12 {
            let mut spec = Spec::default();
            spec.fencing.power_off_cron_job = Some("power-off".to_owned());
            let mut world = World::new(spec, disk, true);
            assert!(world.promises_failover());

            world.inject(&Fault::LeaderDiesAfter(writes));
            world.inject(&Fault::OwnNode(machine));
            world.run(120);

            assert!(world.cluster.serves(), "{disk:?}, after {writes} writes");
            assert_eq!(world.cluster.pods_created, 2);
            assert_eq!(world.audit.removals(), 1);
        }
    }
}
