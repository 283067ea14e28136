//! Gets the lease, renews it and prepares the state. Any call here may block on the volume for ever.

use std::fs::File;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use health_core::lease::{
    Durability, Lease, Round, Stance, Standing, Term, Ticket, Tickets, replaced_by,
};

use crate::durable::{self, GateContext};
use crate::error::{Error, Result};
use crate::event::{Event, Launch};
use crate::lease_deadline::LeaseDeadline;
use crate::log;
use crate::settings::{DurabilityMode, Settings};
use crate::snapshots::{Schedule, Snapshots};
use crate::status::StatusWriter;
use crate::volume::Volume;

/// Says that every process of ours has ended. Hanging up instead lets the lease time out.
pub struct Release;

/// Queues for the lease and renews it until `release` says otherwise.
pub fn hold(
    settings: &Settings,
    deadline: LeaseDeadline,
    events: &Sender<Event>,
    release: &Receiver<Release>,
) {
    match LeaseHolder::begin(settings, deadline) {
        Ok(holder) => holder.keep(events, release),
        Err(error) => _ = events.send(Event::Failed(error)),
    }
}

struct LeaseHolder {
    volume: Volume,
    settings: Settings,
    deadline: LeaseDeadline,
    term: Term,
    ticket: Ticket,
    lease: Lease,
    began: Instant,
    _occupied: File,
}

impl LeaseHolder {
    fn begin(settings: &Settings, deadline: LeaseDeadline) -> Result<Self> {
        let (volume, run_dir) = (Volume::open(&settings.volume)?, &settings.run_dir);
        let occupied = run_dir.occupy(volume.root())?;
        let mut pod = run_dir.pod()?;
        volume.lay_out(&pod.id)?;
        if let Some(name) = &settings.restore {
            Snapshots::of(volume.clone()).prepare_to_restore(name)?;
        }
        let ticket = Ticket {
            pod: pod.id.clone(),
            stance: Stance::Waiting,
            beat: 0,
            timeout_ms: settings.lease_timeout.as_millis().try_into().unwrap_or(u64::MAX),
        };
        let term = loop {
            let tickets = volume.tickets().read()?;
            if let Some(other) = pod.last_drawn.and_then(|t| replaced_by(&pod.id, t, &tickets)) {
                return Err(Error::Replaced(other.to_owned()));
            }
            let last = tickets.keys().copied().fold(volume.last_term()?, Term::max);
            let next = Term(last.0.saturating_add(1));
            if volume.tickets().draw(next, &ticket)? {
                break next;
            }
        };
        pod.last_drawn = Some(term);
        run_dir.remember(&pod)?;
        let lease = Lease::new(term, settings.lease_timeout);
        Ok(Self {
            volume,
            settings: settings.clone(),
            deadline,
            term,
            ticket,
            lease,
            began: Instant::now(),
            _occupied: occupied,
        })
    }

    fn keep(mut self, events: &Sender<Event>, release: &Receiver<Release>) {
        let (mut taking_over, mut last_note) = (false, None);
        loop {
            let mut pause = self.lease.interval();
            let mut note = None;
            match self.round().map(|round| (self.lease.review(&round), round.tickets)) {
                Ok((Standing::Behind(term), _)) => {
                    note = Some(format!("waiting for term {term} to release or to time out"));
                }
                Ok((Standing::Clear, _)) => pause = Duration::ZERO,
                Ok((Standing::Granted { until, asked_to_leave }, tickets)) => {
                    self.deadline.extend(self.began + until);
                    _ = events.send(Event::Renewed { asked_to_leave });
                    if !std::mem::replace(&mut taking_over, true) {
                        self.spawn_takeover(&tickets, events.clone());
                    }
                }
                Ok((Standing::Lost, _)) => _ = events.send(Event::Failed(Error::LeaseLost)),
                // The watchdog acts if this lasts.
                Err(error) => note = Some(error.to_string()),
            }
            if note != last_note {
                note.iter().for_each(log::note);
                last_note = note;
            }
            match release.recv_timeout(pause) {
                Ok(Release) => break,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        if let Err(error) = self.write(Stance::Released) {
            log::note(error.to_string());
        }
    }

    fn round(&mut self) -> Result<Round> {
        let started = self.began.elapsed();
        self.write(self.lease.stance())?;
        let tickets = self.volume.tickets().read()?;
        Ok(Round { started, finished: self.began.elapsed(), tickets })
    }

    fn write(&mut self, stance: Stance) -> Result<()> {
        self.ticket.stance = stance;
        self.ticket.beat += 1;
        self.volume.tickets().rewrite(self.term, &self.ticket)
    }

    /// On a thread of its own, because linking a large state can outlast the lease.
    fn spawn_takeover(&self, tickets: &Tickets, events: Sender<Event>) {
        let released: Vec<_> = tickets
            .iter()
            .filter(|(_, ticket)| ticket.as_ref().is_some_and(|t| t.stance == Stance::Released))
            .map(|(term, _)| *term)
            .collect();
        let (volume, settings, term) = (self.volume.clone(), self.settings.clone(), self.term);
        let (lease, outcome) = (self.deadline.clone(), events.clone());
        let take_over = move || {
            log::note(format!("holding the lease as term {term}"));
            volume.tickets().remove_before(term)?;
            prepare(Snapshots::of(volume), settings, term, &released, lease, events)
        };
        thread::spawn(move || {
            _ = outcome.send(take_over().map_or_else(Event::Failed, Event::ReadyToLaunch));
        });
    }
}

/// Everything between getting the lease and starting the command.
fn prepare(
    snapshots: Snapshots,
    settings: Settings,
    term: Term,
    released: &[Term],
    lease: LeaseDeadline,
    events: Sender<Event>,
) -> Result<Launch> {
    let (state, mut report) = snapshots.take_over(term, released, settings.restore.as_deref())?;
    let (run_dir, mode) = (settings.run_dir.clone(), settings.durability);
    run_dir.link_state(&state.dir)?;
    report.durability = Some(match mode {
        DurabilityMode::Off => Durability::TurnedOff,
        DurabilityMode::On | DurabilityMode::Required => Durability::Proving,
    });
    let status = StatusWriter::publish(run_dir.clone(), report)?;

    let schedule =
        Schedule { snapshots, settings, state: state.dir.clone(), status: status.clone() };
    let latest_snapshot = schedule.start(events.clone());
    let context = GateContext { mode, state, status: status.clone(), lease, events };
    Ok(Launch { preload: durable::start(&run_dir, context)?, status, latest_snapshot })
}
