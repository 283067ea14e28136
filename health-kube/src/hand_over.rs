//! The Node conditions that ask another operator to remove a node.

use health_core::NodeCondition;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::api::{Result, call};

/// Tells our conditions from others, whatever types the spec has given them.
const MESSAGE: &str = "slurm-health-controller: slurmctld failed on this node";

/// Whether a condition with these fields is a hand-over of ours that stands.
pub(crate) fn stands(status: &str, message: Option<&str>) -> bool {
    status == "True" && message == Some(MESSAGE)
}

/// In one write, because soperatorchecks resets a drain that comes without maintenance.
pub(crate) async fn set(
    nodes: &Api<Node>,
    node: &Node,
    conditions: &[NodeCondition],
) -> Result<()> {
    let now = Time(Timestamp::now());
    let set = |condition: &NodeCondition| {
        json!({
            "type": condition.kind,
            "status": "True",
            "reason": condition.reason,
            "message": MESSAGE,
            "lastHeartbeatTime": now,
            "lastTransitionTime": now,
        })
    };
    let patch = Patch::Strategic(json!({
        "metadata": {"resourceVersion": node.resource_version()},
        "status": {"conditions": conditions.iter().map(set).collect::<Vec<_>>()},
    }));
    let (name, params) = (node.name_any(), PatchParams::default());
    call("patch nodes/status", nodes.patch_status(&name, &params, &patch)).await.map(drop)
}
