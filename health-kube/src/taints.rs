//! Our taints on nodes: putting them on, and taking them off even after their resource is gone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use health_core::{NodeHistory, Taint, taints_to_lift};
use k8s_openapi::api::core::v1::{Node, Taint as NodeTaint};
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Resource, ResourceExt};
use ring::digest::{SHA256, digest};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::api::{Result, call};
use crate::context::{CONTROLLER, Context};
use crate::crd::SlurmControllerHealth;
use crate::events::{self, Severity};
use crate::observe;
use crate::roster::TAINTED_LABEL;

/// The id of the boot in which a node got our out-of-service taint.
const BOOT_ANNOTATION: &str = "health.slurm.io/out-of-service-boot";
/// While a node that looks Ready has yet to prove it by renewing its Lease.
const ALERT_PACE: Duration = Duration::from_secs(3);
/// A change to a tainted node cuts it short.
const CALM_PACE: Duration = Duration::from_secs(30);

/// The value tells our out-of-service taint from an administrator's.
pub(crate) fn as_node_taint(taint: Taint) -> NodeTaint {
    NodeTaint {
        key: taint.key().to_owned(),
        value: Some(CONTROLLER.to_owned()),
        effect: "NoSchedule".to_owned(),
        time_added: None,
    }
}

pub(crate) fn on(node: &Node) -> &[NodeTaint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

pub(crate) fn ours(taints: &[NodeTaint]) -> Vec<Taint> {
    let all = [Taint::KeepOff, Taint::OutOfService];
    all.into_iter().filter(|&taint| taints.contains(&as_node_taint(taint))).collect()
}

pub(crate) fn awaits_reboot(node: &Node) -> bool {
    node.annotations().get(BOOT_ANNOTATION).is_some_and(|boot| Some(boot) == boot_id(node))
}

fn boot_id(node: &Node) -> Option<&String> {
    Some(&node.status.as_ref()?.node_info.as_ref()?.boot_id)
}

pub(crate) async fn add(context: &Context, node: Node, taint: Taint) -> Result<()> {
    let (new, mut taints) = (as_node_taint(taint), on(&node).to_vec());
    if !taints.iter().any(|old| old.key == new.key && old.effect == new.effect) {
        taints.push(new);
    }
    write(context, &node, &taints).await
}

pub(crate) async fn remove(context: &Context, node: Node, lifted: &[Taint]) -> Result<()> {
    let mut taints = on(&node).to_vec();
    taints.retain(|old| !lifted.iter().any(|&taint| *old == as_node_taint(taint)));
    write(context, &node, &taints).await
}

/// Tells this controller from another in the same namespace, whose failovers it cannot see.
fn owner(context: &Context) -> String {
    let hash =
        digest(&SHA256, format!("{}/{}", context.home, context.options.lease_name).as_bytes());
    let number =
        hash.as_ref().iter().take(8).fold(0, |all: u64, byte| (all << 8) | u64::from(*byte));
    format!("{number:016x}")
}

/// The list is replaced as a whole, so the version guards other people's taints.
async fn write(context: &Context, node: &Node, taints: &[NodeTaint]) -> Result<()> {
    let owner = (!ours(taints).is_empty()).then(|| owner(context));
    let boot = match [on(node), taints].map(|list| ours(list).contains(&Taint::OutOfService)) {
        [false, true] => boot_id(node),
        [true, true] => node.annotations().get(BOOT_ANNOTATION),
        [_, false] => None,
    };
    let patch = Patch::Merge(json!({
        "metadata": {
            "resourceVersion": node.resource_version(),
            "labels": {TAINTED_LABEL: owner},
            "annotations": {BOOT_ANNOTATION: boot},
        },
        "spec": {"taints": taints},
    }));
    let (nodes, params) = (context.cluster::<Node>(), PatchParams::default());
    call("patch nodes", nodes.patch(&node.name_any(), &params, &patch)).await.map(drop)
}

/// Lifts our taints from nodes that are back, and that no failover is using.
pub(crate) async fn lift_stale(context: &Context) {
    let mut histories = BTreeMap::new();
    loop {
        sleep(ALERT_PACE).await;
        if context.leadership.is_held() {
            match sweep(context, &mut histories).await {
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
async fn sweep(context: &Context, histories: &mut BTreeMap<String, NodeHistory>) -> Result<bool> {
    // Release 0.1.0 wrote the bare namespace.
    let selector = format!("{TAINTED_LABEL} in ({},{})", owner(context), context.home);
    let params = ListParams::default().labels(&selector);
    let tainted = call("list nodes", context.cluster::<Node>().list(&params)).await?.items;
    histories.retain(|uid, _| tainted.iter().any(|node| node.metadata.uid.as_ref() == Some(uid)));
    if tainted.is_empty() {
        return Ok(true);
    }
    // Read second: a failover is recorded before it taints, so none of these can be missed.
    let mut resources = Vec::new();
    for scope in context.scopes() {
        let (api, all) = (context.scoped::<SlurmControllerHealth>(scope), ListParams::default());
        resources.extend(call("list slurmcontrollerhealths", api.list(&all)).await?);
    }
    let statuses = || resources.iter().filter_map(|each| each.status.as_ref());
    let failovers = statuses().filter_map(|status| status.journal.failover.as_ref());
    let in_use: Vec<_> = failovers.map(|failover| &failover.node).collect();
    let nowhere_to_go = statuses().any(|it| it.pod_name.is_some() && it.node_name.is_none());

    let mut settled = true;
    for object in tainted {
        let mut node = observe::node::describe(context, &object).await?;
        // A node that may be deleted is still better than none.
        node.handed_over &= !nowhere_to_go;
        settled &= !node.ready || node.handed_over || node.awaits_reboot;
        let now = Instant::now();
        let history =
            histories.entry(node.id.uid.clone()).or_insert_with(|| NodeHistory::new(&node, now));
        history.observe(&node, now);
        let lifted = taints_to_lift(&node, history, now);
        let due = !lifted.is_empty() || node.taints.is_empty();
        if due && !in_use.contains(&&node.id) && context.leadership.is_held() {
            let about = object.object_ref(&());
            remove(context, object, &lifted).await?;
            for taint in lifted {
                let note = format!("lift {} from node {}", taint.key(), node.id.name);
                events::publish(context, about.clone(), Severity::Normal, "NodeUntainted", &note);
            }
        }
    }
    Ok(settled)
}
