//! Rebuilds a lost state from the default target and from Slurm, where they leave no doubt.

use super::rest::needs_arrival;
use super::{Flow, Situation};
use crate::agent::journey::{Journey, LoanTerms, MoveKind, ReservationId, Stay};
use crate::agent::phase::{Departure, NodePhase, SlurmObject};
use crate::agent::step::AgentStep;
use crate::agent::wait::Wait;
use crate::agent::{Reason, State};
use crate::config::{Cluster, Place};
use crate::notes::NodeNotes;
use crate::ports::Slurmd;
use crate::trigger::Trigger;

/// What another cluster still has of the node.
struct Trace<'c> {
    cluster: &'c Cluster,
    notes: NodeNotes,
    /// Whether it had borrowed the node, and holds the trigger that sends it here.
    sent_back: bool,
}

impl<'c> Situation<'c, '_> {
    pub(super) fn recover(&self) -> Flow<'c, Wait> {
        let Some(place) = self.config.place_of_target(&self.machine.default_target) else {
            return self.doubt("the default target is none of Flurm's");
        };
        let traces = self.traces(place)?;
        let stay = self.stay(place, &traces)?;

        let mut state = State::resting(stay.clone());
        state.opening_is_unsaved = true;
        if let Some(record) = self.record(place.cluster)? {
            // It may have been made with a port that slurmd has to be told.
            state.remember_port(&place.cluster.id, self.port(&stay, Some(record), Some(record))?);
            self.await_saved_parking(place.cluster, record)?;
        }
        let kept = stay.clusters(self.config);
        for trace in &traces {
            let id = &trace.cluster.id;
            state
                .consumed
                .extend(trace.notes.begun(self.now).map(|trigger| ReservationId::of(id, trigger)));
            if !kept.contains(id) {
                state.leave_over(SlurmObject::Record(id.clone()));
            }
        }
        if place.cluster.features.len() > 1 && self.placeholder().is_ok() {
            state.leave_over(SlurmObject::Placeholder(place.cluster.id.clone()));
        }
        if self.is_between_targets(place)? {
            let journey = Journey::unasked(MoveKind::Restart, &stay, stay.clone(), self.now);
            let committed_in = Some(self.boot()?);
            let departure = Departure { committed_in, ..Departure::new(journey, false) };
            state.phase = NodePhase::Leaving(departure);
        } else if self.machine.slurmd == Slurmd::Barred {
            traces.iter().try_for_each(|trace| self.park_anew(&mut state, trace.cluster))?;
        }
        let news =
            format!("rebuilt the lost state: at {}, with its home in {}", stay.place, stay.home);
        self.must(AgentStep::Save(Box::new(state), Some(news)))
    }

    /// Whether the node had emptied itself and changed its default target, but not yet switched.
    fn is_between_targets(&self, place: Place<'_>) -> Flow<'c, bool> {
        Ok(self.machine.slurmd == Slurmd::Barred
            && self.machine.host.entered.as_ref().is_some_and(|entered| entered != place.feature)
            && !self.has_job_processes()?)
    }

    fn traces(&self, place: Place<'c>) -> Flow<'c, Vec<Trace<'c>>> {
        let mut traces = Vec::new();
        for cluster in self.config.clusters().iter().filter(|it| it.id != place.cluster.id) {
            let Some(record) = self.record(cluster)? else { continue };
            let notes = self.notes(cluster)?;
            let sent_back = self.machine.host.entered.as_ref() == Some(place.feature)
                && notes.returns().any(|it| it.to == *place.feature);
            // A node may go home without its borrower's controller.
            if !record.is_away() && !sent_back {
                return self
                    .doubt(&format!("{} has a record of it that is not parked", cluster.id));
            }
            self.await_saved_parking(cluster, record)?;
            traces.push(Trace { cluster, notes, sent_back });
        }
        Ok(traces)
    }

    fn stay(&self, place: Place<'c>, traces: &[Trace<'c>]) -> Flow<'c, Stay> {
        let lent = |home: Place<'_>, until| {
            let at_home = traces.iter().find(|trace| trace.cluster.id == home.cluster.id);
            let home_trigger =
                at_home.and_then(|trace| trace.notes.begun(self.now).rfind(|it| it.end.is_some()));
            let home_trigger =
                home_trigger.map(|home_trigger| ReservationId::of(&home.cluster.id, home_trigger));
            let loan = Some(LoanTerms::new(self.now, until, home_trigger));
            Stay { home: home.feature.clone(), place: place.feature.clone(), loan }
        };
        let here = self.notes(place.cluster)?;
        let asks_for_place = |trigger: &&Trigger| trigger.to == *place.feature;
        if let Some(back) = here.returns().find(|it| !asks_for_place(it)) {
            return Ok(lent(self.place(&back.to)?, back.start));
        }
        match traces {
            [] if self.may_be_lent_inside(place, &here.triggers)? => {
                self.doubt("it may be lent inside its cluster, and has no return trigger yet")
            }
            [] | [Trace { sent_back: true, .. }] => Ok(Stay::at_home(place.feature.clone())),
            [trace] => {
                let origin =
                    trace.notes.place.as_ref().and_then(|it| self.config.place(it.as_str()));
                match (trace.notes.begun(self.now).rfind(asks_for_place).map(|it| it.end), origin) {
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
        let leads_away = |it: &Trigger| it.to != *place.feature && it.is_due(self.now);
        Ok(match due.next_back() {
            Some(asking) => asking.end.is_some(),
            None if place.cluster.features.len() == 1 || triggers.iter().any(leads_away) => false,
            // The site's drain may have the place of the one that would show an arrival.
            None => self.record(place.cluster)?.is_some_and(|it| {
                needs_arrival(it)
                    || it.site_drain().is_some()
                    || !it.has_feature(place.feature.as_str())
            }),
        })
    }

    fn doubt<T>(&self, why: &str) -> Flow<'c, T> {
        self.wait(Reason::NoState(format!(
            "the node's state is lost and cannot be rebuilt, as {why}: say where it belongs with \
             flurm-agent install --home FEATURE, and delete its record in any cluster that it has left \
             for good"
        )))
    }
}
