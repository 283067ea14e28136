//! The objects that a `SlurmController` stands for, as plain values.

use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Value, json};

use super::WorkloadOptions;
use super::config::Config;
use super::resource::{Spec, Storage};
use super::slurmctld::Slurmctld;
use crate::context::CONTROLLER;

/// On all that belongs to one `SlurmController`, with its name.
pub const CONTROLLER_LABEL: &str = "health.slurm.io/controller";
pub const ROLE_LABEL: &str = "health.slurm.io/role";
/// On the StatefulSet: a hash of all in the pod but the guard's image, and that image.
const REVISION: &str = "health.slurm.io/revision";
const GUARD_IMAGE: &str = "health.slurm.io/guard-image";
/// On the StatefulSet: the last spec that the API server took.
const APPLIED_SPEC: &str = "health.slurm.io/applied-spec";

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

/// The `SlurmController`, as its objects name it.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub name: &'a str,
    pub uid: &'a str,
}

impl Owner<'_> {
    pub fn claim_name(&self, storage: &Storage) -> String {
        storage.existing_claim.clone().unwrap_or_else(|| format!("{}-state", self.name))
    }

    pub fn live_config_name(&self) -> String {
        format!("{}-live-config", self.name)
    }

    pub fn good_config_name(&self) -> String {
        format!("{}-good-config", self.name)
    }

    pub fn owns(&self, object: &Value) -> bool {
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        owners.any(|owner| owner["uid"] == self.uid)
    }

    pub fn selector(&self, role: Role) -> Value {
        json!({CONTROLLER_LABEL: self.name, ROLE_LABEL: role.label()})
    }

    pub fn labels(&self, role: Role) -> Value {
        let mut labels = self.selector(role);
        labels["app.kubernetes.io/managed-by"] = json!(CONTROLLER);
        if let Role::Slurmctld = role {
            // What a SlurmControllerHealth with no target looks for.
            labels["app.kubernetes.io/name"] = json!("slurmctld");
            labels["app.kubernetes.io/component"] = json!("controller");
        }
        labels
    }

    pub fn metadata(&self, name: &str, role: Role) -> Value {
        let owner = json!({
            "apiVersion": "health.slurm.io/v1",
            "kind": "SlurmController",
            "name": self.name,
            "uid": self.uid,
            "controller": true,
        });
        json!({"name": name, "labels": self.labels(role), "ownerReferences": [owner]})
    }
}

#[derive(Clone)]
pub struct Workload<'a> {
    pub owner: Owner<'a>,
    pub spec: &'a Spec,
    pub options: &'a WorkloadOptions,
    pub config: Config,
    /// Changes when the config or a key needs a new pod.
    pub start: String,
    pub claim_name: String,
}

