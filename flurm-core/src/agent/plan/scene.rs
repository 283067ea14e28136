//! The planner's vocabulary: facts that may have to be asked for, and steps that may have failed.

use super::{Flow, Next, RETRY};
use crate::agent::Reason;
use crate::agent::journey::Journey;
use crate::agent::observe::{Machine, Observation, Question};
use crate::agent::step::{Hook, Step};
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Cluster, CommandLine, Config, Place};
use crate::ports::{PortError, PortResult};
use crate::slurm::{Change, Job, NodeRecord, Partition, Reservation, Settings};
use crate::{Feature, NodeName, Span, Timestamp, Zone};

/// All that a plan depends on, besides the saved state.
#[derive(Clone, Copy)]
pub(in crate::agent) struct Scene<'c, 's> {
    pub(in crate::agent) config: &'c Config,
    pub(in crate::agent) node: &'c NodeName,
    pub(in crate::agent) now: Timestamp,
    pub(in crate::agent) zone: &'s Zone,
    pub(in crate::agent) machine: &'s Machine,
    pub(in crate::agent) seen: &'s Observation,
}

impl<'c, 's> Scene<'c, 's> {
    pub(super) fn place(&self, feature: &Feature) -> Flow<'c, Place<'c>> {
        let unknown = || self.wait(Reason::UnknownPlace(feature.clone()));
        self.config.place(feature.as_str()).map_or_else(unknown, Ok)
    }

