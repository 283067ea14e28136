//! Tells a diskless node, after each boot, where it belongs.
//!
//! A live record says where the node was. If all are parked, the latest says where it was going.
//! Its home is always that of its image.

use super::rest::needs_arrival;
use super::{Flow, Next, SLOW_RETRY, Situation, catch_wait};
use crate::agent::journey::{Journey, LoanTerms, MoveKind, ReservationId, Stay};
use crate::agent::phase::{Arrival, Departure, Failure, NodePhase, SlurmObject, UnsavedParking};
use crate::agent::step::AgentStep;
use crate::agent::wait::Wait;
use crate::agent::{Reason, State};
use crate::config::{Cluster, Place};
use crate::notes::NodeNotes;
use crate::ports::Slurmd;
use crate::slurm::{Closure, Memo, NodeRecord, Notice, Purpose};
use crate::trigger::{self, Trigger};
use crate::{Feature, Timestamp};

/// What one cluster has of the node.
struct Sighting<'c, 's> {
    place: Place<'c>,
    record: &'s NodeRecord,
    notes: NodeNotes,
}

impl Sighting<'_, '_> {
    fn is_in(&self, cluster: &Cluster) -> bool {
        self.place.cluster.id == cluster.id
    }

    fn is_live(&self) -> bool {
        !self.record.is_away()
    }

    /// Its latest return trigger, and when that loan began.
    fn way_home(&self) -> Option<(Timestamp, &Trigger)> {
        let stamped = self.notes.returns().filter_map(|it| Some((trigger::return_stamp(it)?, it)));
        stamped.max_by_key(|(since, _)| *since)
    }

    fn id_of(&self, trigger: &Trigger) -> ReservationId {
        ReservationId::of(&self.place.cluster.id, trigger)
    }
}

/// What all clusters have of the node.
struct Survey<'c, 's> {
    home: Place<'c>,
    sightings: Vec<Sighting<'c, 's>>,
    /// The clusters that did not answer.
    silent: Vec<(&'c Cluster, Wait)>,
}

impl<'c, 's> Survey<'c, 's> {
    fn sighting_in(&self, cluster: &Cluster) -> Option<&Sighting<'c, 's>> {
        self.sightings.iter().find(|it| it.is_in(cluster))
    }

    /// A borrower is believed before home: from there the node leaves in good order.
    fn live(&self) -> impl Iterator<Item = &Sighting<'c, 's>> {
        let mut live: Vec<_> = self.sightings.iter().filter(|it| it.is_live()).collect();
        live.sort_by_key(|it| (!it.is_in(self.home.cluster), it.way_home().map(|way| way.0)));
        live.into_iter().rev()
    }

