//! Nodes and their Leases.

use std::collections::BTreeMap;

use health_core::NodeRef;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, NodeCondition};
use kube::ResourceExt;
use kube::api::ListParams;

use crate::api::{Result, call};
use crate::context::Context;
use crate::{hand_over, taints};

pub(super) const LEASE_NAMESPACE: &str = "kube-node-lease";
/// How many Leases are sampled for a sign that other nodes are heard, whatever the cluster's size.
const WITNESSES: u32 = 32;
const PAGE: u32 = 500;
const CONTROL_PLANE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

pub(super) async fn find(context: &Context, name: &str) -> Result<Option<health_core::Node>> {
    match call("get nodes", context.cluster::<Node>().get_opt(name)).await? {
        Some(node) => describe(context, &node).await.map(Some),
        None => Ok(None),
    }
}

pub(crate) async fn describe(context: &Context, node: &Node) -> Result<health_core::Node> {
    let name = node.name_any();
    let leases = context.within::<Lease>(LEASE_NAMESPACE);
    let lease = call("get leases in kube-node-lease", leases.get_opt(&name)).await?;
    Ok(health_core::Node {
        id: NodeRef { name, uid: node.uid().unwrap_or_default() },
        ready: is_ready(node),
        lease: lease.as_ref().and_then(renewal),
        control_plane: CONTROL_PLANE_LABELS.iter().any(|&label| node.labels().contains_key(label)),
        taints: taints::ours(taints::on(node)),
        awaits_reboot: taints::awaits_reboot(node),
        handed_over: conditions(node)
            .any(|it| hand_over::stands(&it.status, it.message.as_deref())),
        true_conditions: true_conditions(node).map(str::to_owned).collect(),
    })
}

/// The sample is the first by name, and names follow zones. So when it is silent, `all` are read.
pub(super) async fn other_leases(
    context: &Context,
    host: Option<&str>,
    all: bool,
) -> Result<BTreeMap<String, String>> {
    let leases = context.within::<Lease>(LEASE_NAMESPACE);
    let mut params = ListParams::default().limit(if all { PAGE } else { WITNESSES });
    let mut renewals = BTreeMap::new();
    loop {
        let page = call("list leases in kube-node-lease", leases.list(&params)).await?;
        let others = page.iter().filter(|lease| lease.metadata.name.as_deref() != host);
        renewals.extend(others.filter_map(|lease| Some((lease.name_any(), renewal(lease)?))));
        match page.metadata.continue_.filter(|token| all && !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(renewals),
        }
    }
}

fn is_ready(node: &Node) -> bool {
    true_conditions(node).any(|kind| kind == "Ready")
}

fn conditions(node: &Node) -> impl Iterator<Item = &NodeCondition> {
    node.status.iter().flat_map(|status| status.conditions.iter().flatten())
}

fn true_conditions(node: &Node) -> impl Iterator<Item = &str> {
    conditions(node).filter(|each| each.status == "True").map(|each| &*each.type_)
}

pub(super) fn renewal(lease: &Lease) -> Option<String> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.to_string())
}
