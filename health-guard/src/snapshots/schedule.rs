//! The snapshots that a running guard takes by itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, Utc};

use super::store::{REPLACED, SCHEDULED, Snapshots};
use crate::error::{Context, Error, Result};
use crate::event::Event;
use crate::files::{self, optional};
use crate::settings::Settings;
use crate::status::{StatusUpdate, StatusWriter};
use crate::{log, state_dir};

/// A state that slurmctld keeps crashing on must not push the good snapshots out.
const FIRST_SNAPSHOT_DELAY: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_secs(1);

pub struct Schedule {
    pub snapshots: Snapshots,
    pub settings: Settings,
    pub state: PathBuf,
    pub status: StatusWriter,
}

impl Schedule {
    /// Takes a snapshot if another release of Slurm is about to start, and then keeps the schedule.
    /// Returns the snapshot that a site would want to go back to.
    pub fn start(self, events: Sender<Event>) -> Option<String> {
        self.publish(self.before_new_release());
        let latest = self.latest();
        thread::spawn(move || self.keep(&events));
        latest
    }

    fn keep(&self, events: &Sender<Event>) {
        let interval = self.settings.snapshot_interval;
        let mut next_look =
            interval.map(|interval| Instant::now() + interval.min(FIRST_SNAPSHOT_DELAY));
        while !self.snapshots.restore_is_requested().unwrap_or(false) {
            thread::sleep(TICK);
            let Some(interval) = interval.filter(|_| next_look < Some(Instant::now())) else {
                continue;
            };
            let mut wait = self.time_until_due(interval);
            if wait.is_zero() {
                let taken = self.take(SCHEDULED);
                wait = if taken.is_ok() { interval } else { interval.min(RETRY) };
                self.publish(taken);
            }
            next_look = Some(Instant::now() + wait);
        }
        _ = events.send(Event::MustStop(Error::RestoreRequested));
    }

    fn time_until_due(&self, interval: Duration) -> Duration {
        let now = DateTime::<Utc>::from(SystemTime::now());
        let latest = self.snapshots.list().ok().and_then(|mut all| all.pop());
        let age = latest.and_then(|latest| (now - latest.time).to_std().ok());
        age.map_or(Duration::ZERO, |age| interval.saturating_sub(age))
    }

    fn take(&self, occasion: &str) -> Result<()> {
        if state_dir::last_save(&self.state)?.is_some() {
            self.snapshots.add_within_share(&self.state, occasion, self.settings.snapshot_share)?;
        }
        Ok(())
    }

    /// A newer slurmctld converts the state at once, and the older one cannot read it back.
    fn before_new_release(&self) -> Result<()> {
        let Some(release) = self.slurm_release() else {
            log::note(
                "cannot run `slurmctld -V`, so an upgrade gets no snapshot; put slurmctld on PATH",
            );
            return Ok(());
        };
        let record = self.snapshots.volume.layout().join("release");
        if optional(fs::read(&record)).context("read", &record)?.as_deref()
            == Some(release.as_bytes())
        {
            return Ok(());
        }
        self.take(&format!("before-{release}"))?;
        files::replace(&record, release.as_bytes())
    }

    fn slurm_release(&self) -> Option<String> {
        let is_slurmctld = |word: &&Path| word.file_name().is_some_and(|name| name == "slurmctld");
        let named = self.settings.command.iter().map(Path::new).find(is_slurmctld);
        let mut command = Command::new(named.unwrap_or("slurmctld".as_ref()));
        let output = command.arg("-V").stdin(Stdio::null()).output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout);
        let version = version.split_whitespace().nth(1)?;
        Some(version.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"))
    }

    fn latest(&self) -> Option<String> {
        let names = self.snapshots.list().ok()?.into_iter().map(|snapshot| snapshot.name);
        names.rev().find(|name| !name.ends_with(REPLACED))
    }

    fn publish(&self, outcome: Result<()>) {
        let failure = outcome.err().map(|error| error.to_string());
        self.status.update(StatusUpdate::Snapshots { latest: self.latest(), failure });
    }
}
