//! The watchdog: slurmctld runs only while the lease is known to be ours.

use std::ffi::OsString;
use std::fs::File;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::error::{Context, Error, Result};
use crate::log;
use crate::processes::Group;
use crate::tenure::{self, Release, Settings};

const TICK: Duration = Duration::from_millis(100);
/// How long the way out waits for killed processes to go, and then for the volume.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub enum Event {
    Signal(Signal),
    Renewed {
        until: Instant,
        asked_to_leave: bool,
    },
    /// Carries the published report, which counts while it is open.
    StateReady(File),
    Failed(Error),
}

/// Runs `command` under the lease, and returns its exit code.
pub fn run(settings: Settings, command: Vec<OsString>, stop_timeout: Duration) -> Result<u8> {
    let (sender, events) = mpsc::channel();
    forward_signals(sender.clone())?;
    let (release, released) = mpsc::channel();
    let (running, tenure_ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        tenure::hold(&settings, &sender, &released);
        drop(running);
    });

    let mut supervisor =
        Supervisor { events, stop_timeout, lease_until: Instant::now(), report: None };
    let mut group = None;
    let outcome = supervisor.await_turn().and_then(|turn| match turn {
        Turn::Ours => supervisor.watch(group.insert(Group::spawn(&command)?)),
        Turn::Cancelled => Ok(0),
    });

    if group.is_none_or(|mut group| group.kill_descendants(EXIT_PATIENCE)) {
        _ = release.send(Release);
        _ = tenure_ended.recv_timeout(EXIT_PATIENCE);
    } else {
        log::note("a process has survived SIGKILL, so the lease is left to time out");
    }
    outcome
}

fn forward_signals(events: Sender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
        .context("listen for", "signals")?;
    thread::spawn(move || {
        for signal in signals.forever().filter_map(Signal::from_named_raw) {
            _ = events.send(Event::Signal(signal));
        }
    });
    Ok(())
}

enum Turn {
    Ours,
    Cancelled,
}

struct Supervisor {
    events: Receiver<Event>,
    stop_timeout: Duration,
    lease_until: Instant,
    report: Option<File>,
}

impl Supervisor {
    fn lease_is_fresh(&self) -> bool {
        Instant::now() < self.lease_until
    }

    fn await_turn(&mut self) -> Result<Turn> {
        while !(self.report.is_some() && self.lease_is_fresh()) {
            match self.events.recv() {
                Ok(Event::Signal(Signal::TERM | Signal::INT)) | Err(_) => {
                    return Ok(Turn::Cancelled);
                }
                Ok(Event::Signal(_)) => {}
                Ok(Event::Renewed { asked_to_leave: true, .. }) => return Err(Error::LeaseLost),
                Ok(Event::Renewed { until, .. }) => self.lease_until = until,
                Ok(Event::StateReady(report)) => self.report = Some(report),
                Ok(Event::Failed(error)) => return Err(error),
            }
        }
        Ok(Turn::Ours)
    }

    fn watch(&mut self, group: &mut Group) -> Result<u8> {
        let (mut paused, mut kill_at) = (false, None);
        loop {
            let mut stop_because = None;
            match self.events.recv_timeout(TICK) {
                Ok(Event::Signal(Signal::TERM | Signal::INT)) => {
                    stop_because = Some("told to stop");
                }
                Ok(Event::Signal(Signal::CHILD) | Event::StateReady(_)) | Err(_) => {}
                Ok(Event::Signal(signal)) => group.signal_leader(signal),
                Ok(Event::Renewed { until, asked_to_leave }) => {
                    self.lease_until = until;
                    stop_because = asked_to_leave.then_some("a successor asks for the lease");
                }
                Ok(Event::Failed(error)) => return Err(error),
            }

            // A pause, unlike a kill, loses nothing if the volume was only slow.
            if paused == self.lease_is_fresh() {
                paused = !paused;
                group.signal_all(if paused { Signal::STOP } else { Signal::CONT });
                log::note(if paused {
                    "the lease could not be renewed in time; pausing slurmctld"
                } else {
                    "the lease is still ours; resuming slurmctld"
                });
            }

            group.reap();
            if let Some(code) = group.exit_code() {
                if group.is_empty() {
                    return Ok(code);
                }
                stop_because = Some("the command has ended");
            }
            if let (Some(reason), None) = (stop_because, kill_at) {
                log::note(format!("{reason}; stopping slurmctld"));
                kill_at = Some(Instant::now() + self.stop_timeout);
                group.signal_all(Signal::TERM);
                if !paused {
                    // Whoever stopped it, it has to run in order to save.
                    group.signal_all(Signal::CONT);
                }
            }
            if kill_at.is_some_and(|at| Instant::now() > at) {
                log::note("slurmctld has not stopped within --stop-timeout; killing it");
                return Ok(128 + Signal::KILL.as_raw() as u8);
            }
        }
    }
}
