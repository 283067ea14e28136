//! The directory of snapshots: listing, adding and making room.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use serde::Serialize;

use super::archive;
use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::volume::Volume;

const EXTENSION: &str = ".tar.gz";
const DRAFT_PREFIX: &str = ".draft";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// Why a snapshot was taken. It ends the name.
pub(super) const SCHEDULED: &str = "scheduled";
const MANUAL: &str = "manual";
pub(super) const IMPORTED: &str = "imported";
pub(super) const REPLACED: &str = "replaced";
const MAX_SCHEDULED: usize = 48;
/// A draft that has not grown for this long was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// One snapshot on the volume.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The time and the occasion, such as `20261229T220000Z-scheduled`.
    pub name: String,
    /// When it was taken or imported.
    pub time: DateTime<Utc>,
    /// Its size on the volume.
    pub bytes: u64,
}

/// The snapshots of one volume. Nothing here needs the lease, or disturbs a running slurmctld.
#[derive(Clone)]
pub struct Snapshots {
    pub(super) volume: Volume,
    dir: PathBuf,
}

impl Snapshots {
    /// `volume` is what the guard is given.
    pub fn open(volume: &Path) -> Result<Self> {
        Volume::open(volume).map(Self::of)
    }

    pub(crate) fn of(volume: Volume) -> Self {
        Self { dir: volume.layout().join("snapshots"), volume }
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Snapshot>> {
        if !files::exists(&self.dir)? {
            return Ok(Vec::new());
        }
        let describe = |entry: files::Entry| {
            let name = entry.name.strip_suffix(EXTENSION)?.to_owned();
            let time = NaiveDateTime::parse_and_remainder(&name, TIME_FORMAT).ok()?.0.and_utc();
            Some(Snapshot { name, time, bytes: fs::metadata(entry.path).ok()?.len() })
        };
        let mut all: Vec<_> = files::list(&self.dir)?.into_iter().filter_map(describe).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }

    /// Takes a snapshot of the present state, and returns its name.
    pub fn take(&self) -> Result<String> {
        let state = self.volume.present_state()?;
        self.add(MANUAL, u64::MAX, |file| archive::pack(&state, file))
    }

    /// Writes a snapshot, or else the present state, as a gzipped tar archive.
    pub fn export(&self, name: Option<&str>, mut output: impl Write) -> Result<()> {
        let Some(name) = name else { return archive::pack(&self.volume.present_state()?, output) };
        let mut file = self.open_snapshot(name)?;
        io::copy(&mut file, &mut output).and_then(|_| output.flush()).context("export", name)
    }

    /// Keeps an export as a snapshot, and returns its name. The volume may be empty.
    pub fn import(&self, mut input: impl Read) -> Result<String> {
        self.volume.lay_out(&format!("import.{}", std::process::id()))?;
        self.add(IMPORTED, u64::MAX, |file| {
            io::copy(&mut input, file).context("import into", &self.dir)?;
            archive::verify(File::open(file.path()).context("open", file.path())?)
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}{EXTENSION}"))
    }

    pub(super) fn open_snapshot(&self, name: &str) -> Result<File> {
        let all = self.list()?;
        if all.iter().any(|snapshot| snapshot.name == name) {
            return File::open(self.path(name)).context("open", self.path(name));
        }
        let latest = all.into_iter().rev().take(5).map(|snapshot| snapshot.name).collect();
        Err(Error::NoSuchSnapshot { name: name.to_owned(), latest })
    }

    /// A snapshot gets its name only once it is whole and on disk.
    pub(super) fn add(
        &self,
        occasion: &str,
        max_bytes: u64,
        fill: impl FnOnce(&mut archive::Draft) -> Result<()>,
    ) -> Result<String> {
        files::create_dir_like(&self.dir, self.volume.root())?;
        self.remove_abandoned_drafts()?;
        // slurmctld needs room for its next save more than anybody needs a snapshot.
        let room = max_bytes.min(self.volume.space()?.free / 2);
        let file = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(&self.dir);
        let mut draft = archive::Draft::new(file.context("create a file in", &self.dir)?, room);
        fill(&mut draft)
            .map_err(|error| if draft.is_full() { Error::SnapshotTooLarge } else { error })?;
        // root may be doing this for a guard that runs as SlurmUser.
        files::own_like(draft.path(), &fs::metadata(&self.dir).context("look at", &self.dir)?)?;
        files::sync(draft.path())?;

        let now = DateTime::<Utc>::from(SystemTime::now());
        // Names stay in order, also within one second or when the clock is set back.
        let after_latest = self.list()?.pop().map(|latest| latest.time + TimeDelta::seconds(1));
        let name =
            format!("{}-{occasion}", after_latest.unwrap_or(now).max(now).format(TIME_FORMAT));
        fs::hard_link(draft.path(), self.path(&name)).context("create", self.path(&name))?;
        drop(draft);
        files::sync(&self.dir).map(|()| name)
    }

    /// Takes a snapshot, and removes older ones until all fit into `percent` of the volume.
    pub(super) fn add_within_share(
        &self,
        state: &Path,
        occasion: &str,
        percent: u8,
    ) -> Result<String> {
        let share = self.volume.space()?.total / 100 * u64::from(percent);
        let name = self.add(occasion, share, |file| archive::pack(state, file))?;

        let all = self.list()?;
        let mut used: u64 = all.iter().map(|snapshot| snapshot.bytes).sum();
        let (scheduled, rare): (Vec<_>, Vec<_>) =
            all.iter().partition(|snapshot| snapshot.name.ends_with(SCHEDULED));
        let surplus = scheduled.len().saturating_sub(MAX_SCHEDULED);
        for (index, old) in scheduled.into_iter().chain(rare).enumerate() {
            if old.name != name && (index < surplus || used > share) {
                let path = self.path(&old.name);
                optional(fs::remove_file(&path)).context("remove", &path)?;
                used -= old.bytes;
            }
        }
        Ok(name)
    }

    fn remove_abandoned_drafts(&self) -> Result<()> {
        for entry in files::list(&self.dir)? {
            let age = || fs::metadata(&entry.path).ok()?.modified().ok()?.elapsed().ok();
            if entry.name.starts_with(DRAFT_PREFIX) && age() > Some(ABANDONED_AFTER) {
                optional(fs::remove_file(&entry.path)).context("remove", &entry.path)?;
            }
        }
        Ok(())
    }
}
