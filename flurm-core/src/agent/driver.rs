//! Observes, asks the planner, and does what it says.

use std::time::Duration;

use super::observe::{Machine, Observation};
use super::plan::{self, Next, RETRY, Scene};
use super::step::Step;
use super::wait::{Recheck, Wait};
use super::{Reason, State, StateError};
use crate::config::Config;
use crate::ports::{Clock, Host, PortError, PortResult, Slurm, Store, Systemd};
use crate::{NodeName, Span, Timestamp};

/// Far more than a whole move takes. It ends a pass in which a write keeps timing out.
const MAX_STEPS_PER_PASS: usize = 64;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Everything through which an agent reaches the world.
#[derive(Clone, Copy)]
pub struct Ports<'a> {
    /// The controllers.
    pub slurm: &'a dyn Slurm,
    /// The node's service manager.
    pub systemd: &'a dyn Systemd,
    /// The rest of the node.
    pub host: &'a dyn Host,
    /// The node's state.
    pub store: &'a dyn Store,
    /// The time.
    pub clock: &'a dyn Clock,
}

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The node's state, unless it has none that can be used.
    pub state: Option<State>,
    /// Why a move does not get on, if one is due.
    pub waiting: Option<Reason>,
    /// When the node has to look again, if it knows of such a time.
    pub next_check: Option<Timestamp>,
}

/// The agent of one node. Only one may run on a node at a time.
#[derive(Clone, Copy)]
pub struct Agent<'a> {
    config: &'a Config,
    node: &'a NodeName,
    ports: Ports<'a>,
}

impl<'a> Agent<'a> {
    /// The agent of `node`.
    pub fn new(config: &'a Config, node: &'a NodeName, ports: Ports<'a>) -> Self {
        Self { config, node, ports }
    }

    /// Does all that can be done now, and sets an alarm for the next thing to do.
    ///
    /// It waits only for what takes seconds, such as slurmd's registration.
    pub fn check(&self) -> Report {
        let clock = self.ports.clock;
        let (mut state, mut last_write) = (None, None);
        let mut pause = FIRST_PAUSE;
        loop {
            let wait = self
                .pass(&mut state, &mut last_write)
                .unwrap_or_else(|reason| Wait::because(reason, Recheck::At(clock.now() + RETRY)));
            let next_check = match wait.recheck {
                Recheck::Shortly => {
                    clock.sleep(pause);
                    pause = LONGEST_PAUSE.min(pause + pause / 4);
                    continue;
                }
                Recheck::Hold(until) => {
                    while clock.now() < until {
                        clock.sleep(FIRST_PAUSE);
                    }
                    continue;
                }
                Recheck::At(time) => Some(time),
                Recheck::Whenever => None,
            };
            // A controller that crashes loses its latest changes, so the node looks once more.
            let saved = last_write.map(|time| time + self.config.agent().save_window);
            let next_check = next_check.into_iter().chain(saved).min();
            next_check.into_iter().for_each(|time| self.set_alarm(time));
            return Report { state, waiting: wait.reason, next_check };
        }
    }

    /// Plans and acts until the planner says to wait.
    fn pass(
        &self,
        state: &mut Option<State>,
        last_write: &mut Option<Timestamp>,
    ) -> Result<Wait, Reason> {
        let Self { config, node, ports } = *self;
        *state = self.load()?;
        let mut machine = Machine::observe(ports).map_err(Reason::Port)?;
        let (mut seen, zone) = (Observation::default(), &ports.clock.zone());
        loop {
            let now = ports.clock.now();
            let scene = Scene { config, node, now, zone, machine: &machine, seen: &seen };
            let step = match plan::next(scene, state.as_ref()) {
                Next::Wait(wait) => return Ok(wait),
                Next::Look(question) => {
                    seen.answer(question, config, node, ports);
                    continue;
                }
                Next::Do(step) if seen.tried.len() >= MAX_STEPS_PER_PASS => {
                    return Err(Reason::NoEffect(step.to_string()));
                }
                Next::Do(step) => *step,
            };
            let outcome = self.perform(&step);
            self.record(&step, &outcome);
            match &step {
                Step::Save(saved, _) if outcome.is_ok() => *state = Some(State::clone(saved)),
                // A save that failed may still have replaced the file.
                Step::Save(..) => *state = self.load()?,
                Step::Slurm(..) => match outcome {
                    Ok(()) | Err(PortError::MaybeApplied(_)) => {
                        *last_write = Some(ports.clock.now())
                    }
                    Err(_) => {}
                },
                // After a reboot has begun, the service manager may answer no more.
                Step::Reboot => {}
                _ => machine = Machine::observe(ports).map_err(Reason::Port)?,
            }
            seen.note(step, outcome);
        }
    }

    /// The saved state, or `None` if it has to be rebuilt.
    fn load(&self) -> Result<Option<State>, Reason> {
        let bytes = self.ports.store.load().map_err(Reason::Port)?;
        match bytes.as_deref().map(State::decode) {
            Some(Ok(state)) => Ok(Some(state)),
            Some(Err(newer @ StateError::Newer(_))) => Err(Reason::NoState(newer.to_string())),
            Some(Err(StateError::Corrupt(_))) | None => Ok(None),
        }
    }

    fn perform(&self, step: &Step) -> PortResult<()> {
        let Ports { slurm, systemd, host, store, .. } = self.ports;
        let unknown = |name: &str| PortError::Refused(format!("clusters.ini has no '{name}'"));
        match step {
            Step::Save(state, _) => store.save(&state.encode()),
            Step::Slurm(id, change) => {
                slurm.apply(self.config.cluster(id).ok_or_else(|| unknown(id.as_str()))?, change)
            }
            Step::StartSlurmd(feature) => {
                let place = self.config.place(feature.as_str());
                systemd.start_slurmd(place.ok_or_else(|| unknown(feature.as_str()))?)
            }
            Step::BarSlurmd => systemd.bar_slurmd(),
            Step::SetDefaultTarget(target) => systemd.set_default_target(target),
            Step::Isolate(target) => systemd.isolate(target),
            Step::Reboot => systemd.reboot(),
            Step::Run(hook) => host.run(&hook.command, hook.timeout, &hook.variables),
            Step::CheckHealth(program) => host.check_health(program),
        }
    }

    fn record(&self, step: &Step, outcome: &PortResult<()>) {
        match (step, outcome) {
            (Step::Save(_, None), Ok(())) => {}
            (Step::Save(_, Some(news)), Ok(())) => self.ports.host.record(news),
            (_, Ok(())) => self.ports.host.record(&format!("done: {step}")),
            (_, Err(error)) => self.ports.host.record(&format!("failed: {error}")),
        }
    }

    fn set_alarm(&self, time: Timestamp) {
        let after = (time - self.ports.clock.now()).max(Span::from_secs(1));
        // Otherwise a check from the timer comes first, and sets the alarm then.
        if after.secs() / 2 <= self.config.agent().interval.secs()
            && let Err(error) = self.ports.systemd.set_alarm(after)
        {
            self.ports.host.record(&format!("failed: {error}"));
        }
    }
}
