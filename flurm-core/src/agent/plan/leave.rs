//! From an empty node to the switch: park the record, change the default target, reboot.

use super::{Flow, Next, Planner, SLOW_RETRY, best_effort, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::Journey;
use crate::agent::phase::{Arrival, Departure, NodePhase, UnsavedParking};
use crate::agent::step::AgentStep;
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Place, RebootKind};
use crate::ports::Slurmd;
use crate::slurm::Closure;

impl<'c> Planner<'c, '_> {
    pub(super) fn leave(&self, departure: &Departure) -> Flow<'c, Wait> {
        let journey = &departure.journey;
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        let (target, host) = (self.config.target(to), &self.machine.host);
        let boot = self.boot()?;
        let same_boot = departure.committed_in.as_ref() == Some(&boot);

        if self.machine.default_target != target || departure.committed_in.is_none() {
            self.leave_word(departure, from, to)?;
            if departure.joined {
                self.withdraw(departure, from, to)?;
            }
            self.bar_slurmd()?;
            if !same_boot {
                // After the switch, the mounts that these commands were written for are gone.
                best_effort(self.clean_up(journey))?;
                return self.update(Departure { committed_in: Some(boot), ..departure.clone() });
            }
            return self.must(AgentStep::SetDefaultTarget(target));
        }

        let live = self.config.agent().live_switch && from.profile.mounts == to.profile.mounts;
        if !same_boot || (live && host.entered.as_ref() == Some(to.feature)) {
            let since = departure.parked_at;
            let parking = departure.saves_on_the_way.then_some(UnsavedParking { since });
            let arrival = Arrival { parking, ..self.arrival(journey.clone())? };
            return self.announce(format!("arriving: {journey}"), |state| {
                state.phase = NodePhase::Arriving(arrival);
            });
        }
        if live {
            // If this does not bring the node to its place, a reboot will.
            let _ = self.attempt(AgentStep::Isolate(target))?;
        }
        self.reboot(to.profile.reboot())
    }

    pub(super) fn reboot(&self, kind: RebootKind) -> Flow<'c, Wait> {
        // An inhibitor holds up every kind, and is no reason to give up the quick one.
        self.may_reboot()?;
        if self.attempt(AgentStep::Reboot(kind))?.is_err() {
            self.succeed(AgentStep::Reboot(RebootKind::Full))?;
        }
        Ok(Wait::because(Reason::Rebooting, Recheck::At(self.now + SLOW_RETRY)))
    }

    /// The source has let go of the node. A crash of its controller cannot undo that, or the node
    /// will see to it on arrival.
    fn withdraw(&self, departure: &Departure, from: Place<'c>, to: Place<'c>) -> Flow<'c> {
        let source = from.cluster;
        // After its boot, a diskless node has only the record at home to say that it has set out.
        let needs_source = !self.may_leave_unparked(from, to)
            || (self.is_diskless() && departure.journey.from.loan.is_none());
        let record = match catch_wait(self.record(source))? {
            Ok(Some(record)) => record,
            Err(down) if needs_source => return Err(Next::Wait(down)),
            Ok(None) | Err(_) => return self.no_job_processes(),
        };
        if departure.parked_at.is_some() && !(record.is_away() && record.is_drained()) {
            return self.update(Departure { parked_at: None, ..departure.clone() });
        }
        if !record.is_away() {
            // Somebody may have opened the node or asked for a reboot at the last moment, or the
            // controller may have lost the drain. A job or a reboot can end only while slurmd runs.
            let is_empty = self.is_left_alone(record).and_then(|()| {
                self.keep_closed(source, record, &Closure::leaving_for(to))?;
                if self.has_jobs(source, record)? { self.wait(Reason::Jobs) } else { Ok(()) }
            });
            if let Err(wait) = catch_wait(is_empty)? {
                let needs_slurmd = matches!(wait.reason, Some(Reason::Jobs | Reason::SlurmReboots));
                if needs_slurmd && !matches!(self.machine.slurmd, Slurmd::Running { .. }) {
                    return self.start_slurmd(from);
                }
                return Err(Next::Wait(wait));
            }
        }
        self.bar_slurmd()?;
        self.keep_away(source, to)?;

        // A record that comes back to life is harmless only if it cannot reach the new slurmd.
        if self.state.ports_differ(from, to) {
            return Ok(());
        }
        let Some(parked_at) = departure.parked_at else {
            let (parked_at, saves_on_the_way) =
                (Some(self.now), self.may_save_on_the_way(&departure.journey));
            return self.update(Departure { parked_at, saves_on_the_way, ..departure.clone() });
        };
        if departure.saves_on_the_way { Ok(()) } else { self.await_save(source, parked_at) }
    }

    /// The `before_leave` commands that the node went without have passed.
    pub(super) fn clean_up(&self, journey: &Journey) -> Flow<'c> {
        let Some(feature) = &self.state.owes_cleanup else { return Ok(()) };
        let place = self.place(feature)?;
        // Under other mounts, a command that wipes a path would wipe the wrong data.
        let entered = self.machine.host.entered.as_ref().map(|it| self.place(it)).transpose()?;
        if entered.is_none_or(|entered| entered.profile.mounts != place.profile.mounts) {
            let advice = "its mounts are gone; do its work by hand, then run flurm-agent cleaned";
            return self.wait(Reason::NotCleanedUp(feature.clone(), advice.into()));
        }
        let hooks = self.run_all("before_leave", &place.profile.before_leave, place, journey);
        match catch_wait(hooks)? {
            Ok(()) => self.save(|state| state.owes_cleanup = None),
            Err(failed) => self.wait(Reason::NotCleanedUp(feature.clone(), failed.cause())),
        }
    }

    /// A controller that still counts the node as its own would kill the next cluster's jobs on
    /// it, unless slurmd listens on another port there.
    pub(super) fn may_leave_unparked(&self, from: Place<'_>, to: Place<'_>) -> bool {
        from.cluster.id != to.cluster.id
            && (self.machine.host.forced || self.state.ports_differ(from, to))
    }

    pub(super) fn no_job_processes(&self) -> Flow<'c> {
        if self.has_job_processes()? { self.wait(Reason::Jobs) } else { Ok(()) }
    }

    fn bar_slurmd(&self) -> Flow<'c> {
        if self.machine.slurmd == Slurmd::Barred { Ok(()) } else { self.must(AgentStep::BarSlurmd) }
    }

    fn update<T>(&self, departure: Departure) -> Flow<'c, T> {
        self.save(|state| state.phase = NodePhase::Leaving(departure))
    }
}
