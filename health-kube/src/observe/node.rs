//! Nodes and their Leases.

use std::collections::BTreeMap;

use health_core::NodeRef;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::ListParams;

use crate::api::{Result, call};
use crate::context::Context;
use crate::taints;

const LEASE_NAMESPACE: &str = "kube-node-lease";
/// How many Leases are sampled for a sign that other nodes are heard, whatever the cluster's size.
const WITNESSES: u32 = 32;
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
        true_conditions: true_conditions(node).map(str::to_owned).collect(),
    })
}

pub(super) async fn other_leases(
    context: &Context,
    host: Option<&str>,
) -> Result<BTreeMap<String, String>> {
    let leases = context.within::<Lease>(LEASE_NAMESPACE);
    let params = ListParams::default().limit(WITNESSES);
    let leases = call("list leases in kube-node-lease", leases.list(&params)).await?;
    let others = leases.iter().filter(|lease| lease.metadata.name.as_deref() != host);
    Ok(others.filter_map(|lease| Some((lease.name_any(), renewal(lease)?))).collect())
}

fn is_ready(node: &Node) -> bool {
    true_conditions(node).any(|kind| kind == "Ready")
}

fn true_conditions(node: &Node) -> impl Iterator<Item = &str> {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.filter(|each| each.status == "True").map(|each| &*each.type_)
}

fn renewal(lease: &Lease) -> Option<String> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.to_string())
}
