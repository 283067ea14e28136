//! The `SlurmControllerHealth` kind.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use health_core::{Spec, Status};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Set to `true` on a resource to clear its restart budget and the node ledger.
pub const RESET_ANNOTATION: &str = "health.slurm.nebius.io/manual-reset";
/// Set to `true` on a resource to move its slurmctld to another node.
pub const SWITCHOVER_ANNOTATION: &str = "health.slurm.io/switchover";

#[expect(missing_docs, reason = "a doc comment would replace the description of `Spec` in the CRD")]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, CustomResource)]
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
pub struct HealthSpec(pub Spec);
