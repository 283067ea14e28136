//! The whole site as one value, and what time does to it.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use flurm_core::agent::State;
use flurm_core::config::{Cluster, Config, Source};
use flurm_core::slurm::Change;
use flurm_core::{Feature, NodeName, Span, Timestamp};

use crate::controller::{Conf, Controller, JOB_LENGTH, Registration};
use crate::ledger::Ledger;
use crate::machine::{Daemon, Machine};
use crate::{Event, Landing, Release, Section, Story};

/// The same clusters as the lab's.
pub(crate) const CLUSTERS_INI: &str = "\
    [offline]\ncluster=cluster-a\nserver=ctla\nfeatures=main\n\
    [online]\ncluster=cluster-b\nserver=ctlb\nfeatures=beamline1,beamline2,xyz\n\
    [spare]\ncluster=cluster-c\nserver=ctlc\nfeatures=overflow\n";

/// 2030-01-01T00:00:00Z
pub(crate) const DAWN: Timestamp = Timestamp::from_epoch(1_893_456_000);
pub(crate) const SECOND: Span = Span::from_secs(1);
const PUPPET_INTERVAL: Span = Span::from_secs(1800);
const ADMINISTRATORS_ROUND: Span = Span::from_secs(20);
pub(crate) const SITE_COMMENT: &str = "rack 7";

/// A write that has timed out, and is still in a controller's queue.
#[derive(Clone, Debug, Hash)]
pub(crate) struct LateWrite {
    pub section: Section,
    pub change: Change,
    pub calls_ahead: u8,
    pub deadline: Timestamp,
}

/// The site at one instant. The agent keeps nothing outside it, so a copy is a possible future.
#[derive(Clone, Debug)]
pub struct World {
    pub(crate) story: Rc<Story>,
    pub(crate) config: Rc<Config>,
    pub(crate) node: NodeName,
    pub(crate) now: Timestamp,
    pub(crate) controllers: [Controller; 3],
    pub(crate) machine: Machine,
    pub(crate) ledger: Ledger,
    /// The story's events that are still to come.
    pub(crate) agenda: &'static [(u32, Event)],
    /// What becomes of the agent's next write to Slurm, if it is to time out.
    pub(crate) timeout: Option<Landing>,
    pub(crate) late: Vec<LateWrite>,
    /// How many instants before or after a port call have passed.
    pub(crate) points: u32,
    /// Grows whenever anything changes.
    pub(crate) effects: u32,
    /// The contract's bench has no agent to judge, and no queue.
    pub(crate) is_bench: bool,
    pub(crate) log: Option<Vec<String>>,
}

impl Story {
    /// The world at its first second.
    pub fn begin(&self, release: Release) -> World {
        World::new(self, release)
    }
}

impl World {
    /// The node is open at the story's first place, and has just booted.
    fn new(story: &Story, release: Release) -> Self {
        let ini = Source::new("clusters.ini", CLUSTERS_INI.as_bytes());
        let toml = story.flurm_toml.concat();
        let config = Config::parse(ini, Some(Source::new("flurm.toml", toml.as_bytes()))).unwrap();
        let node: NodeName = "n1".parse().unwrap();
        let controllers = Section::ALL.map(|section| {
            let features = &config.clusters()[section as usize].features;
            let conf = Conf {
                release,
                partitions: features.iter().map(Feature::to_string).collect(),
                slurmd_port: 6818 + if story.own_ports { section as u16 } else { 0 },
                returns_to_service: story.returns_to_service,
            };
            Controller::new(conf, node.clone())
        });
        let mut world = Self {
            story: Rc::new(story.clone()),
            config: config.into(),
            node,
            now: DAWN,
            controllers,
            machine: Machine { is_diskless: story.is_diskless, ..Machine::default() },
            ledger: Ledger::default(),
            agenda: story.events,
            timeout: None,
            late: Vec::new(),
            points: 0,
            effects: 0,
            is_bench: false,
            log: None,
        };
        world.enrol(story.route[0].parse().unwrap());
        world
    }

