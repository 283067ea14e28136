//! Every node, as far as it decides where a pod may go.
//!
//! One watch serves all resources, so that requests do not grow with the cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, NodeAddress, NodeSpec, Taint};
use kube::api::ObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::Deserialize;
use tokio::sync::Notify;

use crate::hand_over;
use crate::watching::{SteadyRetry, WATCH_SECONDS};

/// Small pages keep memory flat in a cluster of any size.
const PAGE: u32 = 50;
/// On every node that has a taint of ours. Its value stands for the controller that set it.
pub(crate) const TAINTED_LABEL: &str = "health.slurm.io/tainted-by";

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
    #[serde(default)]
    addresses: Vec<NodeAddress>,
}

#[derive(Clone, Debug, Deserialize)]
struct SlimCondition {
    r#type: String,
    status: String,
    message: Option<String>,
}

/// A node that is Ready, and neither cordoned nor handed over.
pub(crate) struct OpenNode {
    /// `key=value` lines. A map would take four times the memory.
    labels: Box<str>,
    pub(crate) taints: Box<[Taint]>,
    pub(crate) address: Option<IpAddr>,
}

impl OpenNode {
    pub(crate) fn of(node: SlimNode) -> Option<Self> {
        let is_ready = |each: &SlimCondition| each.r#type == "Ready" && each.status == "True";
        let is_hand_over =
            |it: &SlimCondition| hand_over::stands(&it.status, it.message.as_deref());
        let SlimStatus { conditions, addresses } = &node.status;
        let open = conditions.iter().any(is_ready)
            && !conditions.iter().any(is_hand_over)
            && node.spec.unschedulable != Some(true);
        let internal = addresses.iter().find(|address| address.type_ == "InternalIP");
        let address = internal.and_then(|internal| internal.address.parse().ok());
        open.then(|| Self {
            labels: node.labels().iter().map(|(key, value)| format!("{key}={value}\n")).collect(),
            taints: node.spec.taints.unwrap_or_default().into(),
            address,
        })
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

type OpenNodes = BTreeMap<String, OpenNode>;

/// The open nodes. It has none until they have all been listed once.
#[derive(Default)]
pub(crate) struct Roster {
    nodes: Mutex<Option<OpenNodes>>,
    failed: AtomicBool,
    /// Told of every change to a node that has a taint of ours.
    pub(crate) tainted_node_changed: Notify,
}

impl Roster {
    /// Whether the nodes have been listed, and their watch has not failed since its last event.
    pub(crate) fn is_current(&self) -> bool {
        self.lock().is_some() && !self.failed.load(Ordering::Relaxed)
    }

    /// What `read` makes of the first open node that it makes something of.
    pub(crate) fn find_map<T>(&self, read: impl Fn(&str, &OpenNode) -> Option<T>) -> Option<T> {
        self.lock().iter().flatten().find_map(|(name, node)| read(name, node))
    }

    fn lock(&self) -> MutexGuard<'_, Option<OpenNodes>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps the roster up to date.
pub(crate) async fn keep(roster: &Roster, nodes: Api<SlimNode>) {
    let config = Config::default().page_size(PAGE).timeout(WATCH_SECONDS);
    let mut events = pin!(watcher(nodes, config).backoff(SteadyRetry));
    let mut listed = OpenNodes::new();
    while let Some(event) = events.next().await {
        roster.failed.store(event.is_err(), Ordering::Relaxed);
        if let Ok(Event::Apply(node) | Event::InitApply(node)) = &event
            && node.labels().contains_key(TAINTED_LABEL)
        {
            roster.tainted_node_changed.notify_one();
        }
        let mut current = roster.lock();
        match (event, current.as_mut()) {
            (Ok(Event::Init), _) => listed.clear(),
            (Ok(Event::InitApply(node)), _) => update(&mut listed, node),
            (Ok(Event::InitDone), _) => *current = Some(std::mem::take(&mut listed)),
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
