//! Notices a slurmctld that fails every start, and says how to go back. Nothing is restored unasked.

use std::fs;
use std::time::Duration;

use health_core::lease::RESTORE_ADVICE;

use crate::log;
use crate::run_dir::RunDir;

const COUNT_FILE: &str = "failed-starts";
/// A command that ran for longer has started.
const START: Duration = Duration::from_secs(60);
const ADVICE_FROM: u32 = 3;

/// Notes that the command has ended after `ran`, by a failure of its own or not.
pub fn count(run_dir: &RunDir, has_failed: bool, ran: Duration, snapshot: Option<&str>) {
    let path = run_dir.path().join(COUNT_FILE);
    if !has_failed || ran > START {
        _ = fs::remove_file(path);
        return;
    }
    let before = fs::read_to_string(&path).ok().and_then(|text| text.parse::<u32>().ok());
    let count = before.unwrap_or(0).saturating_add(1);
    _ = fs::write(path, count.to_string());
    if let Some(snapshot) = snapshot.filter(|_| count >= ADVICE_FROM) {
        log::note(format!(
            "slurmctld has failed {count} starts in a row; if its log blames the state, \
             {RESTORE_ADVICE} {snapshot}"
        ));
    }
}
