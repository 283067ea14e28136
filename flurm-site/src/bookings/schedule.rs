//! Makes the bookings match a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use flurm_calendar::{MAX_BYTES, ReadOptions, RowFault, Schedule};
use flurm_core::booking::{BookingError, Draft, End, Plan, Prune, Retry};
use flurm_os::{Process, clean_command};

use super::Bookings;
use crate::error::{Error, Result, ScheduleError};
use crate::requester::sudo_user;
use crate::site::Site;

const READ_TIMEOUT: Duration = Duration::from_secs(60);

impl Site {
    /// Reads a schedule from a file of CSV or iCalendar, or with `-` from standard input.
    ///
    /// Under sudo, the file is read with the rights of whoever ran sudo.
    pub fn read_schedule(&self, path: &Path, options: &ReadOptions) -> Result<Schedule> {
        let bytes = match sudo_user() {
            _ if path == Path::new("-") => read_enough(io::stdin()),
            Some(user) => read_as(&user, path),
            None => File::open(path).and_then(read_enough),
        };
        let path = path.to_owned();
        let bytes =
            bytes.map_err(|cause| ScheduleError::Unreadable { path: path.clone(), cause })?;
        let schedule = Schedule::read(&bytes, &self.config, &self.zone, self.now(), options);
        let mut schedule = schedule.map_err(|cause| ScheduleError::Unusable { path, cause })?;
        let is_over = |end| matches!(end, End::At(end) if end <= self.now());
        match schedule.requests.iter().filter(|request| is_over(request.end)).count() {
            0 => {}
            1 => schedule.remarks.push("1 booking in the file is over".into()),
            count => schedule.remarks.push(format!("{count} bookings in the file are over")),
        }
        Ok(schedule)
    }
}

/// One byte more than a schedule may have, which is enough to refuse it.
fn read_enough(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// An error would otherwise quote from any file that root can read.
fn read_as(user: &str, path: &Path) -> io::Result<Vec<u8>> {
    let group = std::env::var("SUDO_GID").map_err(io::Error::other)?;
    let mut head = clean_command("setpriv");
    head.args([format!("--reuid={user}"), format!("--regid={group}"), "--init-groups".into()]);
    head.args(["head", "-c", &(MAX_BYTES + 1).to_string()]).arg(std::path::absolute(path)?);
    let output = Process::start(&mut head)?.wait(READ_TIMEOUT)?;
    if output.status.ok_or(io::ErrorKind::TimedOut)?.success() {
        return output.stdout.bytes();
    }
    let said = String::from_utf8_lossy(&output.stderr.bytes()?).into_owned();
    let cause = said.trim().rsplit(": ").next().unwrap_or_default();
    Err(io::Error::other(format!("{cause} (as {user}); give - and the file as standard input")))
}

impl Bookings<'_> {
    /// What [`Bookings::apply`] would do.
    pub fn plan_schedule(&self, schedule: &Schedule, prune: &Prune) -> Result<Plan> {
        matched(&mut self.draft(), schedule, prune)
    }

    /// Adds and changes bookings until they match the schedule.
    ///
    /// If a row cannot be read or met, nothing is changed, and the error names every such row.
    pub fn apply(&self, schedule: &Schedule, prune: &Prune) -> Result<Plan> {
        let plan = |draft: &mut Draft<'_>| matched(draft, schedule, prune).map(drop);
        self.changing(|desk| desk.commit_afresh(Retry::FromAnyState, plan), |plan| plan)
    }
}

fn matched(draft: &mut Draft<'_>, schedule: &Schedule, prune: &Prune) -> Result<Plan> {
    let unmet = match draft.make_match(&schedule.requests, prune)? {
        Ok(plan) if schedule.faults.is_empty() => return Ok(plan.clone()),
        outcome => outcome.err().unwrap_or_default(),
    };
    let is_invalid = |(_, error): &(_, BookingError)| matches!(error, BookingError::Invalid(_));
    let is_malformed = !schedule.faults.is_empty() || unmet.iter().any(is_invalid);
    let locate = |(at, error): (usize, _)| {
        let problem = match error {
            BookingError::Refused(refusal) => refusal.without_outcome(),
            other => other.to_string(),
        };
        Some(RowFault::new(schedule.positions.get(at)?.clone(), problem))
    };
    let mut faults: Vec<_> =
        unmet.into_iter().filter_map(locate).chain(schedule.faults.clone()).collect();
    faults.sort_by_key(|fault| fault.position.line);
    Err(Error::Schedule(ScheduleError::Rows { faults, is_malformed }))
}
