//! The five ports, over the world, for the life of one agent process.

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::time::Duration;

use flurm_core::agent::{Ports, State};
use flurm_core::config::{Cluster, CommandLine, Place, RebootKind};
use flurm_core::ports::{
    Announcement, Clock, Host, HostFacts, PortError, PortResult, Slurm, Slurmd, SlurmdOptions,
    Store, Systemd,
};
use flurm_core::slurm::{Change, Job, NodeRecord, Partition, Reservation, Settings};
use flurm_core::{NodeName, Span, Timestamp};

use crate::controller::{Controller, JOB_LENGTH};
use crate::ledger::{Claim, Ledger};
use crate::world::{LateWrite, SECOND};
use crate::{Event, Landing, Release, World};

/// How long a client waits for a controller that does not answer.
const MESSAGE_TIMEOUT: Span = Span::from_secs(5);
/// A controller that answers again has worked off its queue within this time.
const LATEST_LANDING: Span = Span::from_secs(4);

/// What the agent's process unwinds with when it dies.
pub(crate) struct Death;

/// Is shown the world at each point, and told whether a call to Slurm comes next.
pub(crate) type Watcher<'a> = dyn FnMut(&World, bool) + 'a;

pub(crate) struct Process<'a, 'w> {
    pub world: RefCell<&'a mut World>,
    /// What happens at which point.
    pub script: &'a [(u32, Event)],
    pub watcher: RefCell<&'a mut Watcher<'w>>,
    pub slurm_reads: RefCell<usize>,
    pub downloads: RefCell<usize>,
    pub writes: RefCell<usize>,
}

impl<'a, 'w> Process<'a, 'w> {
    pub fn new(
        world: &'a mut World,
        script: &'a [(u32, Event)],
        watcher: &'a mut Watcher<'w>,
    ) -> Self {
        let (slurm_reads, downloads, writes) = Default::default();
        Self {
            world: world.into(),
            script,
            watcher: watcher.into(),
            slurm_reads,
            downloads,
            writes,
        }
    }

    pub fn ports(&self) -> Ports<'_> {
        Ports { slurm: self, systemd: self, host: self, store: self, clock: self }
    }

    fn point(&self, world: &mut World, before_slurm: bool) {
        world.points += 1;
        self.watcher.borrow_mut()(world, before_slurm);
        let point = world.points;
        for (_, event) in self.script.iter().filter(|(at, _)| *at == point) {
            world.happen(*event);
            if event.ends_the_process() {
                resume_unwind(Box::new(Death));
            }
        }
        if world.ledger.breach.is_some() {
            resume_unwind(Box::new(Death));
        }
    }

    fn call<T>(&self, is_slurm: bool, body: impl FnOnce(&mut World) -> T) -> T {
        let world = &mut **self.world.borrow_mut();
        self.point(world, is_slurm);
        let result = body(world);
        if is_slurm {
            world.land_late_writes();
            world.late.iter_mut().for_each(|write| write.calls_ahead -= 1);
        }
        self.point(world, false);
        result
    }

    fn look<T>(&self, body: impl FnOnce(&mut World) -> T) -> PortResult<T> {
        Ok(self.call(false, body))
    }

    fn act(&self, body: impl FnOnce(&mut World) -> PortResult<()>) -> PortResult<()> {
        self.call(false, |world| self.effect(world, body))
    }

    fn effect<T>(&self, world: &mut World, body: impl FnOnce(&mut World) -> T) -> T {
        *self.writes.borrow_mut() += 1;
        let result = body(world);
        world.after_effect();
        result
    }

    fn read<T>(
        &self,
        cluster: &Cluster,
        body: impl FnOnce(&Controller, Timestamp) -> T,
    ) -> PortResult<T> {
        self.witness(cluster, |_| None, body)
    }

    fn find(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        let is_own = *node == self.world.borrow().node;
        // The registration that may drop a drain's reason is on its way already.
        let is_too_late =
            self.world.borrow().machine.running_slurmd().is_some_and(|it| !it.registered);
        let show = |controller: &Controller, now| controller.show(node, now);
        self.witness(
            cluster,
            |ledger| ledger.drain.as_mut().filter(|_| is_own && !is_too_late),
            show,
        )
    }

    /// A read that shows the agent one of the site's claims.
    fn witness<T>(
        &self,
        cluster: &Cluster,
        claim: impl FnOnce(&mut Ledger) -> Option<&mut Claim>,
        body: impl FnOnce(&Controller, Timestamp) -> T,
    ) -> PortResult<T> {
        *self.slurm_reads.borrow_mut() += 1;
        self.call(true, |world| {
            world.reach(cluster)?;
            let section = world.section(cluster);
            claim(&mut world.ledger).into_iter().for_each(|it| it.seen |= it.section == section);
            Ok(body(world.controller(section), world.now))
        })
    }
}

