//! Drives the Kubernetes lab from Rust, so that a scenario reads like a story.
//!
//! A [`Lab`] is the cluster, which `tests/kubernetes/run` brings up. A [`Site`] is one scenario's
//! part of it: a namespace with Slurm, a controller, and the nodes that the scenario may break.
//!
//! ```no_run
//! use kubernetes_lab::Site;
//! use serde_json::json;
//!
//! let site = Site::named("example").own_nodes(2).start();
//! site.watch(json!({}));
//! let queue = site.fill_queue();
//! let old = site.slurmctld();
//!
//! site.lab().kill_node(&old.node);
//!
//! site.await_replacement(&old);
//! assert_eq!(site.queue(), queue);
//! ```

#![expect(
    clippy::expect_used,
    clippy::panic,
    reason = "a harness reports failure by failing the scenario"
)]

mod api;
mod controller;
mod json;
mod lab;
mod site;
mod slurm;
mod stand_in;
mod tap;
mod wait;

pub use lab::Lab;
pub use site::{Pod, Site, SiteBuilder, Storage};
pub use stand_in::{Operator, StandIn};
pub use tap::DeleteTap;
pub use wait::{holds_for, wait_for, wait_until};
