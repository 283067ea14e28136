//! Reconciles each `SlurmController` into a guarded slurmctld, its placeholders and its health check.
//!
//! [`changes`] wakes the resource's [`worker`], which makes one pass of [`reconcile`]. [`intake`]
//! checks a new config and has slurmctld load it, and [`rollout`] decides whether it stays.
//! [`config`], [`render`], [`pods`] and [`progress`] are pure. Nothing here deletes anything but pods.

mod bundle;
mod changes;
mod config;
mod desired;
mod first_release;
mod in_pod;
mod intake;
mod json;
mod objects;
mod outcome;
mod owner;
mod pass;
mod pods;
mod problem;
mod progress;
mod reconcile;
mod render;
mod restore;
mod rollout;
mod slurmctld;
mod store;
#[cfg(test)]
mod tests;
mod worker;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use self::changes::Change;
use self::worker::Worker;
use crate::context::Context;
use crate::options::WorkloadOptions;

const LEADERSHIP_POLL: Duration = Duration::from_millis(500);

/// Never returns. Only the leader watches and writes.
pub(crate) async fn reconcile_all(context: &Arc<Context>) {
    let Some(options) = &context.options.workloads else { return std::future::pending().await };
    loop {
        await_leadership(context, true).await;
        tokio::select! {
            () = keep_workers(context, options) => {}
            () = await_leadership(context, false) => {}
        }
    }
}

async fn await_leadership(context: &Context, held: bool) {
    while context.leadership.is_held() != held {
        tokio::time::sleep(LEADERSHIP_POLL).await;
    }
}

async fn keep_workers(context: &Arc<Context>, options: &WorkloadOptions) {
    let (mut changes, mut workers) = (changes::watch(context), BTreeMap::<_, Worker>::new());
    while let Some(change) = changes.next().await {
        match change {
            Change::Resource(name) => {
                let entry = workers.entry(name.clone()).and_modify(|worker| worker.wake());
                entry.or_insert_with(|| Worker::start(context.clone(), options.clone(), name));
            }
            Change::ResourceDeleted(name) => drop(workers.remove(&name)),
            Change::Object(object, owner) => {
                for (resource, worker) in &workers {
                    let is_its =
                        owner.as_ref() == Some(&resource.name) || worker.reads(&object.name);
                    if is_its && resource.namespace == object.namespace {
                        worker.wake();
                    }
                }
            }
            Change::Anything => workers.values().for_each(Worker::wake),
        }
    }
}