    /// The name of the record that the node makes for a moment when it changes its feature.
    pub(super) fn placeholder(&self) -> Flow<'c, NodeName> {
        let too_long = "the node's name is too long to change its feature in place";
        format!("flurm-for-{}", self.node).parse().or_else(|_| self.unfit(too_long.into()))
    }

    pub(super) fn record(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s NodeRecord>> {
        self.record_of(cluster, self.node)
    }

    pub(super) fn record_of(
        &self,
        cluster: &'c Cluster,
        node: &NodeName,
    ) -> Flow<'c, Option<&'s NodeRecord>> {
        let answer = self.seen.record.get(&(cluster.id.clone(), node.clone()));
        self.fact(answer, Question::Record(cluster, node.clone())).map(Option::as_ref)
    }

    pub(super) fn records(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<NodeRecord>> {
        self.fact(self.seen.records.get(&cluster.id), Question::Records(cluster))
    }

    pub(super) fn reservations(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Reservation>> {
        self.fact(self.seen.reservations.get(&cluster.id), Question::Reservations(cluster))
    }

    pub(super) fn jobs(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Job>> {
        self.fact(self.seen.jobs.get(&cluster.id), Question::Jobs(cluster))
    }

    pub(super) fn partitions(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Partition>> {
        self.fact(self.seen.partitions.get(&cluster.id), Question::Partitions(cluster))
    }

    pub(super) fn settings(&self, cluster: &'c Cluster) -> Flow<'c, &'s Settings> {
        self.fact(self.seen.settings.get(&cluster.id), Question::Settings(cluster))
    }

    pub(super) fn switched_nodes(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<NodeName>> {
        self.fact(self.seen.switched_nodes.get(&cluster.id), Question::SwitchedNodes(cluster))
    }

    pub(super) fn wake_jobs(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<String>> {
        self.fact(self.seen.wake_jobs.get(&cluster.id), Question::WakeJobs(cluster))
    }

    pub(super) fn is_named_by_jobs(&self, cluster: &'c Cluster) -> Flow<'c, bool> {
        let answer = self.seen.nodes_named_by_jobs.get(&cluster.id);
        Ok(self.fact(answer, Question::NodesNamedByJobs(cluster))?.contains(self.node))
    }

    pub(super) fn could_start_job(
        &self,
        cluster: &'c Cluster,
        hold: &Reservation,
        record: &NodeRecord,
    ) -> Flow<'c, bool> {
        let question =
            Question::JobCouldStart(cluster, hold.name.clone(), record.partitions.clone());
        self.fact(self.seen.job_could_start.get(&cluster.id), question).copied()
    }

    /// The generic resources that slurmd announces in this cluster.
    pub(super) fn gres(&self, cluster: &Cluster) -> Flow<'c, Vec<String>> {
        let own = self.fact(self.seen.gres.as_ref(), Question::Gres)?;
        Ok(cluster.gres(self.node, own))
    }

    pub(super) fn may_reboot(&self) -> Flow<'c> {
        self.fact(self.seen.may_reboot.as_ref(), Question::MayReboot).copied()
    }

    pub(super) fn has_job_processes(&self) -> Flow<'c, bool> {
        self.fact(self.seen.job_processes.as_ref(), Question::JobProcesses).copied()
    }

    pub(super) fn could_boot(&self, place: Place<'c>) -> Flow<'c> {
        self.fact(self.seen.boot.get(place.feature), Question::Boot(place)).copied()
    }

    pub(super) fn could_enter(&self, place: Place<'c>) -> Flow<'c> {
        self.fact(self.seen.fitness.get(place.feature), Question::Fitness(place)).copied()
    }

    pub(super) fn profile_is_in_force(&self, place: Place<'c>) -> Flow<'c> {
        self.fact(self.seen.profile.get(place.feature), Question::Profile(place)).copied()
    }

    fn fact<T>(
        &self,
        answer: Option<&'s PortResult<T>>,
        question: Question<'c>,
    ) -> Flow<'c, &'s T> {
        match answer {
            None => Err(Next::Look(question)),
            Some(Ok(value)) => Ok(value),
            Some(Err(error)) => self.wait(Reason::Port(error.clone())),
        }
    }

    /// Does a step once, and then gives its outcome.
    pub(super) fn attempt(&self, step: Step) -> Flow<'c, &'s PortResult<()>> {
        let earlier = self.seen.tried.iter().find(|(tried, _)| *tried == step);
        earlier.map(|(_, outcome)| outcome).ok_or_else(|| Next::Do(Box::new(step)))
    }

    /// Does a step whose effect cannot be observed, and goes on if it succeeded.
    pub(super) fn succeed(&self, step: Step) -> Flow<'c> {
        self.attempt(step)?.clone().or_else(|error| self.wait(Reason::Port(error)))
    }

    /// Does a step that makes a rule hold. If the rule asks again, the step did not work.
    pub(super) fn must<T>(&self, step: Step) -> Flow<'c, T> {
        let what = step.to_string();
        self.succeed(step)?;
        self.wait(Reason::NoEffect(what))
    }

    pub(super) fn change<T>(&self, cluster: &Cluster, change: Change) -> Flow<'c, T> {
        self.must(Step::Slurm(cluster.id.clone(), change))
    }

    /// Whether this pass has asked for a change, and got through to the controller.
    pub(super) fn has_sent(&self, cluster: &Cluster, change: Change) -> bool {
        let step = Step::Slurm(cluster.id.clone(), change);
        self.seen.tried.iter().any(|(tried, outcome)| {
            *tried == step && !matches!(outcome, Err(PortError::Unreachable(_)))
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
        commands.iter().try_for_each(|command| self.succeed(Step::Run(hook(command))))
    }

    pub(super) fn wait<T>(&self, reason: Reason) -> Flow<'c, T> {
        Err(Next::Wait(Wait::because(reason, Recheck::At(self.now + RETRY))))
    }

    pub(super) fn unfit<T>(&self, cause_and_fix: String) -> Flow<'c, T> {
        self.wait(Reason::Unfit(cause_and_fix))
    }

    /// When a change made at `time` is surely on the controller's disk, unless that is already so.
    pub(super) fn unsaved_until(&self, time: Timestamp) -> Option<Timestamp> {
        // With the clock set back, the time that has really passed is unknown.
        Some(time + self.config.agent().save_window)
            .filter(|end| time <= self.now && self.now < *end)
    }

    /// Holds on until what a cluster has shown since `time` would outlast a crash of its controller.
    pub(super) fn is_saved(&self, cluster: &Cluster, time: Timestamp) -> Flow<'c> {
        let hold = |until| Wait::because(Reason::Saving(cluster.id.clone()), Recheck::Hold(until));
        self.unsaved_until(time).map_or(Ok(()), |until| Err(Next::Wait(hold(until))))
    }

    /// The target of the place that the node is at stays the default, whatever Puppet says.
    pub(super) fn keep_target(&self, place: Place<'_>) -> Flow<'c> {
        let target = self.config.target(place);
        if self.machine.default_target == target {
            return Ok(());
        }
        self.must(Step::SetDefaultTarget(target))
    }
}
