//! What a plan starts from, and the ways in which a rule asks for a step or a wait.

use super::{Flow, Next, RETRY};
use crate::agent::Reason;
use crate::agent::journey::Journey;
use crate::agent::observation::{Machine, Observation};
use crate::agent::phase::Arrival;
use crate::agent::step::{AgentStep, Hook};
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Cluster, CommandLine, Config, Place};
use crate::ports::{PortError, PortResult};
use crate::slurm::{Change, Purpose};
use crate::{Feature, NodeName, Span, Timestamp, Zone};

/// All that a plan depends on, besides the saved state.
#[derive(Clone, Copy)]
pub(in crate::agent) struct Situation<'c, 's> {
    pub(in crate::agent) config: &'c Config,
    pub(in crate::agent) node: &'c NodeName,
    pub(in crate::agent) now: Timestamp,
    /// Nothing in `seen` was read before this.
    pub(in crate::agent) seen_since: Timestamp,
    pub(in crate::agent) zone: &'s Zone,
    pub(in crate::agent) machine: &'s Machine,
    pub(in crate::agent) seen: &'s Observation<'c>,
}

impl<'c, 's> Situation<'c, 's> {
    pub(super) fn place(&self, feature: &Feature) -> Flow<'c, Place<'c>> {
        let unknown = || self.wait(Reason::UnknownPlace(feature.clone()));
        self.config.place(feature.as_str()).map_or_else(unknown, Ok)
    }

    /// Does a step once, and then gives its outcome.
    pub(super) fn attempt(&self, step: AgentStep) -> Flow<'c, &'s PortResult<()>> {
        let earlier = self.seen.tried.iter().find(|(tried, _)| *tried == step);
        earlier.map(|(_, outcome)| outcome).ok_or_else(|| Next::Do(Box::new(step)))
    }

    /// Does a step whose effect cannot be observed, and goes on if it succeeded.
    pub(super) fn succeed(&self, step: AgentStep) -> Flow<'c> {
        self.attempt(step)?.clone().or_else(|error| self.wait(Reason::Port(error)))
    }

    /// Does a step that makes a rule hold. If the rule asks again, the step did not work.
    pub(super) fn must<T>(&self, step: AgentStep) -> Flow<'c, T> {
        let what = step.to_string();
        self.succeed(step)?;
        self.wait(Reason::NoEffect(what))
    }

    pub(super) fn change<T>(&self, cluster: &Cluster, change: Change) -> Flow<'c, T> {
        self.must(AgentStep::Slurm(cluster.id.clone(), change))
    }

    /// The node has a reservation for this purpose.
    pub(super) fn keep_own(&self, cluster: &'c Cluster, purpose: &Purpose) -> Flow<'c> {
        let wanted = purpose.reservation(self.node, self.now);
        match self.reservations(cluster)?.iter().any(|it| it.name == wanted.name) {
            true => Ok(()),
            false => self.change(cluster, Change::CreateReservation(wanted)),
        }
    }

    /// The node has no reservation for such a purpose.
    pub(super) fn delete_own(
        &self,
        cluster: &'c Cluster,
        is_meant: impl Fn(&Purpose) -> bool,
    ) -> Flow<'c> {
        match self.own_reservation(cluster, is_meant)? {
            Some(own) => self.change(cluster, Change::DeleteReservation(own.name.clone())),
            None => Ok(()),
        }
    }

    /// Whether this pass has asked for a change, and got through to the controller.
    pub(super) fn has_sent(&self, cluster: &Cluster, change: Change) -> bool {
        let step = AgentStep::Slurm(cluster.id.clone(), change);
        self.seen.tried.iter().any(|(tried, outcome)| {
            *tried == step && !matches!(outcome, Err(PortError::Unreachable(_)))
        })
    }

    /// The arrival of a journey, from now.
    pub(super) fn arrival(&self, journey: Journey) -> Flow<'c, Arrival> {
        Ok(Arrival {
            journey,
            boot: self.boot()?,
            since: self.now,
            closed_at: None,
            joined: false,
            ran_after_arrive: false,
            verified: false,
            reconfigured: false,
            parking: None,
        })
    }

    pub(super) fn hook(
        &self,
        key: &'static str,
        command: &CommandLine,
        timeout: Span,
        journey: &Journey,
    ) -> Hook {
        let mut variables = journey.variables(self.config);
        variables.push(("FLURM_NODE", self.node.to_string()));
        Hook { key, command: command.clone(), timeout, variables }
    }

    /// Runs commands of a profile in order, up to the first that fails.
    pub(super) fn run_all(
        &self,
        key: &'static str,
        commands: &[CommandLine],
        place: Place<'_>,
        journey: &Journey,
    ) -> Flow<'c> {
        let hook = |command| self.hook(key, command, place.profile.timeout(), journey);
        commands.iter().try_for_each(|command| self.succeed(AgentStep::Run(hook(command))))
    }

    pub(super) fn wait<T>(&self, reason: Reason) -> Flow<'c, T> {
        Err(Next::Wait(Wait::because(reason, Recheck::At(self.now + RETRY))))
    }

    pub(super) fn unfit<T>(&self, cause_and_fix: String) -> Flow<'c, T> {
        self.wait(Reason::Unfit(cause_and_fix))
    }

    /// When a change made at `time` is surely on the controller's disk, unless that was so before
    /// this pass. What was read earlier may have been lost since, during a slow call.
    pub(super) fn unsaved_until(&self, time: Timestamp) -> Option<Timestamp> {
        // With the clock set back, the time that has really passed is unknown.
        Some(time + self.config.agent().save_window)
            .filter(|end| time <= self.now && self.seen_since < *end)
    }

    /// Waits until the controller has saved a change that it has shown since `time`.
    pub(super) fn await_save(&self, cluster: &Cluster, time: Timestamp) -> Flow<'c> {
        let hold = |until| Wait::because(Reason::Saving(cluster.id.clone()), Recheck::Hold(until));
        self.unsaved_until(time).map_or(Ok(()), |until| Err(Next::Wait(hold(until))))
    }

    /// The target of the place that the node is at stays the default, whatever Puppet says.
    pub(super) fn keep_target(&self, place: Place<'_>) -> Flow<'c> {
        let target = self.config.target(place);
        if self.machine.default_target == target {
            return Ok(());
        }
        self.must(AgentStep::SetDefaultTarget(target))
    }
}
