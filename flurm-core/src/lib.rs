//! The rules for lending nodes between Slurm clusters, with no I/O and no async.
//!
//! Everything outside is reached through the traits in [`ports`].
//!
//! ```
//! use flurm_core::config::{Config, Source};
//!
//! let ini = "[offline]\ncluster=a\nserver=ctl-a\nfeatures=main\n\
//!            [online]\ncluster=b\nserver=ctl-b\nfeatures=beamline1\n";
//! let config = Config::parse(Source::new("clusters.ini", ini.as_bytes()), None)?;
//!
//! let wanted = flurm_core::trigger::destination("flurm_beamline1_tonight", &config);
//! assert_eq!(wanted.map(|place| place.cluster.id.as_str()), Some("online"));
//! # Ok::<(), flurm_core::config::ConfigError>(())
//! ```

pub mod agent;
pub mod balance;
pub mod booking;
mod calendar;
pub mod config;
pub mod doctor;
pub mod fleet;
pub mod hostlist;
mod names;
pub mod notes;
pub mod ports;
pub mod slurm;
mod text;
mod time;
pub mod trigger;

pub use calendar::{InvalidTime, LocalTime, Zone};
pub use names::{ClusterId, Feature, InvalidName, NodeName};
pub use text::{one_line, printable};
pub use time::{InvalidSpan, Iso, Span, Timestamp};
