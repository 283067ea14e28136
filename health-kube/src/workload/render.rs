//! The objects that a `SlurmController` stands for, as plain values.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::desired::Workload;
use super::json::{hash, without_nulls};
use super::owner::Role;
use super::slurmctld::Slurmctld;
use crate::crd::SlurmControllerSpec;

/// On the StatefulSet: a hash of all in the pod but the guard's image, and that image.
const REVISION: &str = "health.slurm.io/revision";
const GUARD_IMAGE: &str = "health.slurm.io/guard-image";
/// On the StatefulSet: the last spec that the API server took.
const APPLIED_SPEC: &str = "health.slurm.io/applied-spec";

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
    pub fn guard_image(&self, set: Option<&StatefulSet>) -> String {
        let in_use = set
            .filter(|set| annotation(set, REVISION) == Some(&self.revision()))
            .and_then(|set| annotation(set, GUARD_IMAGE));
        self.spec.guard_image.as_deref().or(in_use).unwrap_or(&self.options.guard_image).to_owned()
    }

    /// Whether this pod, of an earlier release, differs from the template for no reason of the
    /// user's. It then runs on, and only its successor is made from the template.
    pub fn spares(&self, pod: &Slurmctld, set: Option<&StatefulSet>) -> bool {
        let spec_is_unchanged = |set: &StatefulSet| {
            let revision = match spares_its_pod(set) {
                true => self.revision(),
                false => self.revision_in_first_release(),
            };
            annotation(set, REVISION) == Some(&revision)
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
        let applied = without_nulls(json!(SlurmControllerSpec {
            health: None,
            size: 1,
            ..self.spec.clone()
        }));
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

pub fn applied_spec(set: &StatefulSet) -> Option<SlurmControllerSpec> {
    serde_json::from_str(annotation(set, APPLIED_SPEC)?).ok()
}

pub fn claim_in_use(set: &StatefulSet) -> Option<&str> {
    let volumes = set.spec.as_ref()?.template.spec.as_ref()?.volumes.as_ref()?;
    let state = volumes.iter().find(|volume| volume.name == "state")?;
    Some(&state.persistent_volume_claim.as_ref()?.claim_name)
}

/// Whether a change to the template leaves the pod running.
pub fn spares_its_pod(set: &StatefulSet) -> bool {
    let strategy = set.spec.as_ref().and_then(|spec| spec.update_strategy.as_ref());
    strategy.is_some_and(|strategy| strategy.type_.as_deref() == Some("OnDelete"))
}

fn annotation<'a>(set: &'a StatefulSet, key: &str) -> Option<&'a str> {
    set.annotations().get(key).map(String::as_str)
}
