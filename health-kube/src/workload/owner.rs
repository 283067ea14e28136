//! The names, labels and owner reference that tie objects to their `SlurmController`.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::crd::Storage;
use crate::options::CONTROLLER;

/// On all that belongs to one `SlurmController`, with its name.
pub const CONTROLLER_LABEL: &str = "health.slurm.io/controller";
pub const ROLE_LABEL: &str = "health.slurm.io/role";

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

    pub fn owns(&self, object: &impl ResourceExt) -> bool {
        object.owner_references().iter().any(|owner| owner.uid == self.uid)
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
