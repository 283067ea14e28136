//! Keeps the run directory's report and flags up to date.
//!
//! A thread does the writing, so that the watchdog never waits for a disk.

use std::sync::mpsc::{self, Sender};
use std::thread;

use health_core::lease::GuardReport;

use crate::error::Result;
use crate::log;
use crate::run_dir::RunDir;

/// Tells the health controller that slurmctld is silent because the guard has paused it.
const PAUSED: &str = "paused";

pub enum Update {
    Paused(bool),
}

#[derive(Clone)]
pub struct Status(Sender<Update>);

impl Status {
    /// Makes `slurmctld-guard status` answer.
    pub fn publish(run_dir: RunDir, report: GuardReport) -> Result<Self> {
        run_dir.set_flag(PAUSED, false)?;
        run_dir.publish(&report)?;
        let running = run_dir.mark_running()?;
        let (sender, updates) = mpsc::channel();
        thread::spawn(move || {
            for Update::Paused(paused) in updates {
                if let Err(error) = run_dir.set_flag(PAUSED, paused) {
                    log::note(error.to_string());
                }
            }
            drop(running);
        });
        Ok(Self(sender))
    }

    pub fn update(&self, update: Update) {
        _ = self.0.send(update);
    }
}