    /// A record that is not drained yet has only just been parked.
    fn last_parked(&self, except: Option<&Cluster>) -> Option<&Sighting<'c, 's>> {
        let others = self.sightings.iter().filter(|it| except.is_none_or(|not| !it.is_in(not)));
        others.filter(|it| !it.is_live()).max_by_key(|it| {
            (!it.record.is_drained(), it.record.reason_time, !it.is_in(self.home.cluster))
        })
    }
}

/// The answer: the node is to be at `to`, and has come `from` there, if it is on its way.
struct Course<'a, 'c, 's> {
    to: Place<'c>,
    from: Option<&'a Sighting<'c, 's>>,
}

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
        let is_plain_boot = journey.kind == MoveKind::Restart && journey.from == journey.to;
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

    fn survey(&self, image_home: Place<'c>) -> Flow<'c, Survey<'c, 's>> {
        let mut survey = Survey { home: image_home, sightings: Vec::new(), silent: Vec::new() };
        for cluster in self.config.clusters() {
            match catch_wait(self.sighting(cluster, image_home))? {
                Ok(sighting) => survey.sightings.extend(sighting),
                Err(down) => survey.silent.push((cluster, down)),
            }
        }
        // Static nodes of several features may share an image.
        let listed = survey.sighting_in(image_home.cluster).filter(|it| !it.record.is_dynamic());
        survey.home = listed.map_or(image_home, |it| it.place);
        Ok(survey)
    }

    fn sighting(
        &self,
        cluster: &'c Cluster,
        home: Place<'c>,
    ) -> Flow<'c, Option<Sighting<'c, 's>>> {
        let Some(record) = self.outline(cluster)? else { return Ok(None) };
        let fallback = Some(home).filter(|home| home.cluster.id == cluster.id);
        let place = self.config.place_of(&cluster.id, record).or(fallback);
        let notes = self.notes(cluster)?;
        Ok(place.map(|place| Sighting { place, record, notes }))
    }

    fn course<'a>(&self, survey: &'a Survey<'c, 's>) -> Flow<'c, Course<'a, 'c, 's>> {
        let home = survey.home;
        let at_home = survey.sighting_in(home.cluster);
        let homeward = || {
            let from = survey.live().next().or(survey.last_parked(Some(home.cluster)));
            Ok(Course { to: home, from: from.or(at_home) })
        };
        if at_home.is_some_and(|it| !it.is_live() && it.notes.closure == Some(Closure::Arriving)) {
            return homeward();
        }
        if let Some(here) = survey.live().next() {
            let came_from = || {
                survey.last_parked(None).or(Some(here)).filter(|_| self.is_arriving(survey, here))
            };
            return Ok(Course { to: here.place, from: survey.live().nth(1).or_else(came_from) });
        }
        self.must_answer(survey, home.cluster)?;
        let Some(last) = survey.last_parked(None) else {
            return Ok(Course { to: home, from: None });
        };
        let due = || {
            let due = last.notes.triggers.iter().filter(|it| it.is_due(self.now));
            due.filter(|it| it.to != *last.place.feature).min_by_key(|it| it.to == *home.feature)
        };
        let to = match &last.notes.closure {
            Some(Closure::Moved(to, _)) => self.place(to)?,
            Some(Closure::Arriving) => last.place,
            _ => due().map_or(Ok(home), |it| self.place(&it.to))?,
        };
        if self.machine.host.forced {
            return homeward();
        }
        // The site's drain has the place of the words that would say where the node went.
        let names_no_place = last.notes.closure.is_none();
        let suspects =
            self.config.clusters().iter().filter(|it| names_no_place || it.id == to.cluster.id);
        suspects.clone().try_for_each(|cluster| self.must_answer(survey, cluster))?;
        let is_wanted = to.feature == home.feature
            || self.asking(last, to).is_some()
            || survey.sighting_in(to.cluster).is_some_and(|it| it.way_home().is_some());
        // A record in no partition has not been seen so far, and must be parked before the node goes.
        if is_wanted || self.record(to.cluster)?.is_some_and(|record| !record.is_away()) {
            return Ok(Course { to, from: Some(last) });
        }
        homeward()
    }

    fn must_answer(&self, survey: &Survey<'c, 's>, cluster: &Cluster) -> Flow<'c> {
        let Some((_, down)) = survey.silent.iter().find(|(it, _)| it.id == cluster.id) else {
            return Ok(());
        };
        let wait = Wait { reason: Some(Reason::Unlocated(down.cause())), ..down.clone() };
        Err(Next::Wait(wait.postponed(self.now, SLOW_RETRY)))
    }

    /// Whether the node has registered `here`, and has not been opened yet.
    fn is_arriving(&self, survey: &Survey<'c, 's>, here: &Sighting<'c, 's>) -> bool {
        match here.place.feature == survey.home.feature {
            true => needs_arrival(here.record),
            false => here.record.is_closed() && here.way_home().is_none(),
        }
    }

    /// The trigger in the cluster of `sighting` that lends the node to `to` now.
    fn asking<'a>(&self, sighting: &'a Sighting<'c, 's>, to: Place<'_>) -> Option<&'a Trigger> {
        let asks = |it: &&Trigger| it.to == *to.feature && it.end.is_some() && it.is_due(self.now);
        sighting.notes.triggers.iter().rfind(asks)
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
        let asked = survey.sightings.iter().find_map(|it| self.asking(it, place)?.end);
        let (since, until) = match way_home {
            Some((since, back)) => (since, back.start),
            None => (self.now, asked.unwrap_or(self.now)),
        };
        let at_home = survey.sighting_in(home.cluster).filter(|it| !it.is_in(place.cluster));
        let home_trigger = at_home.and_then(|it| {
            let is_its = |it: &&Trigger| it.end.is_some() && it.start <= since && it.start < until;
            it.notes.triggers.iter().rfind(is_its).map(|trigger| it.id_of(trigger))
        });
        let loan = Some(LoanTerms::new(since, until, home_trigger));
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
        for cluster in others.filter(|it| !kept.contains(&it.id)) {
            state.leave_over(SlurmObject::Record(cluster.id.clone()));
        }
        if is_on_its_way && here.features.len() > 1 && self.may_have_placeholder(survey, here) {
            state.leave_over(SlurmObject::Placeholder(here.id.clone()));
        }
        if self.machine.host.forced && journey.to.loan.is_none() {
            let last = survey.last_parked(None).and_then(|it| it.notes.destination());
            last.and_then(|it| self.config.place(it.as_str()))
                .into_iter()
                .for_each(|it| state.owe_cleanup(it));
        }
        Ok(())
    }

    fn may_have_placeholder(&self, survey: &Survey<'c, 's>, cluster: &Cluster) -> bool {
        self.placeholder().is_ok() && survey.sighting_in(cluster).is_some_and(Sighting::is_live)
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
        if (is_inside && from.is_live()) || state.ports_differ(from.place, course.to) {
            return Ok(None);
        }
        if !(from.record.is_parked() && from.record.is_drained()) {
            return Ok(Some(UnsavedParking { since: None }));
        }
        self.await_saved_parking(source, from.record).map(|()| None)
    }
}
