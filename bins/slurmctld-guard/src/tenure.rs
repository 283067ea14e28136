//! The threads that use the volume. Any call here may block for ever.

use std::fs::File;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use health_core::lease::{Lease, Round, Stance, Standing, Term, Ticket, Tickets, replaced_by};

use crate::error::{Error, Result};
use crate::event::Event;
use crate::log;
use crate::run_dir::RunDir;
use crate::settings::Settings;
use crate::status::Status;
use crate::volume::Volume;

/// Says that every process of ours has ended. Hanging up instead lets the lease time out.
pub struct Release;

/// Queues for the lease and renews it until `release` says otherwise.
pub fn hold(settings: &Settings, events: &Sender<Event>, release: &Receiver<Release>) {
    match Tenure::begin(settings) {
        Ok(tenure) => tenure.keep(events, release),
        Err(error) => _ = events.send(Event::Failed(error)),
    }
}

struct Tenure {
    volume: Volume,
    run_dir: RunDir,
    term: Term,
    ticket: Ticket,
    lease: Lease,
    began: Instant,
    _occupied: File,
}

impl Tenure {
    fn begin(settings: &Settings) -> Result<Self> {
        let (volume, run_dir) = (Volume::open(&settings.volume)?, settings.run_dir.clone());
        let occupied = run_dir.occupy(volume.root())?;
        let mut pod = run_dir.pod()?;
        volume.lay_out(&pod.id)?;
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
            run_dir,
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
                    _ = events.send(Event::Renewed { until: self.began + until, asked_to_leave });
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
        let (volume, run_dir, term) = (self.volume.clone(), self.run_dir.clone(), self.term);
        let take_over = move || {
            log::note(format!("holding the lease as term {term}"));
            volume.tickets().remove_before(term)?;
            let (state, report) = volume.take_over(term, &released)?;
            run_dir.link_state(&state)?;
            Status::publish(run_dir, report)
        };
        thread::spawn(move || {
            _ = events.send(take_over().map_or_else(Event::Failed, Event::StateReady));
        });
    }
}
