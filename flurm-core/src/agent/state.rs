//! What a node remembers. This is a stored format: a new field must have a default and be left out
//! while it has that, and any other change needs a new version and a migration.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::journey::{Journey, LoanTerms, MoveKind, ReservationId, Stay};
use super::phase::{Arrival, Departure, Failure, Leftover, NodePhase, SlurmObject, Warning};
use crate::config::{Config, Place};
use crate::ports::Hardware;
use crate::slurm::{Reservation, SlurmdPort};
use crate::trigger::Trigger;
use crate::{ClusterId, Feature, NodeName, Timestamp};

const VERSION: u32 = 1;
const MAX_CONSUMED: usize = 64;

/// Why saved bytes are not a state.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// A later release wrote it.
    #[error(
        "the node's state has format {0}, and this release knows only {VERSION}: upgrade Flurm"
    )]
    Newer(u32),
    /// It is damaged.
    #[error("the node's state is damaged: {0}")]
    Corrupt(String),
}

/// Everything that a node remembers between checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    version: u32,
    pub(super) phase: NodePhase,
    /// The site's drain reasons, which Slurm forgets when it parks or unparks a record.
    pub(super) site_drains: BTreeMap<ClusterId, String>,
    /// The port of slurmd on the node's latest stay in each cluster.
    #[serde(rename = "slurmd_ports")]
    ports: BTreeMap<ClusterId, String>,
    pub(super) consumed: Vec<ReservationId>,
    pub(super) leftovers: Vec<Leftover>,
    /// When the last journey ended.
    pub(super) settled_at: Option<Timestamp>,
    pub(super) failure: Option<Failure>,
    /// Whether the controller may yet lose the opening that ended the last journey. Only then is a
    /// drain with no reason Flurm's own.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) opening_is_unsaved: bool,
    /// The trigger whose destination was found fit while jobs still ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) preflighted: Option<ReservationId>,
    /// The place that the node has left, or is leaving, before its `before_leave` commands passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) owes_cleanup: Option<Feature>,
    /// The clusters in which Flurm has exempted the node from power saving.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) kept_awake: Vec<ClusterId>,
    /// What the site has been told about the next move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<Warning>,
    /// Those of `ports` that slurmd has to be told.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) announced_ports: BTreeMap<ClusterId, u16>,
    /// What a static node had at home when it last left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) hardware: Option<Hardware>,
    /// A job that holds up the move. Asking for one job spares the controller its whole queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) awaited_job: Option<u32>,
}

/// The next move of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingMove {
    /// Where to.
    pub to: Feature,
    /// When it begins, or began.
    pub at: Timestamp,
}

impl State {
    /// The state of a node that is at `place` and rests in `home`. If they differ, it goes home.
    pub fn enrol(home: Feature, place: Feature, now: Timestamp) -> Self {
        let loan = (home != place).then(|| LoanTerms::new(now, now, None));
        // It may stand in for a state that was lost in the middle of an arrival.
        Self { opening_is_unsaved: true, ..Self::resting(Stay { home, place, loan }) }
    }

    pub(super) fn resting(stay: Stay) -> Self {
        Self {
            version: VERSION,
            phase: NodePhase::Resting(stay),
            site_drains: BTreeMap::new(),
            ports: BTreeMap::new(),
            consumed: Vec::new(),
            leftovers: Vec::new(),
            settled_at: None,
            failure: None,
            opening_is_unsaved: false,
            preflighted: None,
            owes_cleanup: None,
            kept_awake: Vec::new(),
            warnings: Vec::new(),
            announced_ports: BTreeMap::new(),
            hardware: None,
            awaited_job: None,
        }
    }