impl Workload<'_> {
    /// It has no owner, so that no deletion cascades to it.
    pub fn claim(&self) -> Value {
        let storage = &self.spec.storage;
        json!({
            "metadata": {"name": self.claim_name, "labels": self.owner.labels(Role::Slurmctld)},
            "spec": {
                "storageClassName": storage.class_name,
                "accessModes": [storage.access_mode],
                "resources": {"requests": {"storage": storage.size}},
            },
        })
    }

    pub fn service(&self, address: Option<&str>) -> Value {
        let spec = json!({
            "selector": self.owner.selector(Role::Slurmctld),
            "clusterIP": address,
            "ports": [{
                "name": "slurmctld",
                "port": self.config.port,
                "targetPort": "slurmctld",
                // Or a mesh would guess.
                "appProtocol": "tcp",
            }],
            // A pod turns NotReady with its kubelet, however well slurmctld runs.
            "publishNotReadyAddresses": true,
        });
        self.owned(self.owner.name, Role::Slurmctld, spec)
    }

    /// An upgrade of the controller restarts no slurmctld: its guard waits for the next roll.
    pub fn guard_image(&self, stateful_set: Option<&Value>) -> String {
        let in_use = stateful_set
            .map(|set| &set["metadata"]["annotations"])
            .filter(|notes| notes[REVISION] == self.revision())
            .and_then(|notes| notes[GUARD_IMAGE].as_str());
        self.spec.guard_image.as_deref().or(in_use).unwrap_or(&self.options.guard_image).to_owned()
    }

    /// Whether this pod, of an earlier release, differs from the template for no reason of the
    /// user's. It then runs on, and only its successor is made from the template.
    pub fn spares(&self, pod: &Slurmctld, set: Option<&Value>) -> bool {
        let spec_is_unchanged = |set: &Value| {
            let revision = &set["metadata"]["annotations"][REVISION];
            match set["spec"]["updateStrategy"]["type"] == "OnDelete" {
                true => *revision == self.revision(),
                false => *revision == self.revision_in_first_release(),
            }
        };
        pod.mounts_originals
            && pod.start == self.start
            && self.spec.auth.jwt_secret_name.is_none()
            && set.is_some_and(spec_is_unchanged)
    }

    pub fn stateful_set(&self, guard_image: &str, spare_the_pod: bool) -> Value {
        let spec = json!({
            "replicas": self.spec.size.min(1),
            "serviceName": self.owner.name,
            // Otherwise a pod that never turns Ready is not replaced when the spec is put right.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": if spare_the_pod { "OnDelete" } else { "RollingUpdate" }},
            "selector": {"matchLabels": self.owner.selector(Role::Slurmctld)},
            "template": self.slurmctld_pod(guard_image),
        });
        let mut set = self.owned(self.owner.name, Role::Slurmctld, spec);
        let applied = without_nulls(json!(Spec { health: None, size: 1, ..self.spec.clone() }));
        set["metadata"]["annotations"] = json!({
            REVISION: self.revision(),
            GUARD_IMAGE: guard_image,
            APPLIED_SPEC: applied.to_string(),
        });
        set
    }

    pub fn placeholders(&self, guard_image: &str) -> Value {
        let spec = json!({
            "replicas": self.spec.size.saturating_sub(1),
            // There may be no node for one more.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}},
            "selector": {"matchLabels": self.owner.selector(Role::Placeholder)},
            "template": self.placeholder_pod(guard_image),
        });
        self.owned(&format!("{}-placeholder", self.owner.name), Role::Placeholder, spec)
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
            "selector": {"matchLabels": self.owner.selector(Role::Slurmctld)},
            "container": "slurmctld",
        });
        self.owned(self.owner.name, Role::Slurmctld, spec)
    }

    /// Holds a drain up only while a placeholder is on its way. It must not cover the placeholders,
    /// or slurmctld would preempt any other pod before one of them.
    pub fn disruption_budget(&self, awaits_a_spare: bool) -> Value {
        let spec = json!({
            "selector": {"matchLabels": self.owner.selector(Role::Slurmctld)},
            "minAvailable": u8::from(self.spec.size > 1 && awaits_a_spare),
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        });
        self.owned(self.owner.name, Role::Slurmctld, spec)
    }

    fn owned(&self, name: &str, role: Role, spec: Value) -> Value {
        without_nulls(json!({"metadata": self.owner.metadata(name, role), "spec": spec}))
    }

    fn revision(&self) -> String {
        hash(json!([self.slurmctld_pod(""), self.spec.guard_image, self.spec.size > 0]))
    }
}

pub fn applied_spec(stateful_set: &Value) -> Option<Spec> {
    serde_json::from_str(stateful_set["metadata"]["annotations"][APPLIED_SPEC].as_str()?).ok()
}

pub fn claim_in_use(stateful_set: &Value) -> Option<&str> {
    let volumes = stateful_set["spec"]["template"]["spec"]["volumes"].as_array()?;
    volumes.iter().find(|it| it["name"] == "state")?["persistentVolumeClaim"]["claimName"].as_str()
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
