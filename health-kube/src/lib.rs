//! Watches slurmctld on Kubernetes, and carries out what [`health_core`] decides.
//!
//! [`run`] gives every `SlurmControllerHealth` a task of its own, which observes, decides and
//! executes in a loop. Every replica observes and probes; only the leader writes.
//!
//! ```
//! // A cluster needs these before the controller runs.
//! let yaml = health_kube::crds()?;
//! assert!(yaml.contains("kind: SlurmControllerHealth"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod context;
mod controller;
mod crd;
mod events;
mod execute;
mod hand_over;
mod http;
mod leader;
mod ledger;
mod mend;
mod metrics;
mod monitor;
mod observe;
mod probe;
mod process;
mod roster;
mod shell;
mod supervisor;
mod taints;
mod volumes;
mod workload;

pub use context::Options;
pub use controller::{StartError, run};
pub use crd::crds;
pub use workload::WorkloadOptions;
