//! The life of a loan: its return trigger, its trigger at home, and its end.

use super::{Flow, Planner, best_effort, catch_wait};
use crate::Timestamp;
use crate::agent::Reason;
use crate::agent::journey::{Journey, LoanTerms, MoveKind, ReservationId, Stay};
use crate::agent::phase::NodePhase;
use crate::agent::step::AgentStep;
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
        loan: &LoanTerms,
        cluster: &Cluster,
        triggers: &'t [Trigger],
    ) -> Flow<'c, &'t Trigger> {
        if let Some(found) = triggers.iter().find(|trigger| trigger.to == stay.home) {
            return Ok(found);
        }
        let (times, label) = ((loan.until.max(self.now), loan.since), loan.label.as_ref());
        let new = trigger::labelled_return(&cluster.id, self.node, &stay.home, times, label);
        self.change(cluster, Change::CreateReservation(new))
    }

    /// Once the node has arrived, the start of its return trigger says when the loan ends.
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
        let stay = Stay { loan: Some(LoanTerms { until, ..loan.clone() }), ..stay.clone() };
        self.announce(format!("the loan now ends at {until}"), |state| {
            state.phase = NodePhase::Resting(stay)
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
        let Some(asking) = journey.trigger.as_ref().filter(|_| journey.kind == MoveKind::Loan)
        else {
            return Ok(());
        };
        let Ok(asking) = catch_wait(self.find(from.cluster, asking))? else { return Ok(()) };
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
        reservation_id: &ReservationId,
    ) -> Flow<'c, Option<&'s Reservation>> {
        let same = |it: &&Reservation| reservation_id.is(&cluster.id, it);
        Ok(self.reservations(cluster)?.iter().find(same).filter(|it| it.nodes.contains(self.node)))
    }

    /// Home keeps a parked record, and a trigger that ends with the loan. A borrower's firewall may
    /// hide the home cluster, so nothing here is waited for.
    pub(super) fn look_after_home(&self, stay: &Stay) -> Flow<'c> {
        let Some(loan) = &stay.loan else { return Ok(()) };
        let (home, place) = (self.place(&stay.home)?.cluster, self.place(&stay.place)?);
        if home.id != place.cluster.id && catch_wait(self.keep_away(home, place))?.is_ok() {
            best_effort(self.mirror(stay, loan, home))?;
        }
        Ok(())
    }

    /// Gives the trigger at home the loan's end, but only when that has changed. Otherwise this
    /// would undo `flurm-reserve extend`, which moves the trigger at home first.
    fn mirror(&self, stay: &Stay, loan: &LoanTerms, home: &'c Cluster) -> Flow<'c> {
        let Some(home_trigger) =
            loan.home_trigger.as_ref().filter(|_| loan.home_trigger_end != Some(loan.until))
        else {
            return Ok(());
        };
        if self.find(home, home_trigger)?.is_some_and(|it| it.end != Some(loan.until))
            && loan.until > self.now
        {
            let change = Change::SetReservationEnd(home_trigger.name.clone(), loan.until);
            // A clash with the next booking is final. The journal has it.
            if let Err(error @ (PortError::Unreachable(_) | PortError::MaybeApplied(_))) =
                self.attempt(AgentStep::Slurm(home.id.clone(), change))?
            {
                return self.wait(Reason::Port(error.clone()));
            }
        }
        let loan = Some(LoanTerms { home_trigger_end: Some(loan.until), ..loan.clone() });
        self.save(|state| state.phase = NodePhase::Resting(Stay { loan, ..stay.clone() }))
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
        let journey = Journey::home_from(stay, self.now);
        let record = ready.and_then(|()| self.record(home.cluster))?;
        let port = self.port(&journey.to, record, record)?;
        self.set_out(journey, true, |state| {
            state.remember_port(&home.cluster.id, port);
            state.owe_cleanup(from);
        })
    }
}
