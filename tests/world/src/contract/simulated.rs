//! The simulated world as a bench.

use flurm_core::config::Cluster;
use flurm_core::ports::Slurm;
use flurm_core::{Span, Timestamp};

use super::Bench;
use crate::controller::JOB_LENGTH;
use crate::ports::Process;
use crate::{Event, Release, Section, Story, World};

/// Runs the contract on the simulated world.
pub fn check_world(release: Release) {
    let mut world = Story { events: &[], returns_to_service: false, ..Story::LOAN }.begin(release);
    world.is_bench = true;
    world.pass(JOB_LENGTH);
    let cluster = world.cluster(Section::Online).clone();
    let mut watcher = |_: &World, _| {};
    let process = Process::new(&mut world, &[], &mut watcher);
    super::check(&Simulated { process, cluster, release });
}

struct Simulated<'a, 'w> {
    process: Process<'a, 'w>,
    cluster: Cluster,
    release: Release,
}

impl Simulated<'_, '_> {
    fn with<T>(&self, body: impl FnOnce(&mut World) -> T) -> T {
        body(&mut self.process.world.borrow_mut())
    }

    fn suffer(&self, event: Event) {
        self.with(|world| {
            world.happen(event);
            world.pass(Span::from_secs(2));
        });
    }
}

impl Bench for Simulated<'_, '_> {
    fn slurm(&self) -> &dyn Slurm {
        &self.process
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn release(&self) -> Release {
        self.release
    }

    fn now(&self) -> Timestamp {
        self.with(|world| world.now)
    }

    fn pause(&self) {
        self.with(World::tick);
    }

    fn start_slurmd(&self, feature: &str) -> Timestamp {
        self.with(|world| world.start_slurmd(feature.parse().unwrap(), None));
        self.now()
    }

    fn stop_slurmd(&self) {
        self.with(|world| world.machine.boot.slurmd = None);
    }

    fn reboot(&self) {
        self.suffer(Event::PowerLoss(1));
    }

    fn with_job(&self, during: &dyn Fn()) {
        self.with(World::start_job);
        during();
        self.with(|world| world.pass(JOB_LENGTH));
    }

    fn restart_controller(&self) {
        self.suffer(Event::Outage(Section::Online, 1));
    }
}
