//! What each event does to the site.

use std::rc::Rc;

use flurm_core::Span;
use flurm_core::slurm::{Change, Reservation};

use crate::ledger::{Claim, SITE_REASON, SITE_RESERVATION};
use crate::{Event, Section, World};

impl World {
    pub(crate) fn happen(&mut self, event: Event) {
        self.note(format_args!("* {event:?}"));
        let now = self.now;
        let after = |seconds| now + Span::from_secs(seconds);
        match event {
            Event::Lend(place, seconds) => self.book(place, Some(after(seconds))),
            Event::Move(place) => self.book(place, None),
            Event::Extend(seconds) => self.extend(Span::from_secs(seconds)),
            Event::Cancel => self.cancel(),
            Event::Return => self.call_back(),
            Event::Keep => self.keep(),
            Event::ForceReturn => {
                (self.machine.forced, self.machine.boot.woken) = (true, true);
                self.ledger.was_forced = true;
            }
            Event::DeleteReturnTrigger => self.delete_return_trigger(),
            Event::Drain(section) => {
                let drain = Change::Drain(self.node.clone(), SITE_REASON.into());
                if self.write_for_good(section, &drain) {
                    self.ledger.drain = Some(Claim { section, seen: false });
                }
            }
            Event::Reserve(section) => {
                let (start, end) = (after(7 * 86_400), Some(after(8 * 86_400)));
                let nodes = vec![self.node.clone()];
                let new = Reservation::new(SITE_RESERVATION.into(), nodes, start, end);
                if self.write_for_good(section, &Change::CreateReservation(new)) {
                    self.ledger.reservation = Some(Claim { section, seen: false });
                }
            }
            Event::RestartSlurmd => {
                if let Some(daemon) = &self.machine.boot.slurmd {
                    self.start_slurmd(daemon.feature.clone(), Some(daemon.port));
                }
            }
            Event::Unfit(place) => self.machine.unfit_for.push(place),
            Event::DropPartition(place) => {
                let conf = &mut self.controller_mut(self.section_of(place)).conf;
                Rc::make_mut(conf).partitions.retain(|it| it != place);
            }
            Event::Kill => self.machine.boot.woken = true,
            Event::KillQuietly => {}
            Event::PowerLoss(seconds) => {
                self.machine.power_off(after(seconds));
                self.ledger.lost_power = true;
            }
            Event::Stall(seconds) => self.pass(Span::from_secs(seconds)),
            Event::DiskFull(seconds) => self.machine.disk_full_until = Some(after(seconds)),
            Event::DamageState => {
                self.machine.state = Some(b"{\"version\": 1, \"pha".as_slice().into());
                self.ledger.state_was_lost = true;
            }
            Event::Outage(section, seconds) => self.stop_controller(section, seconds),
            Event::Amnesia(section, changes, seconds) => {
                self.ledger.both_forgot = self.story.is_diskless;
                let had_job = self.controller(section).job;
                self.controller_mut(section).forget(changes.into(), now);
                // Slurm ends a job that it does not know. That is not Flurm's doing.
                if had_job.is_some() && had_job != self.controller(section).job {
                    self.machine.boot.job.take_if(|(owner, _)| *owner == section);
                }
                self.stop_controller(section, seconds);
            }
            Event::Timeout(landing) => self.timeout = Some(landing),
        }
        self.after_effect();
    }

    fn stop_controller(&mut self, section: Section, seconds: u32) {
        let until = Some(self.now + Span::from_secs(seconds));
        let controller = self.controller_mut(section);
        controller.save();
        controller.down_until = controller.down_until.max(until);
        self.late.retain(|write| write.section != section);
    }

    /// A person's write. People repeat what a controller loses, so here it is never lost.
    pub(crate) fn write_for_good(&mut self, section: Section, change: &Change) -> bool {
        let written = self.write(section, change).is_ok();
        if written {
            self.controller_mut(section).save();
        }
        written
    }
}
