//! Keeps one monitor running for every resource, so that none can delay another.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::context::Context;
use crate::crd::SlurmControllerHealth;
use crate::monitor::Monitor;
use crate::resource_id::ResourceId;
use crate::watching::{SteadyRetry, WATCH_SECONDS};

/// Only metadata is watched, so a resource that cannot be read does not end the watch.
type Metadata = PartialObjectMeta<SlurmControllerHealth>;

struct Running {
    task: JoinHandle<()>,
    edited: Arc<Notify>,
    /// The generation and the annotations: all that a user edits.
    edition: (Option<i64>, BTreeMap<String, String>),
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) async fn supervise(context: &Arc<Context>) {
    join_all(context.scopes().into_iter().map(|scope| supervise_scope(context, scope))).await;
}

async fn supervise_scope(context: &Arc<Context>, scope: Option<&str>) {
    let config = Config::default().timeout(WATCH_SECONDS);
    let mut events = pin!(watcher(context.scoped::<Metadata>(scope), config).backoff(SteadyRetry));
    let mut running = BTreeMap::<ResourceId, Running>::new();
    let mut listed = BTreeSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(resource)) => {
                listed.insert(id_of(&resource));
                ensure(&mut running, &resource, context);
            }
            Ok(Event::InitDone) => running.retain(|id, _| listed.contains(id)),
            Ok(Event::Apply(resource)) => ensure(&mut running, &resource, context),
            Ok(Event::Delete(resource)) => drop(running.remove(&id_of(&resource))),
            Err(error) => tracing::warn!(
                "cannot watch slurmcontrollerhealths (is the CRD applied and allowed?): {error}"
            ),
        }
    }
}

fn ensure(
    running: &mut BTreeMap<ResourceId, Running>,
    resource: &Metadata,
    context: &Arc<Context>,
) {
    let (id, edition) =
        (id_of(resource), (resource.metadata.generation, resource.annotations().clone()));
    let monitor = running.entry(id.clone()).or_insert_with(|| {
        let edited = Arc::new(Notify::new());
        let span = tracing::info_span!("monitor", resource = %id);
        let monitor = Monitor::new(context.clone(), id).run(edited.clone());
        Running { task: tokio::spawn(monitor.instrument(span)), edited, edition: edition.clone() }
    });
    if monitor.edition != edition {
        monitor.edition = edition;
        monitor.edited.notify_one();
    }
}

fn id_of(resource: &Metadata) -> ResourceId {
    ResourceId {
        namespace: resource.namespace().unwrap_or_default(),
        name: resource.name_any(),
        uid: resource.uid().unwrap_or_default(),
    }
}