impl World {
    fn reach(&mut self, cluster: &Cluster) -> PortResult<()> {
        if self.controller(self.section(cluster)).is_up() {
            return Ok(());
        }
        self.pass(MESSAGE_TIMEOUT);
        Err(PortError::Unreachable(format!("{} does not answer", cluster.id)))
    }

    fn send(&mut self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        self.reach(cluster)?;
        let section = self.section(cluster);
        let failed = |why| format!("cannot {change} in {}: {why}", cluster.id);
        let Some(landing) = self.timeout.take() else {
            return self.write(section, change).map_err(|why| PortError::Refused(failed(why)));
        };
        self.pass(MESSAGE_TIMEOUT);
        if let Landing::After(calls_ahead) = landing {
            let (change, deadline) = (change.clone(), self.now + LATEST_LANDING);
            self.late.push(LateWrite { section, change, calls_ahead, deadline });
        }
        Err(PortError::MaybeApplied(failed("Socket timed out")))
    }

    fn end_processes(&mut self, by: &str) {
        if self.machine.boot.job.take().is_some() {
            self.breach(1, format!("{by} killed a job"));
        }
    }
}

impl Slurm for Process<'_, '_> {
    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        *self.downloads.borrow_mut() += 1;
        self.find(cluster, node)
    }

    fn node_outline(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        let mut record = self.find(cluster, node)?.filter(|it| !it.partitions.is_empty());
        record.iter_mut().for_each(|it| it.slurmd_start = None);
        Ok(record)
    }

    fn holds_nodes(&self, cluster: &Cluster, _: u32) -> PortResult<bool> {
        self.read(cluster, |controller, _| controller.job.is_some())
    }

    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>> {
        *self.downloads.borrow_mut() += 1;
        self.read(cluster, |controller, now| {
            controller.tables.records.keys().filter_map(|name| controller.show(name, now)).collect()
        })
    }

    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>> {
        let list = |controller: &Controller, _| controller.tables.reservations.clone();
        self.witness(cluster, |ledger| ledger.reservation.as_mut(), list)
    }

    fn jobs(&self, cluster: &Cluster, node: Option<&NodeName>) -> PortResult<Vec<Job>> {
        *self.downloads.borrow_mut() += 1;
        self.read(cluster, |controller, _| {
            if node.is_some_and(|it| controller.tables.records.get(it).is_none_or(|it| it.parked)) {
                return Err(PortError::Unreachable("squeue: Invalid node name".into()));
            }
            let job = |began| Job::new(1, vec![controller.node.clone()], Some(began + JOB_LENGTH));
            Ok(controller.job.map(job).into_iter().collect())
        })?
    }

    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>> {
        self.read(cluster, |controller, _| {
            controller.conf.partitions.iter().map(|it| Partition::new(it.clone(), None)).collect()
        })
    }

    fn settings(&self, cluster: &Cluster) -> PortResult<Settings> {
        let is_managed = self.world.borrow().story.is_managed;
        self.read(cluster, |controller, _| {
            let exempt = controller.tables.keeps_awake.then(|| controller.node.to_string());
            let managed = [
                ("HealthCheckProgram", "/site/health".into()),
                ("SuspendProgram", "/site/off".into()),
                ("ResumeProgram", "/site/on".into()),
                ("SuspendExcStates", "DRAIN".into()),
                ("SuspendExcNodes", exempt.unwrap_or_default()),
            ];
            let version = match controller.conf.release {
                Release::V22_05 => "22.05.8",
                Release::V24_11 => "24.11.5",
                Release::V25_11 => "25.11.7",
                Release::V26_05 => "26.05.3",
            };
            let plain = [
                ("ClusterName", cluster.slurm_name.clone()),
                ("MaxNodeCount", "200".into()),
                ("SlurmdPort", controller.conf.slurmd_port.to_string()),
                (
                    "ReturnToService",
                    if controller.conf.returns_to_service { "2" } else { "0" }.into(),
                ),
                ("SLURM_VERSION", version.into()),
            ];
            plain.into_iter().chain(managed.into_iter().filter(|_| is_managed)).collect()
        })
    }

    fn wake_jobs(&self, cluster: &Cluster) -> PortResult<Vec<String>> {
        self.read(cluster, |controller, _| controller.tables.wake_jobs.clone())
    }

    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        self.call(true, |world| self.effect(world, |world| world.send(cluster, change)))
    }
}

impl Systemd for Process<'_, '_> {
    fn default_target(&self) -> PortResult<String> {
        self.look(|world| world.machine.default_target.clone())
    }

    fn set_default_target(&self, target: &str) -> PortResult<()> {
        self.act(|world| {
            world.machine.default_target = target.into();
            Ok(())
        })
    }

    fn check_bootable(&self, _: &str) -> PortResult<()> {
        self.look(|_| ())
    }

