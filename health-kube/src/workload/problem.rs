//! Explanation a `SlurmController` cannot be made real. Each is shown as a condition.

use super::config::ConfigError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("ConfigMap {0} does not exist: create it, with the key slurm.conf")]
    ConfigMissing(String),
    #[error("ConfigMap {name}: {why}")]
    ConfigInvalid { name: String, why: ConfigError },
    #[error(
        "ConfigMap {name} is not in use, because Slurm fails on it: {why}. Edit it to try again"
    )]
    ConfigRejected { name: String, why: String },
    #[error("the new key is not in use: {why}. Put another in the Secret")]
    KeyRejected { why: String },
    #[error("the change waits, because nothing can be run in pod {pod}: {why}")]
    CannotExec { pod: String, why: String },
    #[error("Secret {name} does not exist or has no {key}: create it, with that key")]
    SecretMissing { name: String, key: &'static str },
    #[error(
        "guard.restore names {name}, which is not on the volume, so nothing was restored: {}",
        newest_of(.available.as_deref())
    )]
    SnapshotMissing { name: String, available: Option<Vec<String>> },
    #[error("StorageClass {0} does not exist: `kubectl get storageclass` lists those that do")]
    StorageClassMissing(String),
    #[error("PriorityClass {0} does not exist: the chart creates it")]
    PriorityClassMissing(String),
    #[error("PersistentVolumeClaim {0} does not exist: create it, or set storage.className")]
    ClaimMissing(String),
    #[error(
        "PersistentVolumeClaim {name} holds the state and has {field} {actual}, which cannot \
         change: restore storage.{field}, or copy the state and set storage.existingClaim"
    )]
    ClaimDiffers { name: String, field: &'static str, actual: String },
    #[error(
        "PersistentVolumeClaim {name} cannot be given that size: set storage.size back to {size} \
         ({message})"
    )]
    SizeRefused { name: String, size: String, message: String },
    #[error(
        "Service {name} has the address {actual}, which cannot change: restore clusterIP, or \
         delete the Service to have it made anew"
    )]
    AddressDiffers { name: String, actual: String },
    #[error("PersistentVolumeClaim {0} is not ours: to use it, set storage.existingClaim")]
    ClaimNotOwned(String),
    #[error("{kind} {name} exists and is not ours: remove it, or give this resource another name")]
    NotOwned { kind: String, name: String },
    #[error("the API server refuses {kind} {name}: {message}")]
    Refused { kind: String, name: String, message: String },
    #[error("cannot read {kind} {name}: {why}")]
    Unreadable { kind: String, name: String, why: String },
    #[error("{0}")]
    ApiUnavailable(String),
}

impl Problem {
    /// Whether it can go away with no change to anything that is watched.
    pub fn may_pass_unseen(&self) -> bool {
        matches!(
            self,
            Self::CannotExec { .. }
                | Self::SnapshotMissing { .. }
                | Self::StorageClassMissing(_)
                | Self::PriorityClassMissing(_)
                | Self::NotOwned { .. }
                | Self::Refused { .. }
        )
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::ConfigMissing(_) => "ConfigMissing",
            Self::ConfigInvalid { .. } => "ConfigInvalid",
            Self::ConfigRejected { .. } => "ConfigRejected",
            Self::KeyRejected { .. } => "KeyRejected",
            Self::CannotExec { .. } => "CannotExec",
            Self::SecretMissing { .. } => "SecretMissing",
            Self::SnapshotMissing { .. } => "SnapshotMissing",
            Self::StorageClassMissing(_) => "StorageClassMissing",
            Self::PriorityClassMissing(_) => "PriorityClassMissing",
            Self::ClaimMissing(_) => "ClaimMissing",
            Self::ClaimDiffers { .. } => "ClaimDiffers",
            Self::ClaimNotOwned(_) | Self::NotOwned { .. } => "NotOwned",
            Self::Refused { .. } | Self::SizeRefused { .. } | Self::AddressDiffers { .. } => {
                "Refused"
            }
            Self::Unreadable { .. } => "Unreadable",
            Self::ApiUnavailable(_) => "ApiUnavailable",
        }
    }
}

fn newest_of(snapshots: Option<&[String]>) -> String {
    const SHOWN: usize = 5;
    match snapshots {
        None => "`slurmctld-guard snapshot list` names those that are".to_owned(),
        Some([]) => "there are no snapshots".to_owned(),
        Some(all) => {
            format!("the newest are {}", all[all.len().saturating_sub(SHOWN)..].join(", "))
        }
    }
}
