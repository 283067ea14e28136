//! Every node, as far as it decides where a pod may go.
//!
//! One watch serves all resources, so that requests do not grow with the cluster.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, NodeSpec, Taint};
use kube::api::ObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Resource, ResourceExt};
use serde::Deserialize;

use crate::context::Context;
use crate::supervisor::SteadyRetry;

/// Small pages keep memory flat in a cluster of any size.
const PAGE: u32 = 50;

/// A Node without its lists of images and volumes, which are most of its size.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = "Node")]
pub(crate) struct SlimNode {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: NodeSpec,
    #[serde(default)]
    status: SlimStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct SlimStatus {
    #[serde(default)]
    conditions: Vec<SlimCondition>,
}

#[derive(Clone, Debug, Deserialize)]
struct SlimCondition {
    r#type: String,
    status: String,
}

/// A node that is Ready and not cordoned.
pub(crate) struct OpenNode {
    /// `key=value` lines. A map would take four times the memory.
    labels: Box<str>,
    pub(crate) taints: Box<[Taint]>,
}

impl OpenNode {
    pub(crate) fn of(node: SlimNode) -> Option<Self> {
        let is_ready = |each: &SlimCondition| each.r#type == "Ready" && each.status == "True";
        let open =
            node.status.conditions.iter().any(is_ready) && node.spec.unschedulable != Some(true);
        open.then(|| Self {
            labels: node.labels().iter().map(|(key, value)| format!("{key}={value}\n")).collect(),
            taints: node.spec.taints.unwrap_or_default().into(),
        })
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

type OpenNodes = BTreeMap<String, OpenNode>;

/// The open nodes. It has none until they have all been listed once.
#[derive(Default)]
pub(crate) struct Roster(Mutex<Option<OpenNodes>>);

impl Roster {
    pub(crate) fn is_listed(&self) -> bool {
        self.lock().is_some()
    }

    /// Whether an open node, given by its name too, passes the test.
    pub(crate) fn any(&self, test: impl Fn(&str, &OpenNode) -> bool) -> bool {
        self.lock().iter().flatten().any(|(name, node)| test(name, node))
    }

    fn lock(&self) -> MutexGuard<'_, Option<OpenNodes>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps the context's roster up to date.
pub(crate) async fn keep(context: &Context) {
    let config = Config::default().page_size(PAGE).timeout(crate::supervisor::WATCH_SECONDS);
    let mut events = pin!(watcher(context.cluster::<SlimNode>(), config).backoff(SteadyRetry));
    let mut listed = OpenNodes::new();
    while let Some(event) = events.next().await {
        let mut roster = context.roster.lock();
        match (event, roster.as_mut()) {
            (Ok(Event::Init), _) => listed.clear(),
            (Ok(Event::InitApply(node)), _) => update(&mut listed, node),
            (Ok(Event::InitDone), _) => *roster = Some(std::mem::take(&mut listed)),
            (Ok(Event::Apply(node)), Some(nodes)) => update(nodes, node),
            (Ok(Event::Delete(node)), Some(nodes)) => drop(nodes.remove(&node.name_any())),
            (Ok(Event::Apply(_) | Event::Delete(_)), None) => {}
            (Err(error), _) => tracing::warn!("cannot watch nodes: {error}"),
        }
    }
}

fn update(nodes: &mut OpenNodes, node: SlimNode) {
    let name = node.name_any();
    match OpenNode::of(node) {
        Some(open) => nodes.insert(name, open),
        None => nodes.remove(&name),
    };
}