    /// Reads what [`State::encode`] wrote, in this release or an earlier one.
    pub fn decode(bytes: &[u8]) -> Result<Self, StateError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let corrupt = |error: serde_json::Error| StateError::Corrupt(error.to_string());
        match serde_json::from_slice::<Header>(bytes).map_err(corrupt)?.version {
            version if version > VERSION => Err(StateError::Newer(version)),
            _ => serde_json::from_slice(bytes).map_err(corrupt),
        }
    }

    /// The bytes to store.
    pub fn encode(&self) -> Vec<u8> {
        // Writing to memory fails only for map keys that are not text, and there are none.
        let mut bytes = serde_json::to_vec_pretty(self).unwrap_or_default();
        bytes.push(b'\n');
        bytes
    }

    /// Where the node is: at its source until it has switched, then at its destination.
    pub fn stay(&self) -> &Stay {
        match &self.phase {
            NodePhase::Resting(stay) => stay,
            NodePhase::Leaving(departure) => &departure.journey.from,
            NodePhase::Arriving(arrival) => &arrival.journey.to,
        }
    }

    /// The terms on which the node is, or is about to be, at `place`.
    pub fn stay_at(&self, place: &Feature) -> Option<&Stay> {
        let destination = self.journey().map(|journey| &journey.to);
        destination.into_iter().chain([self.stay()]).find(|stay| stay.place == *place)
    }

    /// `resting`, `leaving` or `arriving`.
    pub fn phase_name(&self) -> &'static str {
        match self.phase {
            NodePhase::Resting(_) => "resting",
            NodePhase::Leaving(_) => "leaving",
            NodePhase::Arriving(_) => "arriving",
        }
    }

    /// Whether the node is at home, with no move under way.
    pub fn is_at_home(&self) -> bool {
        self.stay().loan.is_none() && self.journey().is_none_or(|it| it.kind == MoveKind::Restart)
    }

    /// The place that the node has to hear from before it leaves it, or opens at home after it.
    pub fn borrower(&self) -> Option<&Feature> {
        match &self.phase {
            NodePhase::Arriving(Arrival { journey, parking: Some(_), .. })
                if journey.to.loan.is_none() =>
            {
                Some(&journey.from.place)
            }
            _ => self.stay().loan.as_ref().map(|_| &self.stay().place),
        }
    }

    /// The place whose target the node has to boot into.
    pub fn boot_place(&self) -> &Feature {
        match &self.phase {
            NodePhase::Leaving(Departure { journey, committed_in: Some(_), .. }) => {
                &journey.to.place
            }
            _ => &self.stay().place,
        }
    }

    /// Why the last move failed, until the next one begins.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.text.as_str())
    }

    /// The node's next move, given the reservations of the cluster that it is in.
    pub fn pending_move(
        &self,
        config: &Config,
        node: &NodeName,
        reservations: &[Reservation],
        now: Timestamp,
    ) -> Option<PendingMove> {
        if let NodePhase::Leaving(Departure { journey, .. }) = &self.phase {
            return Some(PendingMove { to: journey.to.place.clone(), at: journey.due_at() });
        }
        let stay = self.stay();
        let cluster = &config.place(stay.place.as_str())?.cluster.id;
        let mut triggers = self.triggers(config, cluster, node, reservations, now);
        triggers.retain(|trigger| trigger.to != stay.place);
        let booked = stay.choose(&triggers, now).or(triggers.first());
        let booked = booked.map(|it| PendingMove { to: it.to.clone(), at: it.start });
        booked.or_else(|| Some(PendingMove { to: stay.home.clone(), at: stay.until()? }))
    }

    pub(super) fn journey(&self) -> Option<&Journey> {
        match &self.phase {
            NodePhase::Resting(_) => None,
            NodePhase::Leaving(Departure { journey, .. })
            | NodePhase::Arriving(Arrival { journey, .. }) => Some(journey),
        }
    }

    /// The node's triggers that can still fire, soonest first.
    pub(super) fn triggers(
        &self,
        config: &Config,
        cluster: &ClusterId,
        node: &NodeName,
        reservations: &[Reservation],
        now: Timestamp,
    ) -> Vec<Trigger> {
        let in_use = self.journey().into_iter().flat_map(Journey::consumed);
        let used: Vec<_> = self.consumed.iter().chain(in_use).collect();
        let mut triggers: Vec<_> = reservations
            .iter()
            .filter(|reservation| reservation.nodes.contains(node) && !reservation.is_over(now))
            .filter(|reservation| {
                !used.iter().any(|reservation_id| reservation_id.is(cluster, reservation))
            })
            .filter_map(|reservation| Trigger::read(reservation, config))
            .collect();
        triggers.sort_by(|a, b| (a.start, &a.name).cmp(&(b.start, &b.name)));
        triggers
    }

    /// Ends a journey: its triggers never fire again, and what it left in Slurm is to be deleted.
    pub(super) fn settle(&mut self, config: &Config, journey: &Journey, now: Timestamp) {
        for reservation_id in journey.consumed() {
            if !self.consumed.contains(reservation_id) {
                self.consumed.push(reservation_id.clone());
            }
            if journey.to.home_trigger() != Some(reservation_id) {
                self.leave_over(SlurmObject::Reservation(reservation_id.clone()));
            }
        }
        self.consumed.drain(..self.consumed.len().saturating_sub(MAX_CONSUMED));

        let kept = journey.to.clusters(config);
        for cluster in journey.from.clusters(config) {
            self.leave_over(SlurmObject::Record(cluster));
        }
        self.leftovers.retain(
            |it| !matches!(&it.object, SlurmObject::Record(cluster) if kept.contains(cluster)),
        );
        let here = config.place(journey.to.place.as_str()).map(|place| &place.cluster.id);
        self.site_drains.retain(|cluster, _| kept.contains(cluster) && Some(cluster) != here);
        (self.phase, self.settled_at) = (NodePhase::Resting(journey.to.clone()), Some(now));
        (self.opening_is_unsaved, self.preflighted, self.awaited_job) = (true, None, None);
    }

    /// The node leaves `place`, and may open nowhere until its `before_leave` commands have passed.
    pub(super) fn owe_cleanup(&mut self, place: Place<'_>) {
        if !place.profile.before_leave.is_empty() {
            self.owes_cleanup = Some(place.feature.clone());
        }
    }

    /// Takes a person's word that the work of the `before_leave` commands that the node went
    /// without has been done. Gives their feature, if there were any.
    pub fn forget_cleanup(&mut self) -> Option<Feature> {
        self.owes_cleanup.take()
    }

    pub(super) fn leave_over(&mut self, object: SlurmObject) {
        self.leftovers.retain(|leftover| leftover.object != object);
        self.leftovers.push(Leftover { object, gone_since: None });
    }

    pub(super) fn remember_port(&mut self, cluster: &ClusterId, port: SlurmdPort) {
        self.ports.remove(cluster);
        self.announced_ports.remove(cluster);
        let Some(number) = port.number else { return };
        self.ports.insert(cluster.clone(), number.to_string());
        self.announced_ports.extend(port.is_announced.then(|| (cluster.clone(), number)));
    }

    pub(super) fn port_in(&self, cluster: &ClusterId) -> Option<u16> {
        self.ports.get(cluster)?.parse().ok()
    }

    /// Whether neither cluster's controller can reach the slurmd of the other.
    pub(super) fn ports_differ(&self, one: Place<'_>, other: Place<'_>) -> bool {
        let port = |place: Place<'_>| self.port_in(&place.cluster.id);
        port(one).zip(port(other)).is_some_and(|(one, other)| one != other)
    }
}

impl Stay {
    /// The trigger to follow now. A due onward trigger beats the return.
    pub(super) fn choose<'a>(
        &self,
        triggers: &'a [Trigger],
        now: Timestamp,
    ) -> Option<&'a Trigger> {
        let due = triggers.iter().filter(|trigger| trigger.is_due(now));
        due.min_by_key(|trigger| trigger.to == self.home)
    }
}
