//! Rebuilds the state of a diskless node after each boot, from what a [`Survey`] has found.

use super::survey::{Course, Sighting, Survey};
use super::{Flow, Situation};
use crate::Feature;
use crate::agent::State;
use crate::agent::journey::{Journey, LoanTerms, MoveKind, ReservationId, Stay};
use crate::agent::phase::{Arrival, Departure, Failure, NodePhase, SlurmObject, UnsavedParking};
use crate::agent::step::AgentStep;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::ports::Slurmd;
use crate::slurm::{Closure, Memo, Notice, Purpose};
use crate::trigger::{Label, Trigger};

impl<'c, 's> Situation<'c, 's> {
    pub(super) fn locate(&self, image_home: &Feature) -> Flow<'c, Wait> {
        let survey = self.survey(self.place(image_home)?)?;
        let course = self.course(&survey)?;
        self.must_answer(&survey, course.to.cluster)?;
        let here = survey.sighting_in(course.to.cluster);
        let notice = here.and_then(|it| it.notes.notice.as_ref());
        if notice == Some(&Notice::Paused) && !self.machine.host.paused {
            return self.must(AgentStep::Pause);
        }
        // The node may be turning back to a record that it parked only a moment ago.
        let left = survey.last_parked(None).filter(|it| it.is_in(course.to.cluster));
        if let Some(left) = left.filter(|it| it.notes.closure != Some(Closure::Arriving)) {
            self.await_saved_parking(course.to.cluster, left.record)?;
        }

