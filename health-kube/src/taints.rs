//! Our taints on nodes: reading them, putting them on and taking them off.

use health_core::Taint;
use k8s_openapi::api::core::v1::{Node, Taint as NodeTaint};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::api::{Result, call};
use crate::context::Context;
use crate::options::CONTROLLER;
use crate::roster::TAINTED_LABEL;

/// The id of the boot in which a node got our out-of-service taint.
const BOOT_ANNOTATION: &str = "health.slurm.io/out-of-service-boot";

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
pub(crate) fn owner(context: &Context) -> String {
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
