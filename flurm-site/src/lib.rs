//! Lends nodes between Slurm clusters from your own program.
//!
//! Flurm's commands are built on this crate, so it has their defaults and their safety checks.
//!
//! | to | call |
//! |---|---|
//! | book, change and wait for loans | [`Site::load`], then [`Site::bookings`] |
//! | plan many bookings on one reading of Slurm | [`Bookings::draft`], [`Bookings::commit`] |
//! | make the bookings match a file | [`Site::read_schedule`], [`Bookings::apply`] |
//! | heal bookings and follow queues | [`Bookings::balance`]; [`Site::stays`] for the usage |
//! | see every node and loan | [`Site::fleet`], and [`report::FleetReport`] for its JSON |
//! | find what would make a move fail | [`doctor::examine`] |
//! | enrol this host, or give it back | [`install::install`], [`install::uninstall`] |
//! | check, pause or ask this node | [`node::check`], [`node::pause`], [`node::status`] |
//!
//! ```no_run
//! use flurm_site::booking::{End, Request};
//! use flurm_site::Site;
//!
//! let site = Site::load()?;
//! let to = "beamline1".parse()?;
//! let four_nodes = site.any_nodes(4, &to, None)?;
//!
//! let bookings = site.bookings()?;
//! let plan = bookings.book(&Request::new(to, four_nodes, End::After("8h".parse()?)))?;
//! bookings.wait(&plan.goals)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A refusal is a value to match on, and its text is what the commands print:
//!
//! ```
//! use flurm_site::Error;
//! use flurm_site::booking::{BookingError, Refusal};
//!
//! fn nodes_on_offer(error: &Error) -> Option<usize> {
//!     match error {
//!         Error::Booking(BookingError::Refused(Refusal::TooFewNodes(short))) => Some(short.found),
//!         _ => None,
//!     }
//! }
//! ```
//!
//! Every call blocks. From async code, use your runtime's `spawn_blocking`.

mod balancing;
mod bookings;
mod clock;
mod config_dir;
mod config_files;
pub mod doctor;
mod error;
pub mod install;
mod metrics_file;
pub mod node;
mod notify;
pub mod report;
mod requester;
mod site;
mod standings;
mod wake;
mod warning;

pub use bookings::{Bookings, Interrupts, Watch};
pub use config_dir::ConfigDir;
pub use error::{Error, HostRefusal, LoadError, Result, ScheduleError};
pub use flurm_calendar as calendar;
pub use flurm_core::ports::PortError;
pub use flurm_core::{
    ClusterId, Feature, InvalidSpan, Iso, LocalTime, NodeName, Span, Timestamp, Zone, balance,
    booking, config, fleet, hostlist, one_line, printable,
};
pub use flurm_systemd::trust::Untrusted;
pub use site::Site;
pub use standings::Standings;
pub use warning::Warning;