    fn isolate(&self, target: &str) -> PortResult<()> {
        self.act(|world| {
            world.end_processes("an isolate");
            let entered = world.config.place_of_target(target).map(|place| place.feature.clone());
            (world.machine.boot.entered, world.machine.boot.verified) = (entered, false);
            Ok(())
        })
    }

    fn reboot(&self, _: RebootKind) -> PortResult<()> {
        self.act(|world| {
            world.end_processes("a reboot");
            world.ledger.reboots += u32::from(!world.machine.boot.rebooting);
            world.machine.boot.rebooting = true;
            Ok(())
        })
    }

    fn slurmd(&self) -> PortResult<Slurmd> {
        self.look(|world| match world.machine.boot.slurmd.as_ref().map(|daemon| daemon.since) {
            None => Slurmd::Barred,
            Some(None) => Slurmd::Stopped,
            Some(Some(since)) => Slurmd::Running { since },
        })
    }

    fn slurmd_options(&self) -> PortResult<SlurmdOptions> {
        self.look(|world| {
            let mut options = SlurmdOptions::default();
            options.is_static = world.story.is_static;
            options
        })
    }

    fn start_slurmd(&self, place: Place<'_>, announcement: &Announcement) -> PortResult<()> {
        self.act(|world| {
            let is_visit = world.section(place.cluster) != world.section_of(world.story.route[0]);
            if announcement.hardware.is_some() != (world.story.is_static && is_visit) {
                world.breach(2, "slurmd is static where it must be dynamic, or the reverse".into());
            }
            if world.machine.running_slurmd().is_none() {
                world.start_slurmd(place.feature.clone(), announcement.port);
            }
            Ok(())
        })
    }

    fn bar_slurmd(&self) -> PortResult<()> {
        self.act(|world| {
            world.machine.boot.slurmd = None;
            Ok(())
        })
    }

    fn set_alarm(&self, after: Span) -> PortResult<()> {
        self.look(|world| {
            world.machine.boot.alarm = Some(world.now + after);
            world.after_effect();
        })
    }
}

impl Host for Process<'_, '_> {
    fn facts(&self) -> PortResult<HostFacts> {
        self.look(|World { machine, story, .. }| {
            let mut facts = HostFacts::default();
            facts.image_home = story.is_diskless.then(|| story.route[0].parse().unwrap());
            facts.boot_id = machine.boot_count.to_string();
            (facts.entered, facts.forced) = (machine.boot.entered.clone(), machine.forced);
            facts
        })
    }

    fn pause(&self) -> PortResult<()> {
        unreachable!("nobody pauses this node")
    }

    fn has_job_processes(&self) -> PortResult<bool> {
        self.look(|world| world.machine.boot.job.is_some())
    }

    fn check_profile(&self, _: Place<'_>) -> PortResult<()> {
        self.look(|_| ())
    }

    fn verify_profile(&self, place: Place<'_>) -> PortResult<()> {
        self.call(false, |World { machine, .. }| {
            if machine.boot.entered.as_ref() != Some(place.feature) {
                return Err(PortError::Refused("another profile is in force".into()));
            }
            machine.boot.verified |= place.profile.verify.is_empty();
            Ok(())
        })
    }

    fn run(&self, command: &CommandLine, _: Span, _: &[(&'static str, String)]) -> PortResult<()> {
        self.act(|world| {
            world.pass(SECOND);
            let machine = &mut world.machine;
            machine.has_borrowers_data &= !command.program.ends_with("wipe");
            if command.program.ends_with("nhc") {
                let here = machine.boot.entered.as_ref().map(|it| it.as_str());
                if machine.unfit_for.iter().any(|place| Some(*place) == here) {
                    return Err(PortError::Refused("nhc exited with 1".into()));
                }
                machine.boot.verified = true;
            }
            Ok(())
        })
    }

    fn check_health(&self, _: &std::path::Path) -> PortResult<()> {
        self.act(|world| {
            world.pass(SECOND);
            Ok(())
        })
    }

    fn record(&self, line: &str) {
        self.call(false, |world| world.note(format_args!("{line}")));
    }
}

impl Store for Process<'_, '_> {
    fn load(&self) -> PortResult<Option<Vec<u8>>> {
        self.look(|world| world.machine.state.as_deref().map(<[u8]>::to_vec))
    }

    fn save(&self, bytes: &[u8]) -> PortResult<()> {
        self.act(|world| {
            if world.machine.disk_full_until.is_some() {
                return Err(PortError::Refused("no space left on device".into()));
            }
            world.machine.state = Some(bytes.into());
            world.check_saved(&State::decode(bytes).unwrap());
            Ok(())
        })
    }
}

impl Clock for Process<'_, '_> {
    fn now(&self) -> Timestamp {
        self.call(false, |world| world.now)
    }

    fn sleep(&self, duration: Duration) {
        let seconds = u32::try_from(duration.as_secs()).unwrap().max(1);
        self.call(false, |world| world.pass(Span::from_secs(seconds)));
    }
}
