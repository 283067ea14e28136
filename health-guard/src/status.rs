//! Keeps the run directory's report and flags up to date.
//!
//! A thread does the writing, so that the watchdog never waits for a disk.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use health_core::lease::{Durability, GuardReport};

use crate::error::Result;
use crate::log;
use crate::run_dir::RunDir;

/// These two tell the health controller why slurmctld may be silent, and that it is not hung.
const PAUSED: &str = "paused";
const WAITING_FOR_DISK: &str = "waiting-for-disk";
const SLOW_SYNC: Duration = Duration::from_millis(250);
/// Bridges the gaps between one slow sync and the next.
const SLOW_SYNC_MEMORY: Duration = Duration::from_secs(2);

pub enum StatusUpdate {
    Paused(bool),
    Syncing(bool),
    Durability(Durability),
    Snapshots { latest: Option<String>, failure: Option<String> },
}

#[derive(Clone)]
pub struct StatusWriter(Sender<StatusUpdate>);

impl StatusWriter {
    /// Makes `slurmctld-guard status` answer.
    pub fn publish(run_dir: RunDir, report: GuardReport) -> Result<Self> {
        run_dir.set_flag(PAUSED, false)?;
        run_dir.set_flag(WAITING_FOR_DISK, false)?;
        run_dir.publish(&report)?;
        let running = run_dir.mark_running()?;
        let (sender, updates) = mpsc::channel();
        let writer = WriterThread { run_dir, report, syncing_since: None, last_slow: None };
        thread::spawn(move || {
            writer.follow(&updates);
            drop(running);
        });
        Ok(Self(sender))
    }

    pub fn update(&self, update: StatusUpdate) {
        _ = self.0.send(update);
    }
}

struct WriterThread {
    run_dir: RunDir,
    report: GuardReport,
    syncing_since: Option<Instant>,
    last_slow: Option<Instant>,
}

impl WriterThread {
    fn follow(mut self, updates: &Receiver<StatusUpdate>) {
        loop {
            let written = match updates.recv_timeout(SLOW_SYNC / 2) {
                Ok(update) => self.apply(update),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            if let Err(error) = written.and_then(|()| self.flag_slow_disk()) {
                log::note(error.to_string());
            }
        }
    }

    fn apply(&mut self, update: StatusUpdate) -> Result<()> {
        match update {
            StatusUpdate::Paused(paused) => return self.run_dir.set_flag(PAUSED, paused),
            StatusUpdate::Syncing(syncing) => self.syncing_since = syncing.then(Instant::now),
            StatusUpdate::Durability(new) if self.report.durability.as_ref() != Some(&new) => {
                if new != Durability::Proving {
                    log::note(new.to_string());
                }
                self.report.durability = Some(new);
                return self.run_dir.publish(&self.report);
            }
            StatusUpdate::Durability(_) => {}
            StatusUpdate::Snapshots { latest, failure } => {
                failure.iter().for_each(log::note);
                (self.report.latest_snapshot, self.report.snapshot_failure) = (latest, failure);
                return self.run_dir.publish(&self.report);
            }
        }
        Ok(())
    }

    fn flag_slow_disk(&mut self) -> Result<()> {
        let was_raised = self.last_slow.is_some();
        if self.syncing_since.is_some_and(|since| since.elapsed() > SLOW_SYNC) {
            self.last_slow = Some(Instant::now());
        }
        self.last_slow.take_if(|time| time.elapsed() > SLOW_SYNC_MEMORY);
        if was_raised == self.last_slow.is_some() {
            return Ok(());
        }
        self.run_dir.set_flag(WAITING_FOR_DISK, !was_raised)
    }
}
