//! Lifts our taints from nodes that are back, even after their resource is gone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use health_core::{NodeHistory, Status, taints_to_lift};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Resource, ResourceExt};
use tokio::time::{sleep, timeout};

use crate::api::{Result, call};
use crate::context::Context;
use crate::crd::SlurmControllerHealth;
use crate::events::{self, Severity};
use crate::roster::TAINTED_LABEL;
use crate::{observe, taints};

/// While a node that looks Ready has yet to prove it by renewing its Lease.
const ALERT_PACE: Duration = Duration::from_secs(3);
/// A change to a tainted node cuts it short.
const CALM_PACE: Duration = Duration::from_secs(30);
/// A pod is without a node for a moment at every start, and for longer while it preempts.
const UNPLACED_PATIENCE: Duration = Duration::from_secs(30);

/// What earlier sweeps have seen, by UID.
#[derive(Default)]
struct Memory {
    nodes: BTreeMap<String, NodeHistory>,
    /// The resources whose pod has no node.
    unplaced_since: BTreeMap<String, Instant>,
}

impl Memory {
    fn has_a_pod_nowhere_to_go(&mut self, resources: &[SlurmControllerHealth]) -> bool {
        let is_unplaced = |it: &Status| it.pod_name.is_some() && it.node_name.is_none();
        let unplaced = resources.iter().filter(|it| it.status.as_ref().is_some_and(is_unplaced));
        let since = |uid: &str| self.unplaced_since.get(uid).copied().unwrap_or_else(Instant::now);
        self.unplaced_since =
            unplaced.filter_map(ResourceExt::uid).map(|uid| (uid.clone(), since(&uid))).collect();
        self.unplaced_since.values().any(|since| since.elapsed() >= UNPLACED_PATIENCE)
    }
}

/// Lifts our taints from nodes that are back, and that no failover is using.
pub(crate) async fn keep_lifting(context: &Context) {
    let mut memory = Memory::default();
    loop {
        sleep(ALERT_PACE).await;
        if context.leadership.is_held() {
            match sweep(context, &mut memory).await {
                Ok(true) => {
                    drop(timeout(CALM_PACE, context.roster.tainted_node_changed.notified()).await)
                }
                Ok(false) => {}
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}

/// Gives whether all that can be lifted for now has been.
async fn sweep(context: &Context, memory: &mut Memory) -> Result<bool> {
    // Release 0.1.0 wrote the bare namespace.
    let selector = format!("{TAINTED_LABEL} in ({},{})", taints::owner(context), context.home);
    let params = ListParams::default().labels(&selector);
    let tainted = call("list nodes", context.cluster::<Node>().list(&params)).await?.items;
    memory
        .nodes
        .retain(|uid, _| tainted.iter().any(|node| node.metadata.uid.as_ref() == Some(uid)));
    if tainted.is_empty() {
        memory.unplaced_since.clear();
        return Ok(true);
    }
    // Read second: a failover is recorded before it taints, so none of these can be missed.
    let mut resources = Vec::new();
    for scope in context.scopes() {
        let (api, all) = (context.scoped::<SlurmControllerHealth>(scope), ListParams::default());
        resources.extend(call("list slurmcontrollerhealths", api.list(&all)).await?);
    }
    let statuses = resources.iter().filter_map(|each| each.status.as_ref());
    let failovers = statuses.filter_map(|status| status.journal.failover.as_ref());
    let in_use: Vec<_> = failovers.map(|failover| &failover.node).collect();
    let nowhere_to_go = memory.has_a_pod_nowhere_to_go(&resources);

    let mut settled = nowhere_to_go || memory.unplaced_since.is_empty();
    for object in tainted {
        let mut node = observe::node::describe(context, &object).await?;
        // A node that may be deleted is still better than none.
        node.handed_over &= !nowhere_to_go;
        settled &= !node.ready || node.handed_over || node.awaits_reboot;
        let now = Instant::now();
        let history =
            memory.nodes.entry(node.id.uid.clone()).or_insert_with(|| NodeHistory::new(&node, now));
        history.observe(&node, now);
        let lifted = taints_to_lift(&node, history, now);
        let due = !lifted.is_empty() || node.taints.is_empty();
        if due && !in_use.contains(&&node.id) && context.leadership.is_held() {
            let about = object.object_ref(&());
            taints::remove(context, object, &lifted).await?;
            for taint in lifted {
                let note = format!("lift {} from node {}", taint.key(), node.id.name);
                events::publish(context, about.clone(), Severity::Normal, "NodeUntainted", &note);
            }
        }
    }
    Ok(settled)
}
