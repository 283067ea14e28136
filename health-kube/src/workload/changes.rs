//! Watches all that a pass reads, so that nothing is polled while all is well.

use std::collections::BTreeMap;
use std::fmt::Debug;

use futures::stream::{BoxStream, select_all};
use futures::{Stream, StreamExt, future};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Resource, ResourceExt};

use super::owner::CONTROLLER_LABEL;
use crate::context::Context;
use crate::crd::{SlurmController, SlurmControllerHealth};
use crate::watching::SteadyRetry;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

pub enum Change {
    /// A `SlurmController` is new or edited.
    Resource(ObjectName),
    ResourceDeleted(ObjectName),
    /// Some other object, with the `SlurmController` whose label it bears.
    Object(ObjectName, Option<String>),
    /// A watch has started afresh.
    Anything,
}

#[derive(Clone, Copy, PartialEq)]
enum Interest {
    Resources,
    /// Those with our label.
    Ours,
    /// The same, for a kind whose status changes all the time and says nothing to us.
    OurSpecs,
    /// The user may name any.
    All,
}

pub fn watch(context: &Context) -> impl Stream<Item = Change> + Unpin {
    select_all(context.scopes().into_iter().flat_map(|scope| {
        [
            of::<SlurmController>(context, scope, Interest::Resources),
            of::<StatefulSet>(context, scope, Interest::Ours),
            of::<Pod>(context, scope, Interest::Ours),
            of::<Service>(context, scope, Interest::Ours),
            of::<Deployment>(context, scope, Interest::OurSpecs),
            of::<PodDisruptionBudget>(context, scope, Interest::OurSpecs),
            of::<SlurmControllerHealth>(context, scope, Interest::OurSpecs),
            of::<ConfigMap>(context, scope, Interest::All),
            of::<Secret>(context, scope, Interest::All),
            of::<PersistentVolumeClaim>(context, scope, Interest::All),
        ]
    }))
}

/// Only metadata is watched: an unreadable resource ends no watch, and no stranger's Secret is read.
fn of<K>(context: &Context, scope: Option<&str>, interest: Interest) -> BoxStream<'static, Change>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Send + 'static,
{
    let config = match interest {
        Interest::Ours | Interest::OurSpecs => Config::default().labels(CONTROLLER_LABEL),
        Interest::Resources | Interest::All => Config::default(),
    };
    let mut generations = BTreeMap::new();
    let mut change = move |event| {
        let (object, is_deleted): (PartialObjectMeta<K>, _) = match event {
            Event::Init => return None,
            Event::InitDone => return Some(Change::Anything),
            Event::InitApply(object) | Event::Apply(object) => (object, false),
            Event::Delete(object) => (object, true),
        };
        let generation = object.metadata.generation;
        if is_deleted {
            generations.remove(&object.uid());
        } else if matches!(interest, Interest::Resources | Interest::OurSpecs)
            && generations.insert(object.uid(), generation) == Some(generation)
        {
            return None;
        }
        let name = ObjectName { namespace: object.namespace()?, name: object.name_any() };
        Some(match interest {
            Interest::Resources if is_deleted => Change::ResourceDeleted(name),
            Interest::Resources => Change::Resource(name),
            _ => Change::Object(name, object.labels().get(CONTROLLER_LABEL).cloned()),
        })
    };
    let events =
        watcher(context.scoped::<PartialObjectMeta<K>>(scope), config).backoff(SteadyRetry);
    let warn = |error| {
        tracing::warn!("cannot watch {} (is it there, and allowed?): {error}", K::plural(&()))
    };
    events
        .filter_map(move |event| future::ready(event.map_err(warn).ok().and_then(&mut change)))
        .boxed()
}
