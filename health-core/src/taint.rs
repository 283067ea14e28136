//! The taints that the controller puts on nodes.

/// A taint of ours. Both are `NoSchedule`: `NoExecute` would evict bystanders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taint {
    /// Keeps the replacement off the failed node.
    KeepOff,
    /// Makes Ceph's driver lock the node out, and Kubernetes detach the volumes of deleted pods.
    OutOfService,
}

impl Taint {
    /// Its key on the Node.
    pub const fn key(self) -> &'static str {
        match self {
            Self::KeepOff => "health.slurm.io/failed",
            Self::OutOfService => "node.kubernetes.io/out-of-service",
        }
    }
}
