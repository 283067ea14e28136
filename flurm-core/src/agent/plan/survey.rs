//! Finds out where a diskless node belongs, from what each cluster has of it.
//!
//! A live record says where the node was. If all are parked, the latest says where it was going.
//! Its home is always that of its image. Every cluster that could know better has to answer.

use super::rest::needs_arrival;
use super::{Flow, Next, SLOW_RETRY, Situation, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::ReservationId;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::notes::NodeNotes;
use crate::slurm::{Closure, NodeRecord, Note};
use crate::trigger::{self, Trigger};
use crate::{Feature, Timestamp};

/// What one cluster has of the node.
pub(super) struct Sighting<'c, 's> {
    pub(super) place: Place<'c>,
    pub(super) record: &'s NodeRecord,
    pub(super) notes: NodeNotes,
}

impl Sighting<'_, '_> {
    pub(super) fn is_in(&self, cluster: &Cluster) -> bool {
        self.place.cluster.id == cluster.id
    }

    pub(super) fn is_live(&self) -> bool {
        !self.record.is_away()
    }

    /// Its latest return trigger, and when that loan began.
    pub(super) fn way_home(&self) -> Option<(Timestamp, &Trigger)> {
        let stamped = self.notes.returns().filter_map(|it| Some((trigger::return_stamp(it)?, it)));
        stamped.max_by_key(|(since, _)| *since)
    }

    pub(super) fn id_of(&self, trigger: &Trigger) -> ReservationId {
        ReservationId::of(&self.place.cluster.id, trigger)
    }
}

/// What all clusters have of the node.
pub(super) struct Survey<'c, 's> {
    pub(super) home: Place<'c>,
    pub(super) sightings: Vec<Sighting<'c, 's>>,
    /// The clusters that did not answer.
    pub(super) silent: Vec<(&'c Cluster, Wait)>,
}

impl<'c, 's> Survey<'c, 's> {
    pub(super) fn sighting_in(&self, cluster: &Cluster) -> Option<&Sighting<'c, 's>> {
        self.sightings.iter().find(|it| it.is_in(cluster))
    }

    /// A borrower is believed before home: from there the node leaves in good order.
    pub(super) fn live(&self) -> impl Iterator<Item = &Sighting<'c, 's>> {
        let mut live: Vec<_> = self.sightings.iter().filter(|it| it.is_live()).collect();
        live.sort_by_key(|it| (!it.is_in(self.home.cluster), it.way_home().map(|way| way.0)));
        live.into_iter().rev()
    }

    /// A record that is not drained yet has only just been parked.
    pub(super) fn last_parked(&self, except: Option<&Cluster>) -> Option<&Sighting<'c, 's>> {
        let others = self.sightings.iter().filter(|it| except.is_none_or(|not| !it.is_in(not)));
        others.filter(|it| !it.is_live()).max_by_key(|it| {
            (!it.record.is_drained(), it.record.reason_time, !it.is_in(self.home.cluster))
        })
    }

    pub(super) fn last_sent_to(&self) -> Option<&Feature> {
        self.last_parked(None)?.notes.destination()
    }
}

/// The answer: the node is to be at `to`, and has come `from` there, if it is on its way.
pub(super) struct Course<'a, 'c, 's> {
    pub(super) to: Place<'c>,
    pub(super) from: Option<&'a Sighting<'c, 's>>,
}

impl<'c, 's> Situation<'c, 's> {
    pub(super) fn survey(&self, image_home: Place<'c>) -> Flow<'c, Survey<'c, 's>> {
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

    pub(super) fn course<'a>(&self, survey: &'a Survey<'c, 's>) -> Flow<'c, Course<'a, 'c, 's>> {
        let home = survey.home;
        let at_home = survey.sighting_in(home.cluster);
        let homeward = || {
            let from = survey.live().next().or(survey.last_parked(Some(home.cluster)));
            Ok(Course { to: home, from: from.or(at_home) })
        };
        if at_home.is_some_and(|it| !it.is_live() && it.notes.closure == Some(Closure::Arriving)) {
            return homeward();
        }
        if survey.live().all(|it| it.is_in(home.cluster)) && !self.machine.host.forced {
            let mut borrowers = self.borrowers_despite_home(survey);
            borrowers.try_for_each(|place| self.must_answer(survey, place.cluster))?;
        }
        if let Some(here) = survey.live().next() {
            self.hear_of_loan(survey, here)?;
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
        { suspects }.try_for_each(|cluster| self.must_answer(survey, cluster))?;
        let is_wanted = to.feature == home.feature
            || self.asking(last, to).is_some()
            || survey.sighting_in(to.cluster).is_some_and(|it| it.way_home().is_some());
        let must_call = |record: Option<&NodeRecord>| match record {
            // One in no partition has not been seen so far, and must be parked before the node goes.
            Some(record) => !record.is_away(),
            // A borrower that has crashed may have forgotten the node, and a job that it ran there.
            None => !to.profile.before_leave.is_empty(),
        };
        if is_wanted || must_call(self.record(to.cluster)?) {
            return Ok(Course { to, from: Some(last) });
        }
        homeward()
    }

    /// Until the node has made its return trigger, only the cluster that sent it knows for how long.
    fn hear_of_loan(&self, survey: &Survey<'c, 's>, here: &Sighting<'c, 's>) -> Flow<'c> {
        let is_known = here.place.feature == survey.home.feature
            || survey.last_sent_to() == Some(here.place.feature)
            || here.way_home().is_some()
            || survey.sightings.iter().any(|it| self.asking(it, here.place).is_some());
        if is_known || self.machine.host.forced || !self.is_arriving(survey, here) {
            return Ok(());
        }
        survey.silent.iter().try_for_each(|(cluster, _)| self.must_answer(survey, cluster))
    }

    /// Where the node may be lent, although home has no parked record to say so. Somebody may have
    /// resumed or deleted that, and a reconfigure brings back a static one.
    pub(super) fn borrowers_despite_home(
        &self,
        survey: &Survey<'c, 's>,
    ) -> impl Iterator<Item = Place<'c>> {
        let at_home = survey.sighting_in(survey.home.cluster);
        let is_named = move |at_home: &Sighting<'_, '_>, place: &Place<'_>| {
            let reason = at_home.record.reason.as_deref().and_then(Note::parse);
            reason == Some(Note::Closure(Closure::moved_to(*place)))
                || self.asking(at_home, *place).is_some()
        };
        let places = self.config.places();
        places.filter(move |place| at_home.is_none_or(|it| it.is_live() && is_named(it, place)))
    }

    pub(super) fn must_answer(&self, survey: &Survey<'c, 's>, cluster: &Cluster) -> Flow<'c> {
        let Some((_, down)) = survey.silent.iter().find(|(it, _)| it.id == cluster.id) else {
            return Ok(());
        };
        let wait = Wait { reason: Some(Reason::Unlocated(down.cause())), ..down.clone() };
        Err(Next::Wait(wait.postponed(self.now, SLOW_RETRY)))
    }

    /// Whether the node has registered `here`, and has not been opened yet.
    pub(super) fn is_arriving(&self, survey: &Survey<'c, 's>, here: &Sighting<'c, 's>) -> bool {
        match here.place.feature == survey.home.feature {
            true => needs_arrival(here.record),
            false => here.record.is_closed() && here.way_home().is_none(),
        }
    }

    /// The trigger in the cluster of `sighting` that lends the node to `to` now.
    pub(super) fn asking<'a>(
        &self,
        sighting: &'a Sighting<'c, 's>,
        to: Place<'_>,
    ) -> Option<&'a Trigger> {
        let asks = |it: &&Trigger| it.to == *to.feature && it.end.is_some() && it.is_due(self.now);
        sighting.notes.triggers.iter().rfind(asks)
    }
}
