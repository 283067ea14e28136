//! Rebuilds a lost state from the default target and from Slurm, where they leave no doubt.

use super::rest::needs_arrival;
use super::{Flow, Scene};
use crate::agent::journey::{Booking, Journey, Kind, Loan, Stay};
use crate::agent::state::{Departure, Phase, Thing};
use crate::agent::step::Step;
use crate::agent::wait::Wait;
use crate::agent::{Reason, State};
use crate::config::{Cluster, Place};
use crate::ports::Slurmd;
use crate::slurm::NodeRecord;
use crate::trigger::{self, Trigger};

/// What another cluster still has of the node.
struct Trace<'c, 's> {
    cluster: &'c Cluster,
    record: &'s NodeRecord,
    /// Its triggers that have begun, latest last.
    begun: Vec<Trigger>,
    /// Whether it had borrowed the node, and holds the trigger that sends it here.
    sent_back: bool,
}

impl<'c, 's> Scene<'c, 's> {
    pub(super) fn recover(&self) -> Flow<'c, Wait> {
        let Some(place) = self.config.place_of_target(&self.machine.default_target) else {
            return self.doubt("the default target is none of Flurm's");
        };
        let traces = self.traces(place)?;
        let stay = self.stay(place, &traces)?;

        let mut state = State::resting(stay.clone());
        state.opening_is_unsaved = true;
        let kept = stay.clusters(self.config);
        for trace in &traces {
            let id = &trace.cluster.id;
            state.consumed.extend(trace.begun.iter().map(|trigger| Booking::of(id, trigger)));
            if !kept.contains(id) {
                state.leave_over(Thing::Record(id.clone()));
            }
        }
        if place.cluster.features.len() > 1 && self.placeholder().is_ok() {
            state.leave_over(Thing::Placeholder(place.cluster.id.clone()));
        }
        if self.is_between_targets(place)? {
            let journey = Journey::unasked(Kind::Restart, &stay, stay.clone(), self.now);
            let committed_in = Some(self.machine.host.boot_id.clone());
            let departure = Departure { journey, joined: false, parked_at: None, committed_in };
            state.phase = Phase::Leaving(departure);
        }
        let news =
            format!("rebuilt the lost state: at {}, with its home in {}", stay.place, stay.home);
        self.must(Step::Save(Box::new(state), Some(news)))
    }

    /// Whether the node had emptied itself and changed its default target, but not yet switched.
    fn is_between_targets(&self, place: Place<'_>) -> Flow<'c, bool> {
        Ok(self.machine.slurmd == Slurmd::Barred
            && self.machine.host.entered.as_ref().is_some_and(|entered| entered != place.feature)
            && !self.has_job_processes()?)
    }

    fn traces(&self, place: Place<'c>) -> Flow<'c, Vec<Trace<'c, 's>>> {
        let mut traces = Vec::new();
        for cluster in self.config.clusters().iter().filter(|it| it.id != place.cluster.id) {
            let Some(record) = self.record(cluster)? else { continue };
            let mut begun = self.all_triggers(cluster)?;
            let sent_back = self.machine.host.entered.as_ref() == Some(place.feature)
                && begun.iter().any(|it| trigger::is_return(it) && it.to == *place.feature);
            // A node may go home without its borrower's controller.
            if !record.is_parked() && !sent_back {
                return self
                    .doubt(&format!("{} has a record of it that is not parked", cluster.id));
            }
            begun.retain(|trigger| trigger.start <= self.now);
            traces.push(Trace { cluster, record, begun, sent_back });
        }
        Ok(traces)
    }

    fn stay(&self, place: Place<'c>, traces: &[Trace<'c, 's>]) -> Flow<'c, Stay> {
        let lent = |home: Place<'_>, until| {
            let at_home = traces.iter().find(|trace| trace.cluster.id == home.cluster.id);
            let note = at_home.and_then(|trace| trace.begun.iter().rfind(|it| it.end.is_some()));
            let note = note.map(|note| Booking::of(&home.cluster.id, note));
            let loan = Some(Loan::new(self.now, until, note));
            Stay { home: home.feature.clone(), place: place.feature.clone(), loan }
        };
        let here = self.all_triggers(place.cluster)?;
        let asks_for_place = |trigger: &&Trigger| trigger.to == *place.feature;
        if let Some(back) = here.iter().find(|it| trigger::is_return(it) && !asks_for_place(it)) {
            return Ok(lent(self.place(&back.to)?, back.start));
        }
        match traces {
            [] if self.may_be_lent_inside(place, &here)? => {
                self.doubt("it may be lent inside its cluster, and has no return trigger yet")
            }
            [] | [Trace { sent_back: true, .. }] => Ok(Stay::at_home(place.feature.clone())),
            [trace] => {
                let origin = self.config.place_of(&trace.cluster.id, trace.record);
                match (trace.begun.iter().rfind(asks_for_place).map(|it| it.end), origin) {
                    (Some(None), _) => Ok(Stay::at_home(place.feature.clone())),
                    (Some(Some(until)), Some(home)) => Ok(lent(home, until)),
                    _ => self
                        .doubt(&format!("{} has a record of it, and no trigger", trace.cluster.id)),
                }
            }
            _ => self.doubt("several clusters have a record of it"),
        }
    }

    /// A move inside a cluster leaves no sign of where it began, and its trigger may be cancelled.
    fn may_be_lent_inside(&self, place: Place<'c>, triggers: &[Trigger]) -> Flow<'c, bool> {
        let mut due = triggers.iter().filter(|it| it.to == *place.feature && it.is_due(self.now));
        Ok(match due.next_back() {
            Some(asking) => asking.end.is_some(),
            None if place.cluster.features.len() == 1 || !triggers.is_empty() => false,
            None => self.record(place.cluster)?.is_some_and(needs_arrival),
        })
    }

    fn all_triggers(&self, cluster: &'c Cluster) -> Flow<'c, Vec<Trigger>> {
        let triggers =
            self.reservations(cluster)?.iter().filter_map(|it| Trigger::read(it, self.config));
        let mut own: Vec<_> = triggers.filter(|trigger| trigger.node == *self.node).collect();
        own.sort_by_key(|trigger| trigger.start);
        Ok(own)
    }

    fn doubt<T>(&self, why: &str) -> Flow<'c, T> {
        self.wait(Reason::NoState(format!(
            "the node's state is lost and cannot be rebuilt, as {why}: say where it belongs with \
             flurm-agent install --home FEATURE, and delete its record in any cluster that it has left \
             for good"
        )))
    }
}
