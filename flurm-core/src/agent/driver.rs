//! Observes, asks the planner, and does what it says.

use std::time::Duration;

use super::observation::{Machine, Observation};
use super::plan::{self, Next, RETRY, Situation};
use super::step::AgentStep;
use super::wait::{Recheck, Wait};
use super::{Ports, Reason, State, StateError};
use crate::config::{Config, RebootKind};
use crate::ports::{PortError, PortResult};
use crate::{NodeName, Span, Timestamp};

/// Far more than a whole move takes. It ends a pass in which a write keeps timing out.
const MAX_STEPS_PER_PASS: usize = 64;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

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
        let report = self.run(|_| false);
        report.next_check.into_iter().for_each(|time| self.set_alarm(time));
        report
    }

    /// Does only the first part of a check: a diskless node that has booted learns where it belongs.
    ///
    /// The report has a state once it knows. The caller then starts that place's target.
    pub fn locate(&self) -> Report {
        self.run(|state| state.is_some())
    }

    fn run(&self, is_done: fn(Option<&State>) -> bool) -> Report {
        let clock = self.ports.clock;
        let (mut state, mut last_write) = (None, None);
        let mut pause = FIRST_PAUSE;
        loop {
            let (began, wrote) = (clock.now(), last_write);
            let wait = self
                .pass(&mut state, &mut last_write, is_done)
                .unwrap_or_else(|reason| Wait::because(reason, Recheck::At(clock.now() + RETRY)));
            let next_check = match wait.recheck {
                Recheck::Shortly => {
                    // A controller that answers slowly may have a thousand nodes asking.
                    let took = clock.now() - (began + Span::from_secs(1));
                    let only_read = last_write == wrote;
                    clock.sleep(if only_read { pause.max(took.into()) } else { pause });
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
            return Report { state, waiting: wait.reason, next_check };
        }
    }

    /// Plans and acts until the planner says to wait.
    fn pass(
        &self,
        state: &mut Option<State>,
        last_write: &mut Option<Timestamp>,
        is_done: fn(Option<&State>) -> bool,
    ) -> Result<Wait, Reason> {
        let Self { config, node, ports } = *self;
        *state = self.load()?;
        let mut machine = Machine::observe(ports).map_err(Reason::Port)?;
        let (mut seen, zone) = (Observation::default(), &ports.clock.zone());
        let seen_since = ports.clock.now();
        loop {
            if is_done(state.as_ref()) {
                return Ok(Wait::IDLE);
            }
            let now = ports.clock.now();
            let situation =
                Situation { config, node, now, seen_since, zone, machine: &machine, seen: &seen };
            let step = match plan::next(situation, state.as_ref()) {
                Next::Wait(wait) => return Ok(wait),
                Next::Look(question) => {
                    seen.answer(question, ports);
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
                AgentStep::Save(saved, _) if outcome.is_ok() => *state = Some(State::clone(saved)),
                // A save that failed may still have replaced the file.
                AgentStep::Save(..) => *state = self.load()?,
                AgentStep::Slurm(..) => match outcome {
                    Ok(()) | Err(PortError::MaybeApplied(_)) => {
                        *last_write = Some(ports.clock.now())
                    }
                    Err(_) => {}
                },
                // After a reboot has begun, the service manager may answer no more.
                AgentStep::Reboot(_) => {}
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

    fn perform(&self, step: &AgentStep) -> PortResult<()> {
        let Ports { slurm, systemd, host, store, .. } = self.ports;
        let unknown = |name: &str| PortError::Refused(format!("clusters.ini has no '{name}'"));
        match step {
            AgentStep::Save(state, _) => store.save(&state.encode()),
            AgentStep::Slurm(id, change) => {
                slurm.apply(self.config.cluster(id).ok_or_else(|| unknown(id.as_str()))?, change)
            }
            AgentStep::StartSlurmd(feature, announcement) => {
                let place = self.config.place(feature.as_str());
                systemd.start_slurmd(place.ok_or_else(|| unknown(feature.as_str()))?, announcement)
            }
            AgentStep::BarSlurmd => systemd.bar_slurmd(),
            AgentStep::SetDefaultTarget(target) => systemd.set_default_target(target),
            AgentStep::Isolate(target) => systemd.isolate(target),
            AgentStep::Reboot(kind) => systemd.reboot(*kind),
            AgentStep::Pause => host.pause(),
            AgentStep::Run(hook) => host.run(&hook.command, hook.timeout, &hook.variables),
            AgentStep::CheckHealth(program) => host.check_health(program),
        }
    }

    fn record(&self, step: &AgentStep, outcome: &PortResult<()>) {
        match (step, outcome) {
            (AgentStep::Save(_, None), Ok(())) => {}
            (AgentStep::Save(_, Some(news)), Ok(())) => self.ports.host.record(news),
            (_, Ok(())) => self.ports.host.record(&format!("done: {step}")),
            (AgentStep::Reboot(kind), Err(error)) if *kind != RebootKind::Full => {
                self.ports.host.record(&format!("failed: {error}; rebooting in full instead"));
            }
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
