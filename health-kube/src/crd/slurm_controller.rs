//! The `SlurmController` resource. These doc comments are also the CRD's descriptions.

use std::collections::BTreeMap;

use health_core::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const OBJECT_NAME: &str = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$";

/// One slurmctld that survives the loss of its node.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "health.slurm.io",
    version = "v1",
    kind = "SlurmController",
    namespaced,
    status = "SlurmControllerStatus",
    shortname = "slurmctld",
    doc = "One slurmctld that survives the loss of its node.",
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')")
        .message("the name must start with a letter, and be at most 40 of a-z, 0-9 and '-'"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeName"),
    printcolumn(name = "Placeholders", type_ = "integer", json_path = ".status.readyPlaceholders"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Changes", type_ = "string", json_path = r#".status.conditions[?(@.type=="Reconciled")].reason"#),
    printcolumn(name = "Message", type_ = "string", json_path = r#".status.conditions[?(@.type=="Reconciled")].message"#, priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.health) || !has(self.health.target)",
     "message": "health.target is set for you: leave it out"},
]))]
pub struct SlurmControllerSpec {
    /// An image with slurmctld, scontrol, sinfo, sh and coreutils.
    #[schemars(pattern(r"^\S+$"), length(max = 512))]
    pub image: String,
    /// Names of Secrets for pulling the images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<String>,
    /// The image that slurmctld-guard is copied from. By default the controller's own, as it was
    /// when the pod last changed for another reason.
    #[schemars(pattern(r"^\S+$"), length(max = 512))]
    pub guard_image: Option<String>,
    /// The uid of SlurmUser in the image. Leave it out only where the cluster assigns one, as
    /// OpenShift does.
    pub run_as_user: Option<u32>,
    /// The gid of SlurmUser in the image. By default the same as the uid.
    pub run_as_group: Option<u32>,
    /// One slurmctld, and size - 1 placeholders on other nodes. 0 stops slurmctld.
    #[serde(default = "one")]
    #[schemars(range(max = 100))]
    pub size: u8,
    /// The volume for the state. It is never deleted.
    pub storage: Storage,
    /// slurm.conf and the files beside it.
    pub config: ConfigSource,
    /// The key for the AuthType that slurm.conf names.
    pub auth: Auth,
    /// A fixed address for the Service, so that Slurm needs no DNS.
    #[serde(rename = "clusterIP")]
    #[schemars(length(max = 45))]
    pub cluster_ip: Option<String>,
    /// The requests and limits of slurmctld, and of each placeholder.
    pub resources: Option<Verbatim>,
    /// Where slurmctld and the placeholders may run.
    #[serde(default)]
    pub placement: Placement,
    /// Environment variables for slurmctld, as in a container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<Verbatim>,
    /// More volumes, as in a pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Verbatim>,
    /// Where slurmctld sees them, as in a container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<Verbatim>,
    /// More labels for the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pod_labels: BTreeMap<String, String>,
    /// Annotations for the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pod_annotations: BTreeMap<String, String>,
    /// The settings of slurmctld-guard.
    #[serde(default)]
    pub guard: Guard,
    /// The spec of the SlurmControllerHealth. Without it, that resource may be edited directly.
    pub health: Option<health_core::Spec>,
}

impl SlurmControllerSpec {
    /// The names of the user's objects that it refers to.
    pub(crate) fn inputs(&self) -> Vec<String> {
        let optional = self.auth.jwt_secret_name.iter().chain(&self.storage.existing_claim);
        [&self.config.config_map_name, &self.auth.secret_name]
            .into_iter()
            .chain(optional)
            .cloned()
            .collect()
    }
}

fn one() -> u8 {
    1
}

/// A piece of a pod's spec. The API server checks it when the StatefulSet is written.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Verbatim(pub Map<String, Value>);

impl JsonSchema for Verbatim {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Verbatim".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// The volume for the state.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.className) != has(self.existingClaim)",
     "message": "set either className or existingClaim"},
]))]
pub struct Storage {
    /// A StorageClass of SSDs, for the claim NAME-state.
    #[schemars(pattern(OBJECT_NAME), length(max = 253))]
    pub class_name: Option<String>,
    /// The size of that claim. It can grow if the class allows.
    #[serde(default = "default_size")]
    #[schemars(pattern(r"^[1-9][0-9]{0,8}(\.[0-9]{1,3})?[MGT]i?$"))]
    pub size: String,
    /// The access mode of that claim.
    #[serde(default)]
    pub access_mode: AccessMode,
    /// A claim of your own to use instead. A state at its top is taken over by the guard.
    #[schemars(pattern(OBJECT_NAME), length(max = 253))]
    pub existing_claim: Option<String>,
}

fn default_size() -> String {
    "10Gi".to_owned()
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "with doc comments the schema would not be a plain enum")]
pub enum AccessMode {
    #[default]
    ReadWriteOnce,
    ReadWriteMany,
}

/// slurm.conf and the files beside it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigSource {
    /// A ConfigMap whose keys become the files of /etc/slurm. A change is checked, and then
    /// reconfigures or restarts slurmctld.
    #[schemars(pattern(OBJECT_NAME), length(max = 253))]
    pub config_map_name: String,
}

/// The key for the AuthType that slurm.conf names.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// A Secret with munge.key, or for auth/slurm with slurm.key. A change restarts slurmctld.
    #[schemars(pattern(OBJECT_NAME), length(max = 253))]
    pub secret_name: String,
    /// A Secret with jwt_hs256.key, which appears in /etc/slurm. A change restarts slurmctld.
    #[schemars(pattern(OBJECT_NAME), length(max = 253))]
    pub jwt_secret_name: Option<String>,
    /// An image with munged, munge and coreutils, if the main one has none.
    #[schemars(pattern(r"^\S+$"), length(max = 512))]
    pub munge_image: Option<String>,
}

/// The settings of slurmctld-guard.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guard {
    /// How long a successor waits for a silent slurmctld's lease. By default 10.
    #[schemars(range(min = 1, max = 3600))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_timeout_seconds: Option<u16>,
    /// Whether sbatch is answered only once its job is on the disk. By default Preferred: where
    /// this Slurm allows it. With Required, slurmctld does not start otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub durability: Option<Durability>,
    /// The time between snapshots of the state, or 0 for no schedule. By default 3600.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_interval_seconds: Option<u32>,
    /// How much of the volume the snapshots may take. By default 10.
    #[schemars(range(min = 1, max = 50))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_share_percent: Option<u8>,
    /// The name of a snapshot to go back to. It is restored once, so the field may stay.
    #[schemars(pattern(r"^[-_.:A-Za-z0-9]+$"), length(max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<String>,
}

// Not On and Off, which YAML reads as booleans.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "with doc comments the schema would not be a plain enum")]
pub enum Durability {
    Preferred,
    Required,
    Disabled,
}

/// Where slurmctld and the placeholders may run.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// As in a pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// As in a pod's affinity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_affinity: Option<Verbatim>,
    /// As in a pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Verbatim>,
}

/// How far the workload has come. Health and lost jobs are in the SlurmControllerHealth.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlurmControllerStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// The node of the slurmctld pod.
    pub node_name: Option<String>,
    /// Placeholders that are running.
    #[serde(default)]
    pub ready_placeholders: u64,
    /// Reconciled and Ready.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
