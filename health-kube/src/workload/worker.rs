//! The task that looks after one `SlurmController`, and reports on it.

use std::sync::Arc;
use std::time::Duration;

use health_core::{Condition, ConditionStatus};
use kube::{Resource, ResourceExt};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::changes::ObjectName;
use super::objects::Objects;
use super::owner::Owner;
use super::pass::Pass;
use super::problem::Problem;
use super::progress::{EXITED, RECONCILED};
use super::reconcile::{converge, survey};
use crate::clock::now;
use crate::context::Context;
use crate::crd::{SlurmController, SlurmControllerStatus};
use crate::events::{Severity, publish};
use crate::options::WorkloadOptions;

/// Lets a burst of changes share one pass.
const PAUSE: Duration = Duration::from_millis(300);
const TRIAL_PACE: Duration = Duration::from_secs(1);
const RETRY_PACE: Duration = Duration::from_secs(10);
const WAITING_PACE: Duration = Duration::from_secs(60);
const CALM_PACE: Duration = Duration::from_secs(3600);

/// Dropping it ends the task.
pub struct Worker {
    task: JoinHandle<()>,
    changed: Arc<Notify>,
    inputs: watch::Receiver<Vec<String>>,
}

impl Worker {
    pub fn start(context: Arc<Context>, options: WorkloadOptions, name: ObjectName) -> Self {
        let (changed, (sender, inputs)) = (Arc::new(Notify::new()), watch::channel(Vec::new()));
        let span =
            tracing::info_span!("workload", resource = format!("{}/{}", name.namespace, name.name));
        let task = Task { context, options, name, inputs: sender, series: Vec::new() };
        Self { task: tokio::spawn(task.run(changed.clone()).instrument(span)), changed, inputs }
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Whether the spec names an object of this name.
    pub fn reads(&self, name: &String) -> bool {
        self.inputs.borrow().contains(name)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Task {
    context: Arc<Context>,
    options: WorkloadOptions,
    name: ObjectName,
    inputs: watch::Sender<Vec<String>>,
    /// The labels of the metrics that it has set.
    series: Vec<Vec<(&'static str, String)>>,
}

impl Task {
    async fn run(mut self, changed: Arc<Notify>) {
        loop {
            let pace = self.turn().await.unwrap_or_else(|problem| {
                tracing::warn!("{problem}");
                RETRY_PACE
            });
            _ = tokio::time::timeout(pace, changed.notified()).await;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Gives the time until the next turn, if nothing changes.
    async fn turn(&mut self) -> Result<Duration, Problem> {
        let objects = Objects { context: &self.context, namespace: &self.name.namespace };
        let resource = objects.get::<SlurmController>(&self.name.name).await?;
        // In a foreground deletion, we would create again what the garbage collector removes.
        let Some(resource) = resource.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
            self.export(&[]);
            return Ok(CALM_PACE);
        };
        let (spec, generation) = (&resource.spec, resource.metadata.generation);
        self.inputs.send_replace(spec.inputs());
        let previous = resource.status.as_ref();
        let owner = Owner { name: &self.name.name, uid: &resource.uid().unwrap_or_default() };
        let last_reason = conditions(previous)
            .find(|it| it.kind == RECONCILED && it.observed_generation == generation)
            .map(|it| &*it.reason);
        let pass = Pass { objects: &objects, options: &self.options, owner, spec, last_reason };

        let outcome = converge(&pass).await;
        // That says nothing about the spec, so the status stands.
        let is_outage = |problem: &&Problem| matches!(problem, Problem::ApiUnavailable(_));
        outcome.problems.iter().find(is_outage).cloned().map_or(Ok(()), Err)?;
        let progress = survey(&pass).await?;
        let pace = if outcome.is_waiting {
            TRIAL_PACE
        } else if outcome.awaits_a_spare || outcome.problems.iter().any(Problem::may_pass_unseen) {
            RETRY_PACE
        } else if outcome.trial.is_some() {
            WAITING_PACE
        } else {
            CALM_PACE
        };
        let status =
            progress.status(&outcome.problems, outcome.trial, previous, generation, now().wall);
        if previous != Some(&status) {
            objects.write_status(&self.name.name, &status).await?;
            self.announce(&resource, &status);
        }
        self.export(&status.conditions);
        Ok(pace)
    }

    fn announce(&self, resource: &SlurmController, status: &SlurmControllerStatus) {
        for Condition { kind, status, reason, message, .. } in &status.conditions {
            let old = conditions(resource.status.as_ref()).find(|old| old.kind == *kind);
            if old.is_some_and(|old| old.message == *message) {
                continue;
            }
            let is_news =
                reason == EXITED || (kind == RECONCILED && (old.is_some() || reason != RECONCILED));
            let severity = match status {
                ConditionStatus::False => Severity::Warning,
                _ => Severity::Normal,
            };
            match is_news {
                true => publish(&self.context, resource.object_ref(&()), severity, reason, message),
                false => tracing::info!(condition = kind, reason, "{message}"),
            }
        }
    }

    fn export(&mut self, conditions: &[Condition]) {
        let family = &self.context.metrics.workload_conditions;
        self.series.drain(..).for_each(|labels| _ = family.remove(&labels));
        for condition in conditions {
            let labels = vec![
                ("resource_namespace", self.name.namespace.clone()),
                ("resource", self.name.name.clone()),
                ("type", condition.kind.clone()),
                ("reason", condition.reason.clone()),
            ];
            family.get_or_create(&labels).set(match condition.status {
                ConditionStatus::True => 1,
                ConditionStatus::False => 0,
                ConditionStatus::Unknown => -1,
            });
            self.series.push(labels);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.export(&[]);
    }
}

fn conditions(status: Option<&SlurmControllerStatus>) -> impl Iterator<Item = &Condition> {
    status.into_iter().flat_map(|status| &status.conditions)
}
