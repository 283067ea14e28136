//! What a site can choose.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::run_dir::RunDir;

/// Whether answers to submissions and cancellations wait for the disk.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum DurabilityMode {
    /// They do, unless the guard cannot serve this slurmctld.
    #[default]
    On,
    /// They do not, and a crash loses up to 5 s of them.
    Off,
    /// They do, or slurmctld is stopped.
    Required,
}

/// How to guard one slurmctld.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// What `StateSaveLocation` would be without the guard.
    pub volume: PathBuf,
    /// Holds `state`, which slurm.conf must name as `StateSaveLocation`.
    pub run_dir: RunDir,
    /// `slurmctld -D`, or anything that runs it in the foreground.
    pub command: Vec<OsString>,
    /// How long a successor waits for this guard once it is silent.
    pub lease_timeout: Duration,
    /// How long slurmctld may take to save and exit before it is killed.
    pub stop_timeout: Duration,
    /// Whether answers wait for the disk.
    pub durability: DurabilityMode,
    /// How often a snapshot is taken. With `None`, only before a change of Slurm's release.
    pub snapshot_interval: Option<Duration>,
    /// How many percent of the volume snapshots may fill.
    pub snapshot_share: u8,
    /// A snapshot to start from. It is restored once, and later starts go on from there.
    pub restore: Option<String>,
}

impl Settings {
    /// The default of [`Self::lease_timeout`].
    pub const LEASE_TIMEOUT: Duration = Duration::from_secs(10);
    /// The default of [`Self::stop_timeout`].
    pub const STOP_TIMEOUT: Duration = Duration::from_secs(30);
    /// The default of [`Self::snapshot_interval`].
    pub const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(3600);
    /// The default of [`Self::snapshot_share`].
    pub const SNAPSHOT_SHARE: u8 = 10;
    /// How many seconds either timeout may be.
    pub const TIMEOUT_RANGE: RangeInclusive<u64> = 1..=3600;
    /// How many seconds [`Self::snapshot_interval`] may be.
    pub const SNAPSHOT_INTERVAL_RANGE: RangeInclusive<u64> = 1..=366 * 86_400;
    /// What [`Self::snapshot_share`] may be.
    pub const SNAPSHOT_SHARE_RANGE: RangeInclusive<u64> = 1..=50;

    /// The defaults for everything else.
    pub fn new(volume: PathBuf, run_dir: RunDir, command: Vec<OsString>) -> Self {
        Self {
            volume,
            run_dir,
            command,
            lease_timeout: Self::LEASE_TIMEOUT,
            stop_timeout: Self::STOP_TIMEOUT,
            durability: DurabilityMode::default(),
            snapshot_interval: Some(Self::SNAPSHOT_INTERVAL),
            snapshot_share: Self::SNAPSHOT_SHARE,
            restore: None,
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let interval = self.snapshot_interval.unwrap_or(Self::SNAPSHOT_INTERVAL);
        let values = [
            ("lease_timeout", self.lease_timeout.as_secs(), Self::TIMEOUT_RANGE),
            ("stop_timeout", self.stop_timeout.as_secs(), Self::TIMEOUT_RANGE),
            ("snapshot_interval", interval.as_secs(), Self::SNAPSHOT_INTERVAL_RANGE),
            ("snapshot_share", self.snapshot_share.into(), Self::SNAPSHOT_SHARE_RANGE),
        ];
        match values.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((setting, value, range)) => Err(Error::OutOfRange { setting, value, range }),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linking_program_is_held_to_the_ranges_of_the_command() {
        let run_dir = RunDir::new("/run/guard".as_ref()).unwrap();
        let mut settings = Settings::new("/state".into(), run_dir, vec!["slurmctld".into()]);
        settings.validate().unwrap();
        settings.lease_timeout = Duration::from_millis(500);
        let error = settings.validate().unwrap_err();
        assert_eq!(error.to_string(), "lease_timeout is 0; set it to between 1 and 3600");
    }
}
