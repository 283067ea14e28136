//! Flurm on a node: the [`Systemd`], [`Host`] and [`Store`] ports, and the units that run the agent.
//!
//! ```no_run
//! use flurm_core::ports::Systemd;
//!
//! let manager = flurm_systemd::Manager::connect()?;
//! println!("the next boot starts {}", manager.default_target()?);
//! # Ok::<(), flurm_core::ports::PortError>(())
//! ```
//!
//! [`Systemd`]: flurm_core::ports::Systemd
//! [`Host`]: flurm_core::ports::Host
//! [`Store`]: flurm_core::ports::Store

mod bus;
mod command;
mod files;
mod host;
mod install;
mod layout;
mod manager;
mod profile;
mod slurmd;
mod store;
mod units;

pub use files::{lock, write_atomically};
pub use host::{LocalHost, Switch};
pub use install::{Installation, Role};
pub use layout::Layout;
pub use manager::Manager;
pub use store::StateFile;
