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
/// With the release that is about to start, the occasion of a snapshot.
const BEFORE: &str = "before-";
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
        let Some(save) = state_dir::last_save(&self.state)? else { return Ok(()) };
        self.snapshots.add_within_share(&self.state, occasion, self.settings.snapshot_share)?;
        save.map_or(Ok(()), |save| self.snapshots.note_job_id(save.next_id()))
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
        self.take(&format!("{BEFORE}{release}"))?;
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
        let all = self.snapshots.list().ok()?;
        way_back(all.iter().map(|snapshot| snapshot.name.as_str())).map(str::to_owned)
    }

    fn publish(&self, outcome: Result<()>) {
        let failure = outcome.err().map(|error| error.to_string());
        self.status.update(StatusUpdate::Snapshots { latest: self.latest(), failure });
    }
}

/// The latest of these snapshots, oldest first, that the present Slurm can read.
///
/// After a step back to an older release, that is the last from before the newer one had run.
fn way_back<'a>(names: impl DoubleEndedIterator<Item = &'a str>) -> Option<&'a str> {
    // As YY.MM, releases compare as text.
    let release = |name: &'a str| name.split_once(BEFORE)?.1.get(.."YY.MM".len());
    let mut names = names.rev().filter(|name| !name.ends_with(REPLACED));
    let latest = names.next()?;
    let Some(present) = release(latest) else { return Some(latest) };
    let changes = names.filter_map(|name| Some((name, release(name)?)));
    let before_newer = changes.take_while(|(_, started)| *started > present).last();
    Some(before_newer.map_or(latest, |(name, _)| name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_back_is_never_a_state_that_a_newer_slurm_has_converted() {
        for (names, expected) in [
            ("1-manual 2-scheduled 3-replaced", "2-scheduled"),
            ("1-before-24.11.5 2-scheduled 3-before-25.05.1", "3-before-25.05.1"),
            ("1-before-24.11.6 2-before-24.11.5", "2-before-24.11.5"),
            ("1-before-25.05.1 2-scheduled 3-before-24.11.5", "1-before-25.05.1"),
            (
                "1-before-24.11.5 2-before-25.05.1 3-before-25.11.0 4-before-24.11.5",
                "2-before-25.05.1",
            ),
            ("1-before-25.05.1 2-before-24.11.5 3-scheduled", "3-scheduled"),
        ] {
            assert_eq!(way_back(names.split(' ')), Some(expected), "{names}");
        }
    }
}
