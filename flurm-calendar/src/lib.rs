//! Reads a schedule of bookings from CSV or iCalendar, and writes bookings as those or as a page.
//! It does no I/O. The crate `flurm-site` applies a schedule.
//!
//! ```
//! use flurm_calendar::{ReadOptions, Schedule};
//! use flurm_core::config::{Config, Source};
//! use flurm_core::{Timestamp, Zone};
//!
//! let ini = "[offline]\ncluster=a\nserver=ctl-a\nfeatures=main\n\
//!            [online]\ncluster=b\nserver=ctl-b\nfeatures=beamline1\n";
//! let config = Config::parse(Source::new("clusters.ini", ini.as_bytes()), None)?;
//! let sheet = "Name;Feature;Nodes;Start;End\nrun 42;beamline1;4;4.3.2027 08:00;5.3.2027 08:00\n";
//!
//! let (zone, now) = (Zone::utc(), Timestamp::from_epoch(1_800_000_000));
//! let schedule = Schedule::read(sheet.as_bytes(), &config, &zone, now, &ReadOptions::default())?;
//! assert_eq!(schedule.requests[0].name.as_deref(), Some("run 42"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod export;
mod ical;
mod page;
mod read;
mod row;
mod schedule;
mod sheet;

pub use export::{loans_csv, loans_ical, usage_csv};
pub use page::page;
pub use schedule::{
    DateOrder, FileError, MAX_BYTES, MAX_ROWS, Position, ReadOptions, RowFault, Schedule,
};
