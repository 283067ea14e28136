//! The life of a loan: its return trigger, its note at home, and its end.

use super::depart::remember_port;
use super::{Flow, Next, Planner, aside};
use crate::Timestamp;
use crate::agent::Reason;
use crate::agent::journey::{Booking, Journey, Kind, Loan, Stay};
use crate::agent::state::Phase;
use crate::agent::step::Step;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::ports::PortError;
use crate::slurm::{Change, Reservation};
use crate::trigger::{self, Trigger};

impl<'c, 's> Planner<'c, 's> {
    /// A lent node has a return trigger, made again if it disappears.
    fn return_trigger<'t>(
        &self,
        stay: &Stay,
        loan: &Loan,
        cluster: &Cluster,
        triggers: &'t [Trigger],
    ) -> Flow<'c, &'t Trigger> {
        if let Some(found) = triggers.iter().find(|trigger| trigger.to == stay.home) {
            return Ok(found);
        }
        let start = loan.until.max(self.now);
        let new =
            trigger::return_reservation(&cluster.id, self.node, &stay.home, start, loan.since);
        self.change(cluster, Change::CreateReservation(new))
    }

    /// After arrival the return trigger is the truth.
    pub(super) fn follow_return_trigger(
        &self,
        stay: &Stay,
        cluster: &Cluster,
        triggers: &[Trigger],
    ) -> Flow<'c> {
        let Some(loan) = &stay.loan else { return Ok(()) };
        let until = self.return_trigger(stay, loan, cluster, triggers)?.start;
        if until == loan.until {
            return Ok(());
        }
        let stay = Stay { loan: Some(Loan { until, ..loan.clone() }), ..stay.clone() };
        self.announce(format!("the loan now ends at {until}"), |state| {
            state.phase = Phase::Resting(stay)
        })
    }

    /// Creates the return trigger, and gives it what was done to the asking trigger on the way.
    ///
    /// `flurm-reserve` changes the asking trigger and then looks for the return trigger. Doing the
    /// two in the other order here means that one of us sees the other's change.
    pub(super) fn book_return(
        &self,
        journey: &Journey,
        from: Place<'c>,
        to: Place<'c>,
    ) -> Flow<'c> {
        let Some(loan) = &journey.to.loan else { return Ok(()) };
        let triggers = self.triggers(to.cluster)?;
        let back = self.return_trigger(&journey.to, loan, to.cluster, &triggers)?;
        let Some(asking) = journey.trigger.as_ref().filter(|_| journey.kind == Kind::Loan) else {
            return Ok(());
        };
        let Ok(asking) = aside(self.find(from.cluster, asking))? else { return Ok(()) };
        let until = asking.map_or(Some(self.now), |asking| asking.end).unwrap_or(loan.until);
        // A return trigger that has begun or was moved has the last word.
        if until == loan.until || back.start != loan.until || back.start <= self.now {
            return Ok(());
        }
        self.change(to.cluster, Change::MoveReservation(back.name.clone(), until.max(self.now)))
    }

    pub(super) fn find(
        &self,
        cluster: &'c Cluster,
        booking: &Booking,
    ) -> Flow<'c, Option<&'s Reservation>> {
        let same = |it: &&Reservation| booking.is(&cluster.id, it);
        Ok(self.reservations(cluster)?.iter().find(same).filter(|it| it.nodes.contains(self.node)))
    }

    /// Home keeps a parked record, and a note that ends with the loan. A borrower's firewall may
    /// hide the home cluster, so nothing here is waited for.
    pub(super) fn look_after_home(&self, stay: &Stay) -> Flow<'c> {
        let Some(loan) = &stay.loan else { return Ok(()) };
        let (home, place) = (self.place(&stay.home)?.cluster, self.place(&stay.place)?);
        if home.id != place.cluster.id && aside(self.keep_parked(home, place))?.is_ok() {
            drop(aside(self.mirror(stay, loan, home))?);
        }
        Ok(())
    }

    /// Only when the loan's end has changed: `flurm-reserve extend` moves the note first.
    fn mirror(&self, stay: &Stay, loan: &Loan, home: &'c Cluster) -> Flow<'c> {
        let Some(note) = loan.note.as_ref().filter(|_| loan.noted_until != Some(loan.until)) else {
            return Ok(());
        };
        if self.find(home, note)?.is_some_and(|it| it.end != Some(loan.until))
            && loan.until > self.now
        {
            let change = Change::SetReservationEnd(note.name.clone(), loan.until);
            // A clash with the next booking is final. The journal has it.
            if let Err(error @ (PortError::Unreachable(_) | PortError::MaybeApplied(_))) =
                self.attempt(Step::Slurm(home.id.clone(), change))?
            {
                return self.wait(Reason::Port(error.clone()));
            }
        }
        let loan = Some(Loan { noted_until: Some(loan.until), ..loan.clone() });
        self.save(|state| state.phase = Phase::Resting(Stay { loan, ..stay.clone() }))
    }

    /// Whether there is a loan, and its time or an administrator has ended it.
    pub(super) fn is_over(&self, until: Option<Timestamp>) -> bool {
        until.is_some_and(|until| until <= self.now || self.machine.host.forced)
    }

    /// The cluster that the node is in does not answer. At the end of a loan it may still go home.
    pub(super) fn without_controller(&self, stay: &Stay, down: Wait) -> Flow<'c, Wait> {
        let due = self.is_over(stay.until()) && !self.machine.host.paused;
        let Some(Reason::Port(error)) = down.reason.clone().filter(|_| due) else {
            return Ok(down);
        };
        let (from, home) = (self.place(&stay.place)?, self.place(&stay.home)?);
        if !self.may_leave_unparked(from, home) {
            return Ok(Wait { reason: Some(Reason::BorrowerDown(error)), ..down });
        }
        let ready = self.no_job_processes().and_then(|()| self.could_boot(home));
        let settings = match aside(ready.and_then(|()| self.settings(home.cluster)))? {
            Ok(settings) => settings,
            Err(wait) => return Err(Next::Wait(wait)),
        };
        let journey = Journey::home_from(stay, self.now);
        self.set_out(journey, true, |state| {
            remember_port(state, home.cluster, settings);
            state.owe_cleanup(from);
        })
    }
}
