//! Watches slurmctld on Kubernetes, and carries out what [`health_core`] decides.
//!
//! [`serve`] runs the controller inside a program of yours, and [`run`] as the whole program. Every
//! [`SlurmControllerHealth`](crd::SlurmControllerHealth) gets a task of its own, which observes,
//! decides and executes in a loop. Every replica observes and probes; only the leader writes.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let options = health_kube::Options::new("[::]:8080".parse()?);
//! let shutdown = async { _ = tokio::signal::ctrl_c().await };
//! health_kube::serve(kube::Config::infer().await?, options, shutdown).await?;
//! # Ok(())
//! # }
//! ```
//!
//! `examples/operator.rs` in this crate is a whole operator. Its cluster needs the definitions that
//! [`crds`] gives, and its ServiceAccount the roles of the chart.

mod announce;
mod api;
mod clock;
mod context;
mod controller;
pub mod crd;
mod election;
mod events;
mod execute;
mod hand_over;
mod http;
mod leadership;
mod ledger;
mod mend;
mod metrics;
mod monitor;
mod observe;
mod options;
mod probe;
mod process;
mod resource_id;
mod roster;
mod scripts;
mod shell;
mod stale_taints;
mod supervisor;
mod taints;
mod volumes;
mod watching;
mod workload;

pub use controller::{StartError, run, serve};
pub use crd::crds;
pub use options::{Options, WorkloadOptions};