    fn enrol(&mut self, home: Feature) {
        let (section, node) = (self.section_of(home.as_str()), self.node.clone());
        self.machine.default_target = self.config.target(self.config.place(home.as_str()).unwrap());
        self.machine.state = Some(State::enrol(home.clone(), home.clone(), DAWN).encode().into());
        self.machine.power_on(Some(home.clone()));
        self.machine.boot.verified = true;
        self.start_slurmd(home, None);
        self.register(section);
        if self.story.is_static {
            self.controller_mut(section).list_node();
        }
        self.write(section, &Change::Resume(node.clone())).unwrap();
        self.write(section, &Change::SetComment(node, SITE_COMMENT.into())).unwrap();
        self.controller_mut(section).save();
        self.after_effect();
    }

    /// Equal for two worlds that have the same futures.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let Self { now, controllers, machine, ledger, agenda, timeout, late, .. } = self;
        (now, controllers, machine, ledger, agenda.len(), timeout, late).hash(&mut hasher);
        hasher.finish()
    }

    pub(crate) fn controller(&self, section: Section) -> &Controller {
        &self.controllers[section as usize]
    }

    pub(crate) fn controller_mut(&mut self, section: Section) -> &mut Controller {
        &mut self.controllers[section as usize]
    }

    pub(crate) fn cluster(&self, section: Section) -> &Cluster {
        &self.config.clusters()[section as usize]
    }

    pub(crate) fn section(&self, cluster: &Cluster) -> Section {
        Section::ALL.into_iter().find(|it| self.cluster(*it).id == cluster.id).unwrap()
    }

    pub(crate) fn section_of(&self, feature: &str) -> Section {
        self.section(self.config.place(feature).unwrap().cluster)
    }

    pub(crate) fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(log) = &mut self.log {
            log.push(format!("{:>5} {line}", (self.now - DAWN).secs()));
        }
    }

    /// Anybody's write to a controller.
    pub(crate) fn write(&mut self, section: Section, change: &Change) -> Result<(), &'static str> {
        if !self.controller(section).is_up() {
            return Err("connect failure");
        }
        let now = self.now;
        self.controller_mut(section).apply(change, now)?;
        if matches!(change, Change::Park(_) | Change::Requeue(_))
            && self.machine.boot.job.take_if(|(owner, _)| *owner == section).is_some()
            && !(matches!(change, Change::Requeue(_)) && self.story.may_requeue())
        {
            self.breach(1, format!("a job was cut short by: {change}"));
        }
        Ok(())
    }

    pub(crate) fn start_slurmd(&mut self, feature: Feature, port: Option<u16>) {
        let (section, since) = (self.section_of(feature.as_str()), Some(self.now));
        let port = port.unwrap_or(self.controller(section).conf.slurmd_port);
        self.machine.boot.slurmd =
            Some(Daemon { section, feature, port, since, registered: false });
    }

    pub(crate) fn pass(&mut self, span: Span) {
        (0..span.secs()).for_each(|_| self.tick());
    }

    /// One second.
    pub(crate) fn tick(&mut self) {
        self.now = self.now + SECOND;
        let now = self.now;
        if self.machine.off_until.is_some_and(|until| until <= now) {
            let place = self.config.place_of_target(&self.machine.default_target);
            self.machine.power_on(place.map(|place| place.feature.clone()));
            self.note(format_args!("* the node has booted"));
        }
        self.machine.disk_full_until.take_if(|until| *until <= now);
        self.machine.boot.job.take_if(|(_, began)| *began + JOB_LENGTH <= now);
        let is_stopped = self.machine.boot.slurmd.as_ref().is_some_and(|it| it.since.is_none());
        if is_stopped && (now - DAWN).secs().is_multiple_of(PUPPET_INTERVAL.secs()) {
            self.ledger.slurmd_failed = true;
            self.happen(Event::RestartSlurmd);
        }
        self.resume_if_down_at_home();
        self.land_late_writes();
        Section::ALL.into_iter().for_each(|section| self.tick_controller(section));
        while let [(at, event), rest @ ..] = self.agenda
            && DAWN + Span::from_secs(*at) <= now
            && (!event.needs_controllers() || self.controllers.iter().all(Controller::is_up))
        {
            self.agenda = rest;
            self.happen(*event);
        }
        self.after_effect();
    }

    /// As on a node without Flurm, Slurm sets it down after a crash, and a person resumes it.
    fn resume_if_down_at_home(&mut self) {
        let is_due = (self.now - DAWN).secs().is_multiple_of(ADMINISTRATORS_ROUND.secs());
        if let Some(section) = self.down_at_home().filter(|_| is_due)
            && self.write(section, &Change::Resume(self.node.clone())).is_ok()
        {
            self.note(format_args!("* an administrator resumes the node"));
        }
    }

    fn down_at_home(&self) -> Option<Section> {
        let daemon = self.machine.running_slurmd().filter(|it| self.may_rest_in(&it.feature))?;
        let record = self.controller(daemon.section).record()?;
        let Ledger { lost_power, slurmd_failed, both_forgot, state_was_lost, .. } = self.ledger;
        // Only its state tells a node that a reboot was its own.
        let has_failed = lost_power || slurmd_failed || both_forgot || state_was_lost;
        (has_failed && record.down && !record.drained).then_some(daemon.section)
    }

    fn tick_controller(&mut self, section: Section) {
        let (now, serves) = (self.now, self.machine.serves(section));
        let controller = self.controller_mut(section);
        let is_old = controller.conf.release == Release::V22_05;
        match controller.down_until {
            Some(until) if now < until => {
                // slurmd 22.05 fails if it cannot fetch its config. Later ones keep trying.
                let starting = |it: &&mut Daemon| serves && is_old && !it.registered;
                self.machine.boot.slurmd.iter_mut().filter(starting).for_each(|it| it.since = None);
                return;
            }
            Some(_) => {
                controller.start();
                // It asks each node that it expects to be there to register again.
                if serves && controller.record().is_some_and(|record| !record.parked) {
                    self.register(section);
                }
            }
            None => {}
        }
        if serves && self.machine.running_slurmd().is_some_and(|daemon| !daemon.registered) {
            self.register(section);
        }
        // The job's own process reports its end, unless a reboot came first.
        let (runs, booted) = (self.machine.boot.job.is_some(), self.machine.boot_count);
        let is_on = self.machine.off_until.is_none();
        let controller = self.controller_mut(section);
        let same_boot = is_on && controller.record().is_some_and(|record| record.boot == booted);
        if !runs && same_boot && controller.job.is_some_and(|job| job + JOB_LENGTH == now || serves)
        {
            controller.end_job();
        }
        controller.tick(serves, now);
    }

    fn register(&mut self, section: Section) {
        let (controller, boot) = (&mut self.controllers[section as usize], self.machine.boot_count);
        let daemon = self.machine.boot.slurmd.as_mut().unwrap();
        let (feature, since) = (daemon.feature.as_str(), daemon.since.unwrap());
        let (port, is_diskless) = (daemon.port, self.story.is_diskless);
        controller.register(&Registration { feature, since, boot, port, is_diskless }, self.now);
        daemon.registered = true;
    }

    pub(crate) fn land_late_writes(&mut self) {
        let now = self.now;
        while let Some(index) =
            self.late.iter().position(|write| write.calls_ahead == 0 || write.deadline <= now)
        {
            let LateWrite { section, change, .. } = self.late.remove(index);
            let outcome = self.write(section, &change);
            self.note(format_args!("* lands late: {change}: {outcome:?}"));
            // It was sent before any claim that it destroys could be seen.
            self.ledger.reservation.iter_mut().for_each(|claim| claim.seen = false);
            self.excuse_lost_claims(true);
            self.after_effect();
        }
    }

    /// The queue is always full, so a job starts the moment that one can.
    pub(crate) fn after_effect(&mut self) {
        self.effects += 1;
        if !self.is_bench {
            self.check_promises();
            self.start_job();
        }
    }

    pub(crate) fn start_job(&mut self) {
        let Some(section) = self.open_in() else { return };
        let (now, controller) = (self.now, &mut self.controllers[section as usize]);
        if controller.job.is_none()
            && self.machine.boot.job.is_none()
            && !controller.tables.is_reserved(&self.node, now, now + JOB_LENGTH)
        {
            controller.job = Some(now);
            self.machine.boot.job = Some((section, now));
            self.machine.has_borrowers_data |=
                section == Section::Online && self.story.wipes_disks();
        }
    }

    /// The cluster that can give the node a job.
    pub(crate) fn open_in(&self) -> Option<Section> {
        let section = self.machine.running_slurmd()?.section;
        let controller = self.controller(section);
        (controller.is_up() && controller.record()?.is_open()).then_some(section)
    }
}
