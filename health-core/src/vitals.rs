//! Telling a slurmctld that is working from one that is stuck, when neither answers.

use std::fmt;
use std::time::{Duration, Instant};

/// A process that uses more than one part in this many of a processor is computing.
const BUSY_SHARE: u32 = 20;

/// What the kernel shows of slurmctld, read in its container as a check starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vitals {
    /// Names its processes, as no later ones will be named. Empty if there is none.
    pub processes: String,
    /// Changes whenever it starts or executes itself anew, as it does to reconfigure.
    /// `None` until it has started its threads.
    pub run: Option<u64>,
    /// The processor time that it has used.
    pub processor_time: Duration,
    /// Whether it is stopped or frozen.
    pub stopped: bool,
    /// Whether its guard has stopped it, because the lease on the volume cannot be renewed.
    pub paused_by_guard: bool,
    /// Whether a thread waits for a disk.
    pub on_disk: bool,
    /// Whether a thread runs, or waits for a processor.
    pub runnable: bool,
    /// Whether it has accepted connections that it has not closed yet.
    pub holds_requests: bool,
}

/// What a silent slurmctld is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// It has been executed anew since its last answer.
    Loading,
    /// It, or its guard, waits for a disk.
    WaitingForDisk,
    /// It uses a processor.
    Computing,
    /// Requests that it has accepted occupy all its threads.
    WaitingForLocks,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loading => "is loading its state, after a reconfigure or a restart",
            Self::WaitingForDisk => "is waiting for a disk",
            Self::Computing => "is computing",
            Self::WaitingForLocks => "has every thread waiting on a request",
        })
    }
}

/// The recent vitals of one container.
#[derive(Clone, Debug, Default)]
pub(crate) struct VitalsTrack {
    pub(crate) latest: Option<(Instant, Vitals)>,
    pub(crate) activity: Option<Activity>,
    /// The last reading that showed it using a processor.
    pub(crate) computed_at: Option<Instant>,
    /// The readings in a row that show no activity.
    pub(crate) idle_readings: u32,
}

impl VitalsTrack {
    /// `answered_run` is the last run that has answered.
    pub(crate) fn record(
        &mut self,
        vitals: Vitals,
        answered_run: Option<u64>,
        closes_connections: bool,
        now: Instant,
    ) {
        let has_computed = self.has_computed(&vitals, now);
        if has_computed {
            self.computed_at = Some(now);
        }
        self.activity = if vitals.paused_by_guard {
            Some(Activity::WaitingForDisk)
        } else if vitals.stopped || vitals.processes.is_empty() {
            None
        } else if answered_run.is_some() && vitals.run != answered_run {
            Some(Activity::Loading)
        } else if vitals.on_disk {
            Some(Activity::WaitingForDisk)
        } else if has_computed {
            Some(Activity::Computing)
        } else {
            (vitals.holds_requests && !closes_connections).then_some(Activity::WaitingForLocks)
        };
        self.idle_readings = match self.activity {
            Some(_) => 0,
            None => self.idle_readings.saturating_add(1),
        };
        self.latest = Some((now, vitals));
    }

    /// The latest vitals, if they were read after `moment`.
    pub(crate) fn read_after(&self, moment: Instant) -> Option<&Vitals> {
        self.latest.as_ref().filter(|(time, _)| *time > moment).map(|(_, vitals)| vitals)
    }

    /// One runnable thread may only be a timer. On a starved node, two in a row are all there is.
    fn has_computed(&self, vitals: &Vitals, now: Instant) -> bool {
        self.latest.as_ref().is_some_and(|(then, earlier)| {
            let used = vitals.processor_time.saturating_sub(earlier.processor_time);
            used > now.saturating_duration_since(*then) / BUSY_SHARE
                || vitals.runnable && earlier.runnable
        })
    }
}
