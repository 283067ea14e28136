//! Reconciles each `SlurmController` into a guarded slurmctld, its placeholders and its health check.
//!
//! [`reconcile`] looks and writes; [`config`], [`render`], [`pods`] and [`progress`] are pure.
//! Nothing here deletes anything but a placeholder pod.

mod config;
mod objects;
mod pods;
mod problem;
mod progress;
mod reconcile;
mod render;
mod resource;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{Action, Controller, Error};
use kube::runtime::watcher::Config;
use serde_json::json;

use self::objects::{Kind, Objects};
use self::problem::Problem;
use self::reconcile::Pass;
pub(crate) use self::resource::SlurmController;
use crate::context::{Context, now};
use crate::supervisor::{SteadyRetry, WATCH_SECONDS};

/// ConfigMaps and Secrets are polled, because watching them needs the right to list them all.
const CALM_PACE: Duration = Duration::from_secs(10);
const ALERT_PACE: Duration = Duration::from_secs(2);

/// What every `SlurmController`'s pods are given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkloadOptions {
    /// An image that has `/slurmctld-guard`.
    pub guard_image: String,
    /// The PriorityClass of slurmctld.
    pub priority_class: String,
    /// The PriorityClass of its placeholders.
    pub placeholder_priority_class: String,
}

impl WorkloadOptions {
    /// From the fields, in their order.
    pub fn new(guard_image: String, priority_class: String, placeholder_class: String) -> Self {
        Self { guard_image, priority_class, placeholder_priority_class: placeholder_class }
    }
}

/// Only metadata is watched, so a resource that cannot be read does not end the watch.
type Metadata = PartialObjectMeta<SlurmController>;

/// Never returns.
pub(crate) async fn reconcile_all(context: &Arc<Context>) {
    if let Some(options) = &context.options.workloads {
        let all = Config::default().timeout(WATCH_SECONDS);
        let ours = all.clone().labels(render::CONTROLLER_LABEL);
        let reconcile = |resource: Arc<Metadata>, context: Arc<Context>| {
            let options = options.clone();
            async move {
                Ok::<_, Infallible>(Action::requeue(turn(&resource, &options, &context).await))
            }
        };
        Controller::new(context.watched::<Metadata>(), all)
            .owns(context.watched::<PartialObjectMeta<StatefulSet>>(), ours.clone())
            .owns(context.watched::<PartialObjectMeta<Deployment>>(), ours)
            .trigger_backoff(SteadyRetry)
            .run(reconcile, |_, _, _| Action::requeue(CALM_PACE), context.clone())
            .for_each(async |result| {
                if let Err(Error::QueueError(error)) = result {
                    tracing::warn!(
                        "cannot watch slurmcontrollers (is the CRD applied and allowed?): {error}"
                    );
                }
            })
            .await;
    }
    std::future::pending().await
}

/// Gives the time until the next turn.
async fn turn(resource: &Metadata, options: &WorkloadOptions, context: &Context) -> Duration {
    if !context.leadership.is_held() {
        return ALERT_PACE;
    }
    let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
    let objects = Objects { context, namespace: &namespace };
    converge_and_report(&objects, &name, options).await.unwrap_or_else(|problem| {
        tracing::warn!(resource = format!("{namespace}/{name}"), "{problem}");
        CALM_PACE
    })
}

async fn converge_and_report(
    objects: &Objects<'_>,
    name: &str,
    options: &WorkloadOptions,
) -> Result<Duration, Problem> {
    let Some(resource) = objects.get(Kind::SlurmController, name).await? else {
        return Ok(CALM_PACE);
    };
    let resource: SlurmController =
        serde_json::from_value(resource).map_err(|error| Problem::Unreadable(error.to_string()))?;
    // In a foreground deletion, we would create again what the garbage collector removes.
    if resource.metadata.deletion_timestamp.is_some() {
        return Ok(CALM_PACE);
    }
    let uid = resource.uid().unwrap_or_default();
    let pass = Pass { objects, options, name, uid: &uid, spec: &resource.spec };
    let problem = pass.converge().await.err();
    let progress = pass.survey().await?;
    let pace = if problem.is_none() && progress.is_moving() { ALERT_PACE } else { CALM_PACE };

    let previous = resource.status.as_ref();
    let status = progress.status(problem, previous, resource.metadata.generation, now().wall);
    if previous != Some(&status) {
        objects.write_status(name, json!(status)).await?;
        for condition in &status.conditions {
            let (resource, reason) = (format!("{}/{name}", objects.namespace), &condition.reason);
            tracing::info!(resource, condition = condition.kind, reason, "{}", condition.message);
        }
    }
    Ok(pace)
}
