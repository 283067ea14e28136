//! The objects that a `SlurmController` stands for, as plain values.

use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Value, json};

use super::WorkloadOptions;
use super::config::Config;
use super::resource::Spec;
use crate::context::CONTROLLER;

/// On all that belongs to one `SlurmController`, with its name.
pub const CONTROLLER_LABEL: &str = "health.slurm.io/controller";
pub const ROLE_LABEL: &str = "health.slurm.io/role";
/// On the StatefulSet: a hash of all in the pod but the guard's image, and that image.
const REVISION: &str = "health.slurm.io/revision";
const GUARD_IMAGE: &str = "health.slurm.io/guard-image";

#[derive(Clone, Copy)]
pub enum Role {
    Slurmctld,
    Placeholder,
}

impl Role {
    pub fn label(self) -> &'static str {
        match self {
            Self::Slurmctld => "slurmctld",
            Self::Placeholder => "placeholder",
        }
    }
}

pub struct Workload<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub spec: &'a Spec,
    pub options: &'a WorkloadOptions,
    pub config: Config,
    /// Changes with the ConfigMap's files and with the key.
    pub config_hash: String,
}

impl Workload<'_> {
    pub fn claim_name(&self) -> String {
        self.spec.storage.existing_claim.clone().unwrap_or_else(|| format!("{}-state", self.name))
    }

    pub fn placeholders_name(&self) -> String {
        format!("{}-placeholder", self.name)
    }

    /// It has no owner, so that no deletion cascades to it.
    pub fn claim(&self) -> Value {
        let storage = &self.spec.storage;
        json!({
            "metadata": {"name": self.claim_name(), "labels": self.labels(Role::Slurmctld)},
            "spec": {
                "storageClassName": storage.class_name,
                "accessModes": [storage.access_mode],
                "resources": {"requests": {"storage": storage.size}},
            },
        })
    }

    pub fn service(&self) -> Value {
        let spec = json!({
            "selector": self.selector(Role::Slurmctld),
            "clusterIP": self.spec.cluster_ip,
            "ports": [{"name": "slurmctld", "port": self.config.port, "targetPort": "slurmctld"}],
            // A pod turns NotReady with its kubelet, however well slurmctld runs.
            "publishNotReadyAddresses": true,
        });
        self.owned(self.name, Role::Slurmctld, spec)
    }

    /// An upgrade of the controller restarts no slurmctld: its guard waits for the next roll.
    pub fn guard_image(&self, stateful_set: Option<&Value>) -> String {
        let in_use = stateful_set
            .map(|set| &set["metadata"]["annotations"])
            .filter(|notes| notes[REVISION] == self.revision())
            .and_then(|notes| notes[GUARD_IMAGE].as_str());
        self.spec.guard_image.as_deref().or(in_use).unwrap_or(&self.options.guard_image).to_owned()
    }

    pub fn stateful_set(&self, guard_image: &str) -> Value {
        let spec = json!({
            "replicas": self.spec.size.min(1),
            "serviceName": self.name,
            // Otherwise a pod that never turns Ready is not replaced when the spec is put right.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "RollingUpdate"},
            "selector": {"matchLabels": self.selector(Role::Slurmctld)},
            "template": self.slurmctld_pod(guard_image),
        });
        let mut set = self.owned(self.name, Role::Slurmctld, spec);
        set["metadata"]["annotations"] =
            json!({REVISION: self.revision(), GUARD_IMAGE: guard_image});
        set
    }

    pub fn placeholders(&self, guard_image: &str) -> Value {
        let spec = json!({
            "replicas": self.spec.size.saturating_sub(1),
            // There may be no node for one more.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}},
            "selector": {"matchLabels": self.selector(Role::Placeholder)},
            "template": self.placeholder_pod(guard_image),
        });
        self.owned(&self.placeholders_name(), Role::Placeholder, spec)
    }

    pub fn health(&self) -> Value {
        let mut spec = json!(self.spec.health);
        // Left out, it stays with whoever pauses the health resource by hand.
        if let Some(fields) =
            spec.as_object_mut().filter(|it| it.get("paused") == Some(&json!(false)))
        {
            fields.remove("paused");
        }
        spec["target"] = json!({
            "selector": {"matchLabels": self.selector(Role::Slurmctld)},
            "container": "slurmctld",
        });
        self.owned(self.name, Role::Slurmctld, spec)
    }

    pub(super) fn selector(&self, role: Role) -> Value {
        json!({CONTROLLER_LABEL: self.name, ROLE_LABEL: role.label()})
    }

    pub(super) fn labels(&self, role: Role) -> Value {
        let mut labels = self.selector(role);
        labels["app.kubernetes.io/managed-by"] = json!(CONTROLLER);
        if let Role::Slurmctld = role {
            // What a SlurmControllerHealth with no target looks for.
            labels["app.kubernetes.io/name"] = json!("slurmctld");
            labels["app.kubernetes.io/component"] = json!("controller");
        }
        labels
    }

    fn owned(&self, name: &str, role: Role, spec: Value) -> Value {
        let owner = json!({
            "apiVersion": "health.slurm.io/v1",
            "kind": "SlurmController",
            "name": self.name,
            "uid": self.uid,
            "controller": true,
        });
        let metadata =
            json!({"name": name, "labels": self.labels(role), "ownerReferences": [owner]});
        without_nulls(json!({"metadata": metadata, "spec": spec}))
    }

    fn revision(&self) -> String {
        hash(json!([self.slurmctld_pod(""), self.spec.guard_image, self.spec.size > 0]))
    }
}

/// The same in every release, because a change restarts slurmctld.
pub fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    digest(&SHA256, value.to_string().as_bytes())
        .as_ref()
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A JSON array with more items.
pub fn concat(mut array: Value, more: &[impl Serialize]) -> Value {
    if let Value::Array(items) = &mut array {
        items.extend(more.iter().map(|item| json!(item)));
    }
    array
}

/// To server-side apply, a null claims a field, and only an absent one leaves it to others.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
