//! The watchdog: slurmctld runs only while the lease is known to be ours.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use signal_hook::consts::{
    SIGABRT, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGSEGV, SIGTERM, SIGUSR1, SIGUSR2,
};
use signal_hook::iterator::Signals;

use crate::error::{Context, Error, Result};
use crate::event::{Event, Launch};
use crate::lease_deadline::LeaseDeadline;
use crate::lease_holder::{self, Release};
use crate::process_tree::ProcessTree;
use crate::settings::Settings;
use crate::status::{StatusUpdate, StatusWriter};
use crate::{failed_starts, log};

const ABORTED: u8 = 128 + SIGABRT as u8;
const SEGMENTATION_FAULT: u8 = 128 + SIGSEGV as u8;
const TICK: Duration = Duration::from_millis(100);
/// How long an exiting guard waits for killed processes to go, and then for the volume.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long other daemons may take to stop once slurmctld has. A successor may be waiting.
const HELPER_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs the command under the lease, and returns its exit code.
///
/// This takes over the signals and the children of the whole process.
pub fn run(settings: Settings) -> Result<u8> {
    settings.validate()?;
    let outcome = supervise(settings);
    log::flush();
    outcome
}

fn supervise(settings: Settings) -> Result<u8> {
    let (command, stop_timeout) = (settings.command.clone(), settings.stop_timeout);
    let run_dir = settings.run_dir.clone();
    let (sender, events) = mpsc::channel();
    forward_signals(sender.clone())?;
    let (release, released) = mpsc::channel();
    let (running, holder_ended) = mpsc::channel::<()>();
    let mut supervisor =
        Supervisor { events, stop_timeout, lease: LeaseDeadline::default(), failure: None };
    let deadline = supervisor.lease.clone();
    thread::spawn(move || {
        lease_holder::hold(&settings, deadline, &sender, &released);
        drop(running);
    });

    let mut processes = None;
    let outcome = supervisor.await_turn().and_then(|turn| match turn {
        Turn::Ours(Launch { status, preload, latest_snapshot }) => {
            let processes = processes.insert(ProcessTree::spawn(&command, &preload.variables)?);
            let began = Instant::now();
            let code = supervisor.watch(processes, &status)?;
            // Higher codes mean a signal, of which only those of a crash count.
            let has_failed = matches!(code, 1..=127 | ABORTED | SEGMENTATION_FAULT);
            failed_starts::count(&run_dir, has_failed, began.elapsed(), latest_snapshot.as_deref());
            Ok(code)
        }
        Turn::Cancelled => Ok(0),
    });

    if processes.is_none_or(|mut processes| processes.kill(EXIT_TIMEOUT)) {
        _ = release.send(Release);
        _ = holder_ended.recv_timeout(EXIT_TIMEOUT);
    } else {
        log::note("a process has survived SIGKILL, so the lease is left to time out");
    }
    supervisor.failure.map_or(outcome, Err)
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
    Ours(Launch),
    Cancelled,
}

struct Supervisor {
    events: Receiver<Event>,
    stop_timeout: Duration,
    lease: LeaseDeadline,
    /// Why the guard has stopped slurmctld, if nobody asked it to.
    failure: Option<Error>,
}

impl Supervisor {
    fn await_turn(&mut self) -> Result<Turn> {
        let mut ready = None;
        loop {
            if let Some(ready) = ready.take_if(|_| self.lease.is_fresh()) {
                return Ok(Turn::Ours(ready));
            }
            match self.events.recv() {
                Ok(Event::Signal(Signal::TERM | Signal::INT)) | Err(_) => {
                    return Ok(Turn::Cancelled);
                }
                Ok(Event::Signal(_)) => {}
                Ok(Event::Renewed { asked_to_leave: true }) => return Err(Error::LeaseLost),
                Ok(Event::Renewed { .. }) => {}
                Ok(Event::ReadyToLaunch(state)) => ready = Some(state),
                Ok(Event::MustStop(error) | Event::Failed(error)) => return Err(error),
            }
        }
    }

    fn watch(&mut self, processes: &mut ProcessTree, status: &StatusWriter) -> Result<u8> {
        let (mut paused, mut kill_at, mut helpers_told) = (false, None, false);
        loop {
            let mut stop_because = None;
            match self.events.recv_timeout(TICK) {
                Ok(Event::Signal(Signal::TERM | Signal::INT)) => {
                    stop_because = Some("told to stop");
                }
                Ok(Event::Signal(Signal::CHILD) | Event::ReadyToLaunch(_)) | Err(_) => {}
                Ok(Event::Signal(signal)) => processes.signal_leader(signal),
                Ok(Event::Renewed { asked_to_leave }) => {
                    stop_because = asked_to_leave.then_some("a successor asks for the lease");
                }
                Ok(Event::MustStop(error)) => {
                    self.failure = Some(error);
                    stop_because = Some("the guard cannot go on");
                }
                Ok(Event::Failed(error)) => return Err(error),
            }

            // A pause, unlike a kill, loses nothing if the volume was only slow.
            if paused == self.lease.is_fresh() {
                paused = !paused;
                status.update(StatusUpdate::Paused(paused));
                if paused {
                    processes.pause();
                    log::note("the lease could not be renewed in time; pausing slurmctld");
                } else {
                    processes.signal_all(Signal::CONT);
                    log::note("the lease is still ours; resuming slurmctld");
                }
            }

            let any_left = processes.reap();
            if let Some(code) = processes.exit_code() {
                if !any_left {
                    return Ok(code);
                }
                stop_because = Some("the command has ended");
                // Helpers such as munged go last, since slurmctld needs them until it has saved.
                if !helpers_told && processes.only_helpers_are_left() {
                    helpers_told = true;
                    processes.signal_all(Signal::TERM);
                    kill_at = Some(Instant::now() + HELPER_TIMEOUT);
                }
            }
            if let (Some(reason), None) = (stop_because, kill_at) {
                log::note(format!("{reason}; stopping slurmctld"));
                kill_at = Some(Instant::now() + self.stop_timeout);
                processes.signal_slurmctld(Signal::TERM);
                if !paused {
                    // Whoever stopped it, it has to run in order to save.
                    processes.signal_all(Signal::CONT);
                }
            }
            if kill_at.is_some_and(|at| Instant::now() > at) {
                if let (true, Some(code)) = (helpers_told, processes.exit_code()) {
                    return Ok(code);
                }
                log::note("slurmctld has not stopped within --stop-timeout; killing it");
                return Ok(128 + Signal::KILL.as_raw() as u8);
            }
        }
    }
}