        let journey = self.journey_of(&survey, &course);
        let mut state = State::resting(journey.to.clone());
        self.recall(&mut state, &survey, &journey)?;
        let parking = self.recall_ports(&mut state, &survey, &course, &journey)?;
        if let Some(Notice::Failed(text)) = notice {
            let journey = Journey { kind: MoveKind::Retreat, ..journey.clone() };
            state.failure =
                Some(Failure { journey, text: text.clone(), notified: true, shown: true });
        }
        let news = format!("Slurm has this node at {}", journey.to.place);
        // Only an arrival hands a remembered drain back to Slurm, and forgets it.
        let is_plain_boot = journey.kind == MoveKind::Restart
            && journey.from == journey.to
            && !state.site_drains.contains_key(&course.to.cluster.id);
        if self.machine.host.entered.as_ref().is_some_and(|it| it != course.to.feature) {
            // The state was lost between two steps of a departure.
            let joined = self.machine.slurmd != Slurmd::Barred || parking.is_some();
            state.phase = NodePhase::Leaving(Departure::new(journey, joined));
        } else if !is_plain_boot {
            let joined = here.is_some_and(Sighting::is_live);
            state.phase =
                NodePhase::Arriving(Arrival { joined, parking, ..self.arrival(journey)? });
        }
        self.must(AgentStep::Save(Box::new(state), Some(news)))
    }

    fn journey_of(&self, survey: &Survey<'c, 's>, course: &Course<'_, 'c, 's>) -> Journey {
        let (to, here) = (self.stay_at(survey, course.to), survey.sighting_in(course.to.cluster));
        let Some(from) = course.from else {
            return Journey::unasked(MoveKind::Restart, &to, to.clone(), self.now);
        };
        // Inside one cluster, the record may have its new feature already.
        let source = if from.place.feature == course.to.feature { survey.home } else { from.place };
        let source = self.stay_at(survey, source);
        let returns =
            |it: &Sighting<'_, '_>| Vec::from_iter(it.notes.returns().map(|back| it.id_of(back)));
        let has_failed = here.is_some_and(|it| matches!(it.notes.notice, Some(Notice::Failed(_))));
        let is_settled = here.is_some_and(|it| it.is_live() && !self.is_arriving(survey, it));
        let mut journey = match self.asking(from, course.to) {
            _ if is_settled => return Journey::unasked(MoveKind::Restart, &source, to, self.now),
            Some(asking) => {
                let asked =
                    Journey::asked(self.config, &source, &from.place.cluster.id, asking, self.now);
                // What an earlier visit has left there would send the node home at once.
                Journey { spent: here.map(returns).unwrap_or_default(), ..asked }
            }
            None if has_failed && from.way_home().is_none() => {
                Journey::unasked(MoveKind::Retreat, &source, to, self.now)
            }
            None if to.loan.is_none() => Journey::unasked(MoveKind::Return, &source, to, self.now),
            None => Journey::unasked(MoveKind::Retreat, &source, to, self.now),
        };
        // The trigger at home was deleted before the node left, or else it has ended by itself.
        journey.from.loan.iter_mut().for_each(|loan| loan.home_trigger = None);
        if journey.kind == MoveKind::Return {
            journey.spent.extend(returns(from));
        }
        journey
    }

    /// The terms on which the node is at `place`. A loan that nothing tells of is over.
    fn stay_at(&self, survey: &Survey<'c, 's>, place: Place<'c>) -> Stay {
        let home = survey.home;
        if place.feature == home.feature {
            return Stay::at_home(home.feature.clone());
        }
        let way_home = survey.sighting_in(place.cluster).and_then(Sighting::way_home);
        let asking = survey.sightings.iter().find_map(|it| self.asking(it, place));
        let (since, until) = match way_home {
            Some((since, back)) => (since, back.start),
            None => (self.now, asking.and_then(|it| it.end).unwrap_or(self.now)),
        };
        let at_home = survey.sighting_in(home.cluster).filter(|it| !it.is_in(place.cluster));
        let home_trigger = at_home.and_then(|it| {
            let is_its = |it: &&Trigger| it.end.is_some() && it.start <= since && it.start < until;
            it.notes.triggers.iter().rfind(is_its).map(|trigger| it.id_of(trigger))
        });
        let label = way_home.map(|(_, back)| back).or(asking).and_then(Label::of_tagged);
        let loan = Some(LoanTerms { label, ..LoanTerms::new(since, until, home_trigger) });
        Stay { home: home.feature.clone(), place: place.feature.clone(), loan }
    }

    /// Takes up what earlier boots have left in Slurm: memos, and things to delete.
    fn recall(&self, state: &mut State, survey: &Survey<'c, 's>, journey: &Journey) -> Flow<'c> {
        let (kept, here) =
            (journey.to.clusters(self.config), self.place(&journey.to.place)?.cluster);
        let is_on_its_way = journey.kind != MoveKind::Restart;
        (state.opening_is_unsaved, state.settled_at) = (true, Some(self.now));
        for Sighting { place: Place { cluster, .. }, record, .. } in &survey.sightings {
            let id = &cluster.id;
            let own = self.reservations(cluster)?.iter().filter(|it| it.nodes.contains(self.node));
            for (reservation, purpose) in own.filter_map(|it| Some((it, Purpose::of(it)?))) {
                match purpose {
                    Purpose::Memo(Memo::Drained(reason)) => {
                        state.site_drains.insert(id.clone(), reason);
                    }
                    Purpose::Memo(Memo::Awake) => state.kept_awake.push(id.clone()),
                    Purpose::Memo(Memo::Unclean(place)) => state.owes_cleanup = Some(place),
                    Purpose::Slot(_) if *id != here.id => {
                        let slot = ReservationId::of_slot(id, reservation);
                        state.leave_over(SlurmObject::Reservation(slot));
                    }
                    _ => {}
                }
            }
            if let Some(reason) = record.site_drain().filter(|_| record.is_parked()) {
                state.site_drains.insert(id.clone(), reason.to_owned());
            }
        }
        let seen = survey.sightings.iter().map(|it| it.place.cluster);
        let others = seen.chain(survey.silent.iter().map(|(cluster, _)| *cluster));
        // The survey misses a record that is in no partition.
        let last = survey.last_sent_to().and_then(|it| self.config.place(it.as_str()));
        for cluster in others.chain(last.map(|it| it.cluster)).filter(|it| !kept.contains(&it.id)) {
            state.leave_over(SlurmObject::Record(cluster.id.clone()));
        }
        // The site's drain hides that an arrival was cut short.
        let is_closed = survey.sighting_in(here).is_some_and(|it| it.record.is_closed());
        if (is_on_its_way || is_closed) && self.may_have_placeholder(survey, here) {
            state.leave_over(SlurmObject::Placeholder(here.id.clone()));
        }
        if self.machine.host.forced && journey.to.loan.is_none() {
            let is_silent = |it: &Place<'_>| self.must_answer(survey, it.cluster).is_err();
            if let Some(borrower) = last.or(self.borrowers_despite_home(survey).find(is_silent)) {
                state.owe_cleanup(borrower);
            }
        }
        Ok(())
    }

    fn may_have_placeholder(&self, survey: &Survey<'c, 's>, cluster: &Cluster) -> bool {
        cluster.features.len() > 1
            && self.placeholder().is_ok()
            && survey.sighting_in(cluster).is_some_and(Sighting::is_live)
    }

    /// Notes slurmd's ports. Gives the parking that the source has yet to confirm, if any.
    fn recall_ports(
        &self,
        state: &mut State,
        survey: &Survey<'c, 's>,
        course: &Course<'_, 'c, 's>,
        journey: &Journey,
    ) -> Flow<'c, Option<UnsavedParking>> {
        let here = survey.sighting_in(course.to.cluster);
        if course.from.is_none() && journey.to.loan.is_none() {
            return Ok(None);
        }
        let (record, last) = (here.map(|it| it.record), course.from.or(here).map(|it| it.record));
        state.remember_port(&course.to.cluster.id, self.port(&journey.to, record, last)?);
        let Some(from) = course.from else { return Ok(None) };
        let (source, is_inside) = (from.place.cluster, from.is_in(course.to.cluster));
        if !is_inside {
            state.remember_port(&source.id, self.port(&journey.from, Some(from.record), last)?);
        }
        // That record alone tells a later boot that the borrower's jobs may have left data here.
        if journey.to.loan.is_some() && !course.to.profile.before_leave.is_empty() {
            self.await_saved_parking(source, from.record)?;
        }
        if (is_inside && from.is_live()) || state.ports_differ(from.place, course.to) {
            return Ok(None);
        }
        if !from.record.is_fully_parked() {
            return Ok(Some(UnsavedParking { since: None }));
        }
        self.await_saved_parking(source, from.record).map(|()| None)
    }
}
