//! Runs slurmctld under a lease in its state volume, and makes what it acknowledges outlive a crash.
//!
//! ```no_run
//! use health_guard::{RunDir, Settings};
//!
//! let run_dir = RunDir::new("/run/slurmctld-guard".as_ref())?;
//! let command = vec!["slurmctld".into(), "-D".into()];
//! let exit_code = health_guard::run(Settings::new("/var/spool/slurmctld".into(), run_dir, command))?;
//! # Ok::<(), health_guard::Error>(())
//! ```
//!
//! The `slurmctld-guard` command is this crate behind a command line.
//!
//! The thread that calls [`run`] is the watchdog, and never touches the volume. Other threads
//! renew the lease, prepare the state directory, sync what slurmctld saves and take [`Snapshots`].

mod durable;
mod error;
mod event;
mod failed_starts;
mod files;
mod lease_deadline;
mod lease_holder;
pub mod log;
mod lost_jobs;
mod preload;
mod process_table;
mod process_tree;
#[path = "../preload/protocol.rs"]
mod protocol;
mod run_dir;
mod settings;
mod snapshots;
mod state_dir;
mod status;
mod supervisor;
mod takeover;
mod tickets;
mod volume;

pub use error::{DurabilityObstacle, Error, Result};
pub use health_core::lease::{Durability, GUARD_RUN_DIR, GuardReport};
pub use run_dir::RunDir;
pub use settings::{DurabilityMode, Settings};
pub use snapshots::{Snapshot, Snapshots};
pub use supervisor::run;
