//! The node that this process runs on: what `flurm-agent` and `flurm-status` do there.
//!
//! Each call reads the config and the node's state afresh. All but [`status`] need root.

pub(crate) mod agent_path;
mod boot;
mod check;
pub(crate) mod enrolled;
pub(crate) mod findings;
mod metrics;
mod status;
mod switches;
mod units;

pub use boot::boot;
pub use check::{CheckReport, check};
pub use status::{NextMove, NodeStatus, is_enrolled, status};
pub use switches::{cleaned, force_return, pause, resume};
pub use units::{enter, keep_firewall, refresh_slurmd_options, wake};
