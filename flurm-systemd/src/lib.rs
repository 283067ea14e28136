//! Flurm on a node: the [`Systemd`], [`Host`] and [`Store`] ports, and the units that run the agent.
//!
//! ```
//! use flurm_core::config::{Config, Source};
//! use flurm_systemd::{Installation, Layout, Role};
//!
//! let ini = "[offline]\ncluster=a\nserver=ctl-a\nfeatures=main\n\
//!            [online]\ncluster=b\nserver=ctl-b\nfeatures=beamline1\n";
//! let config = Config::parse(Source::new("clusters.ini", ini.as_bytes()), None)?;
//!
//! // Write a node's units into an image.
//! let image = tempfile::tempdir()?;
//! let (layout, config_dir) = (Layout::under(image.path()), "/opt/flurm/etc".as_ref());
//! let role = Role::Node { agent: "/usr/bin/flurm-agent".as_ref(), place: config.find_place("main")? };
//! let installed = Installation::install(&layout, None, (&config, config_dir), role)?;
//! assert!(installed.files().any(|path| path.ends_with("flurm-beamline1.target")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To enrol or check a node as `flurm-agent` does, use the crate `flurm-site`.
//!
//! On a running node, a [`Manager`] speaks to systemd:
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

mod boot;
mod bus;
mod clock;
mod clock_wait;
mod command;
mod files;
pub mod fitness;
mod host;
mod inhibitors;
mod install;
mod installation;
mod layout;
mod manager;
mod processes;
mod profile;
mod reboot;
mod site_command;
mod slurm_conf;
mod slurmd;
mod store;
mod switch;
pub mod trust;
mod units;

pub use clock_wait::ClockWait;
pub use files::{lock, read_json_or_default, within_deadline, write_atomically, write_json};
pub use host::LocalHost;
pub use install::Role;
pub use installation::Installation;
pub use layout::Layout;
pub use manager::Manager;
pub use profile::FirewallChanges;
pub use site_command::run_with_input;
pub use store::StateFile;
pub use switch::Switch;
