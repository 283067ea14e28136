//! Starts checks as systemd would, until the node has come to rest.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use flurm_core::agent::{Agent, Reason, Report, State};
use flurm_core::{Feature, Span, Timestamp};

use crate::controller::Controller;
use crate::ports::{Death, Process, Watcher};
use crate::world::{DAWN, SECOND};
use crate::{Event, Section, World};

const BOOT_RETRY: Span = Span::from_secs(10);

/// What one check did.
#[derive(Debug)]
pub struct Check {
    /// The agent's own account, unless it died.
    pub report: Option<Report>,
    /// How often it read from any controller.
    pub slurm_reads: usize,
    /// How many of those reads fetched every node or every job.
    pub downloads: usize,
    /// How often it changed or ran anything, other than its alarm.
    pub writes: usize,
}

/// A run that went wrong. It prints as the way to repeat it, and its journal.
pub struct Failure {
    /// What went wrong.
    pub what: String,
    pub(crate) details: String,
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.what, self.details)
    }
}

impl World {
    /// Runs to the end, with each event of `script` at its point, and returns the last world.
    pub fn run(&self, script: &[(u32, Event)]) -> Result<Self, Failure> {
        let mut world = self.clone();
        world.run_watched(script, &mut |_, _| {}, &mut |_| false);
        match world.ledger.breach.take() {
            None => Ok(world),
            Some(what) => Err(self.explain(script, what)),
        }
    }

    /// Repeats a run that went wrong, this time with a journal.
    pub(crate) fn explain(&self, script: &[(u32, Event)], what: String) -> Failure {
        let mut world = self.clone().with_journal();
        world.run_watched(script, &mut |_, _| {}, &mut |_| false);
        let (story, release) = (&self.story, self.controllers[0].conf.release);
        let mut journal: Vec<_> = world.log.iter().flatten().map(String::as_str).collect();
        journal.dedup_by_key(|line| line.trim_start().split_once(' ').map(|(_, text)| text));
        journal.truncate(150);
        let details = format!(
            "{} on {release:?} (returns_to_service: {}) with {script:?}\n{}\nat rest: {:?}\n{:?}\n{}",
            story.name,
            story.returns_to_service,
            journal.join("\n"),
            world.is_at_rest(),
            world.controllers.each_ref().map(|controller| &controller.tables),
            String::from_utf8_lossy(world.machine.state.as_deref().unwrap_or_default())
                .replace([' ', '\n'], ""),
        );
        Failure { what, details }
    }

    /// Keeps a journal from now on.
    #[must_use]
    pub fn with_journal(mut self) -> Self {
        self.log.get_or_insert_default();
        self
    }

    /// The agent's lines, and the world's marked with `*`, each after its second.
    pub fn journal(&self) -> String {
        self.log.iter().flatten().map(|line| format!("{line}\n")).collect()
    }

    /// The places that the node was open in, in order.
    pub fn route(&self) -> Vec<&str> {
        self.ledger.route.iter().map(Feature::as_str).collect()
    }

    /// How many points have passed.
    pub fn points(&self) -> u32 {
        self.points
    }

    /// Runs without faults up to this second of the story.
    #[must_use]
    pub fn until(mut self, second: u32) -> Self {
        let end = DAWN + Span::from_secs(second);
        while self.now < end && self.ledger.breach.is_none() {
            self.idle(end);
            if self.now < end {
                self.check();
            }
        }
        self
    }

    /// Runs one check now.
    pub fn check(&mut self) -> Check {
        self.check_watched(&[], &mut |_, _| {})
    }

    /// Stops early at a world between two checks whose future `is_known`.
    pub(crate) fn run_watched(
        &mut self,
        script: &[(u32, Event)],
        watcher: &mut Watcher<'_>,
        is_known: &mut dyn FnMut(&Self) -> bool,
    ) {
        loop {
            self.idle(Timestamp::from_epoch(i64::MAX));
            if self.ledger.breach.is_some() || is_known(self) {
                return;
            }
            let check = self.check_watched(script, watcher);
            let Some(report) = check.report else { continue };
            self.machine.forced &= !report.state.as_ref().is_some_and(State::is_at_home);
            let is_quiet = check.writes == 0 && report.waiting.is_none();
            if is_quiet && report.next_check.is_none() && self.is_at_rest().is_ok() {
                return self.check_ending();
            }
            self.call_for_help(&report);
        }
    }

