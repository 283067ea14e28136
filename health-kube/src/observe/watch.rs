//! Watches on the pod and on its node's Lease, which spare a healthy resource all polling.
//!
//! They only ever say that an earlier look still holds. Whatever is done is decided on a new one.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::node::{LEASE_NAMESPACE, renewal};
use crate::context::Context;

/// A kubelet renews every 10 s. After this long, either it or the watch has a fault.
const MAX_LEASE_AGE: Duration = Duration::from_secs(12);
/// Meanwhile the monitor polls, so there is no hurry.
const RETRY: Duration = Duration::from_secs(30);

/// What the latest event has said, and when. `None` after a deletion or an error.
type Latest = watch::Receiver<Option<(String, Instant)>>;

/// Dropping it ends the watches.
pub(super) struct Watch {
    /// The pods' label selector, and the node's name.
    subject: (String, String),
    pod_version: Latest,
    lease: Latest,
    _tasks: JoinSet<()>,
}

impl Watch {
    /// Keeps `old` if it has the same subject. Each event is told to `wake`.
    pub(super) fn of(
        old: Option<Self>,
        subject: (String, String),
        namespace: &str,
        context: &Context,
        wake: &Arc<Notify>,
    ) -> Self {
        old.filter(|old| old.subject == subject).unwrap_or_else(|| {
            let mut tasks = JoinSet::new();
            let pods = context.within::<PartialObjectMeta<Pod>>(namespace);
            let selected = Config::default().labels(&subject.0);
            let pod_version = spawn(&mut tasks, pods, selected, |it| it.resource_version(), wake);
            let leases = context.within::<Lease>(LEASE_NAMESPACE);
            let named = Config::default().fields(&format!("metadata.name={}", subject.1));
            let lease = spawn(&mut tasks, leases, named, renewal, wake);
            Self { subject, pod_version, lease, _tasks: tasks }
        })
    }

    /// Whether no pod that the selector matches has come, gone or changed since this version.
    pub(super) fn pod_is_at(&self, version: &str) -> bool {
        self.pod_version.borrow().as_ref().is_some_and(|(latest, _)| latest == version)
    }

    /// The renewal time on the Lease, if the next one is not overdue.
    pub(super) fn fresh_lease(&self) -> Option<String> {
        let (renewal, seen_at) = self.lease.borrow().clone()?;
        (seen_at.elapsed() < MAX_LEASE_AGE).then_some(renewal)
    }
}

fn spawn<K>(
    tasks: &mut JoinSet<()>,
    api: Api<K>,
    config: Config,
    read: fn(&K) -> Option<String>,
    wake: &Arc<Notify>,
) -> Latest
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let ((sender, latest), wake) = (watch::channel(None), wake.clone());
    tasks.spawn(async move {
        loop {
            let mut events = pin!(watcher(api.clone(), config.clone()));
            while let Some(Ok(event)) = events.next().await {
                sender.send_replace(match event {
                    Event::Apply(it) | Event::InitApply(it) => read(&it).zip(Some(Instant::now())),
                    Event::Init | Event::Delete(_) => None,
                    Event::InitDone => continue,
                });
                wake.notify_one();
            }
            sender.send_replace(None);
            tokio::time::sleep(RETRY).await;
        }
    });
    latest
}
