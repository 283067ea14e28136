//! The `SlurmControllerHealth` kind.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use health_core::{Spec, Status};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::workload::SlurmController;

/// Set to `true` on a resource to clear its restart budget and the node ledger.
pub(crate) const RESET_ANNOTATION: &str = "health.slurm.nebius.io/manual-reset";
/// Set to `true` on a resource to move its slurmctld to another node.
pub(crate) const SWITCHOVER_ANNOTATION: &str = "health.slurm.io/switchover";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(transparent)]
#[kube(
    group = "health.slurm.io",
    version = "v1",
    kind = "SlurmControllerHealth",
    plural = "slurmcontrollerhealths",
    shortname = "sch",
    namespaced,
    status = "Status",
    doc = "Watches one slurmctld, and restarts or moves it when it fails.",
    printcolumn(
        name = "Healthy",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Healthy")].status"#
    ),
    printcolumn(
        name = "Failover",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="FailoverReady")].reason"#
    ),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Remediating")].reason"#
    ),
    printcolumn(name = "Failures", type_ = "integer", json_path = ".status.consecutiveFailures"),
    printcolumn(name = "Pod", type_ = "string", json_path = ".status.podName"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeName"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.remediation", priority = 1),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Remediating")].message"#,
        priority = 1
    )
)]
pub(crate) struct HealthSpec(pub(crate) Spec);

/// The CustomResourceDefinitions, as a stream of YAML documents.
pub fn crds() -> Result<String, impl std::error::Error> {
    let documents = [SlurmControllerHealth::crd(), SlurmController::crd()]
        .map(|crd| serde_saphyr::to_string(&crd));
    documents.into_iter().map(|yaml| yaml.map(|yaml| format!("---\n{yaml}"))).collect()
}
