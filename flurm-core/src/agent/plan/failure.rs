//! An arrival that misses its deadline: go back once, and let people know.

use super::{Flow, Planner, SLOW_RETRY, best_effort, catch_wait};
use crate::agent::journey::{Journey, ReservationId, Stay};
use crate::agent::phase::{Arrival, Failure, SlurmObject};
use crate::agent::wait::Wait;
use crate::config::Cluster;

impl<'c> Planner<'c, '_> {
    pub(super) fn give_up(&self, arrival: &Arrival, obstacle: Wait) -> Flow<'c, Wait> {
        let journey = &arrival.journey;
        if self.state.failure.as_ref().is_none_or(|failure| failure.journey != *journey) {
            let text = format!("could not open in {}: {}", journey.to.place, obstacle.cause());
            return self.announce(format!("failed: {text}"), |state| {
                let journey = journey.clone();
                state.failure = Some(Failure { journey, text, notified: false, shown: false });
            });
        }
        let (stay, here) = (&journey.to, self.place(&journey.to.place)?);
        let cluster = here.cluster;
        let triggers = catch_wait(self.triggers(cluster))?;
        let returns =
            triggers.iter().flatten().filter(|it| stay.loan.is_some() && it.to == stay.home);
        let spent: Vec<_> =
            returns.map(|trigger| ReservationId::of(&cluster.id, trigger)).collect();

        if let Some(retreat) = journey.retreat(self.now) {
            // The return trigger of the loan that the node goes back to stays in force.
            let slots = journey
                .spent
                .iter()
                .filter(|it| crate::trigger::destination(&it.name, self.config).is_none());
            let slots: Vec<_> = slots.cloned().collect();
            return self.set_out(Journey { spent, ..retreat }, arrival.joined, |state| {
                slots.into_iter().for_each(|slot| state.leave_over(SlurmObject::Reservation(slot)));
                // After after_arrive, the node may have been open long enough to run a job.
                if arrival.ran_after_arrive {
                    state.owe_cleanup(here);
                }
            });
        }

        // The node stays closed and keeps trying. A loan still ends.
        let until = spent.first().map(|back| back.start).or(stay.until());
        if self.is_over(until) && catch_wait(self.could_boot(self.place(&stay.home)?))?.is_ok() {
            let home = Journey { spent, ..Journey::home_from(stay, self.now) };
            return self.set_out(home, true, |state| {
                state.settle(self.config, journey, self.now);
                state.owe_cleanup(here);
            });
        }
        if let Ok(Some(record)) = catch_wait(self.record(cluster))? {
            best_effort(self.show_standing(cluster, record))?;
        }
        Ok(obstacle.postponed(self.now, SLOW_RETRY))
    }

    /// A node that is diskless without saying so forgets that it left, and would leave again for ever.
    ///
    /// Slurm remembers: the record was parked for a trigger that the node has not heard of.
    pub(super) fn notice_forgotten_move(&self, stay: &Stay, cluster: &'c Cluster) -> Flow<'c> {
        let Ok(Some(record)) = catch_wait(self.outline(cluster))? else { return Ok(()) };
        let Some(parked_at) = record.reason_time.filter(|_| record.is_away()) else {
            return Ok(());
        };
        let triggers = catch_wait(self.triggers(cluster))?.unwrap_or_default();
        let obeyed = triggers.iter().find(|it| it.start <= parked_at && it.to != stay.place);
        let asked = obeyed.map(|it| Journey::asked(self.config, stay, &cluster.id, it, self.now));
        let Some(journey) = asked.and_then(|asked| asked.retreat(self.now)) else { return Ok(()) };
        let text = format!(
            "left for {} and booted without its state: keep /etc/systemd/system and /var/lib/flurm \
             over a reboot, or make its image with flurm-agent install --diskless",
            journey.from.place
        );
        self.announce(format!("failed: {text}"), |state| {
            state.settle(self.config, &journey, self.now);
            state.failure = Some(Failure { journey, text, notified: false, shown: false });
        })
    }
}