    /// Lets time pass until a check is due, or until `limit`.
    fn idle(&mut self, limit: Timestamp) {
        if self.machine.boot.rebooting {
            self.machine.power_off(self.now + self.story.boot_time);
        }
        let interval = self.config.agent().interval.secs();
        let mut timer_fired = false;
        while self.now < limit && self.ledger.breach.is_none() {
            let boot = &mut self.machine.boot;
            let rang = boot.alarm.take_if(|alarm| *alarm <= self.now).is_some();
            if (std::mem::take(&mut boot.woken) || rang || timer_fired)
                && self.machine.off_until.is_none()
            {
                return;
            }
            self.tick();
            timer_fired = (self.now - DAWN).secs().is_multiple_of(interval);
        }
        self.machine.boot.woken |= timer_fired;
    }

    fn check_watched(&mut self, script: &[(u32, Event)], watcher: &mut Watcher<'_>) -> Check {
        let (config, node) = (self.config.clone(), self.node.clone());
        let is_booting = self.story.is_diskless && self.machine.boot.entered.is_none();
        let process = Process::new(self, script, watcher);
        let agent = Agent::new(&config, &node, process.ports());
        let check = AssertUnwindSafe(|| if is_booting { agent.locate() } else { agent.check() });
        let report = match catch_unwind(check) {
            Ok(report) => Some(report),
            Err(death) if death.is::<Death>() => None,
            Err(panic) => resume_unwind(panic),
        };
        let [slurm_reads, downloads, writes] =
            [process.slurm_reads, process.downloads, process.writes].map(|count| count.take());
        if is_booting && self.machine.off_until.is_none() {
            self.go_on_booting(report.as_ref().and_then(|it| it.state.as_ref()));
        }
        Check { report: report.filter(|_| !is_booting), slurm_reads, downloads, writes }
    }

    /// What flurm-boot.service does with the answer of a diskless node's agent.
    fn go_on_booting(&mut self, state: Option<&State>) {
        let Some(place) = state.and_then(|it| self.config.place(it.boot_place().as_str())) else {
            self.machine.boot.alarm = Some(self.now + BOOT_RETRY);
            return;
        };
        self.machine.default_target = self.config.target(place);
        (self.machine.boot.entered, self.machine.boot.woken) = (Some(place.feature.clone()), true);
        self.machine.forced = false;
        self.after_effect();
    }

    /// A node that is drained, or whose state was lost, asks for an administrator, who does as the
    /// message says.
    fn call_for_help(&mut self, report: &Report) {
        if matches!(report.waiting, Some(Reason::Drained(_))) {
            self.happen(Event::Cancel);
        }
        let asks = matches!(report.waiting, Some(Reason::NoState(_)));
        if !(asks && self.ledger.state_was_lost && self.controllers.iter().all(Controller::is_up)) {
            return;
        }
        self.note(format_args!("* an administrator runs flurm-agent install"));
        let place = self.config.place_of_target(&self.machine.default_target).unwrap().feature;
        self.machine.boot.rebooting = self.machine.boot.entered.as_ref() != Some(place);
        let is_home = self.ledger.given_to.contains(&place.as_str());
        let home = if is_home { place.clone() } else { self.story.route[0].parse().unwrap() };
        let kept = [&home, place].map(|feature| self.section_of(feature.as_str()));
        self.machine.state = Some(State::enrol(home, place.clone(), self.now).encode().into());
        for section in Section::ALL.into_iter().filter(|section| !kept.contains(section)) {
            self.controller_mut(section).forget_node();
            self.ledger.reservation.take_if(|claim| claim.section == section);
        }
        self.ledger.was_helped = true;
        self.pass(SECOND);
    }

    fn check_ending(&mut self) {
        if let Err(how) = self.story.judge(&self.ledger) {
            self.ledger.breach = Some(how);
        }
    }
}
