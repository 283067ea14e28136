//! The custom resources, as types for [`kube::Api`].
//!
//! ```
//! use health_kube::crd::{HealthSpec, SlurmControllerHealth};
//!
//! let mut spec = HealthSpec::default();
//! spec.0.failure_threshold = 5;
//! let resource = SlurmControllerHealth::new("slurmctld", spec);
//! assert!(resource.status.is_none());
//! ```

mod health;
mod slurm_controller;

pub use health_core::{
    Condition, ConditionStatus, Fencing, HandOver, NodeCondition, NodePolicy, Remediation, Removal,
    RestartPolicy, Selector, Spec, Status, TargetSpec,
};
use kube::CustomResourceExt;

pub use self::health::{
    HealthSpec, RESET_ANNOTATION, SWITCHOVER_ANNOTATION, SlurmControllerHealth,
};
pub use self::slurm_controller::{
    AccessMode, Auth, ConfigSource, Durability, Guard, Placement, SlurmController,
    SlurmControllerSpec, SlurmControllerStatus, Storage, Verbatim,
};

/// The CustomResourceDefinitions, as a stream of YAML documents.
pub fn crds() -> Result<String, impl std::error::Error> {
    let documents = [SlurmControllerHealth::crd(), SlurmController::crd()]
        .map(|crd| serde_saphyr::to_string(&crd));
    documents.into_iter().map(|yaml| yaml.map(|yaml| format!("---\n{yaml}"))).collect()
}
