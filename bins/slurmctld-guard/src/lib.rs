//! Runs slurmctld under a lease in its state volume, and makes what it acknowledges outlive a crash.
//!
//! ```no_run
//! use slurmctld_guard::{RunDir, Settings};
//!
//! let run_dir = RunDir::new("/run/slurmctld-guard".as_ref())?;
//! let command = vec!["slurmctld".into(), "-D".into()];
//! let exit_code = slurmctld_guard::run(Settings::new("/var/spool/slurmctld".into(), run_dir, command))?;
//! # Ok::<(), slurmctld_guard::Error>(())
//! ```
//!
//! The thread that calls [`run`] is the watchdog, and never touches the volume. Other threads
//! renew the lease, prepare the state directory, sync what slurmctld saves and take [`Snapshots`].

mod durable;
mod error;
mod event;
mod failed_starts;
mod files;
mod jobs;
pub mod log;
mod process_table;
mod processes;
mod run_dir;
mod settings;
mod snapshots;
mod state_dir;
mod status;
mod supervisor;
mod tenure;
mod tickets;
mod volume;

pub use error::{Context, Error, Result};
pub use run_dir::RunDir;
pub use settings::{DurabilityMode, Settings};
pub use snapshots::{Snapshot, Snapshots};
pub use supervisor::run;
