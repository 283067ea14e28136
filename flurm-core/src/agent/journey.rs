//! Where a node stays, and what a trigger makes of that.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::slurm::Reservation;
use crate::trigger::{self, Label, Trigger};
use crate::{ClusterId, Feature, Timestamp};

/// Where a node is, and on what terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stay {
    pub(super) home: Feature,
    pub(super) place: Feature,
    pub(super) loan: Option<LoanTerms>,
}

impl Stay {
    pub(super) fn at_home(home: Feature) -> Self {
        Self { place: home.clone(), home, loan: None }
    }

    /// The feature that the node rests in.
    pub fn home(&self) -> &Feature {
        &self.home
    }

    /// The feature that it serves.
    pub fn place(&self) -> &Feature {
        &self.place
    }

    /// When its loan ends, if it is lent.
    pub fn until(&self) -> Option<Timestamp> {
        self.loan.as_ref().map(|loan| loan.until)
    }

    pub(super) fn home_trigger(&self) -> Option<&ReservationId> {
        self.loan.as_ref()?.home_trigger.as_ref()
    }

    /// The clusters that must have a record of the node.
    pub(super) fn clusters(&self, config: &Config) -> Vec<ClusterId> {
        [&self.place, &self.home].into_iter().filter_map(|at| cluster_of(config, at)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LoanTerms {
    /// When the terms were set. It names the return trigger.
    pub(super) since: Timestamp,
    pub(super) until: Timestamp,
    /// The trigger that the home cluster keeps for as long as the loan lasts.
    #[serde(rename = "note")]
    pub(super) home_trigger: Option<ReservationId>,
    /// The end that this trigger was last given.
    #[serde(rename = "noted_until")]
    pub(super) home_trigger_end: Option<Timestamp>,
    /// For the return trigger, if the booking has a name, or no trigger at home will tell of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) label: Option<Label>,
}

impl LoanTerms {
    pub(super) fn new(
        since: Timestamp,
        until: Timestamp,
        home_trigger: Option<ReservationId>,
    ) -> Self {
        Self { since, until, home_trigger, home_trigger_end: None, label: None }
    }
}

/// Names one reservation. The start is part of that, because a site may use a name again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ReservationId {
    pub(super) cluster: ClusterId,
    pub(super) name: String,
    pub(super) start: Timestamp,
    /// A return trigger's name is never used again, and its start moves with the loan's end.
    #[serde(default)]
    is_return: bool,
}

impl ReservationId {
    pub(super) fn of(cluster: &ClusterId, trigger: &Trigger) -> Self {
        let (name, is_return) = (trigger.name.clone(), trigger::is_return(trigger));
        Self { cluster: cluster.clone(), name, start: trigger.start, is_return }
    }

    pub(super) fn of_slot(cluster: &ClusterId, slot: &Reservation) -> Self {
        let name = slot.name.clone();
        Self { cluster: cluster.clone(), name, start: slot.start, is_return: false }
    }

    pub(super) fn is(&self, cluster: &ClusterId, reservation: &Reservation) -> bool {
        self.cluster == *cluster
            && self.name == reservation.name
            && (self.is_return || self.start == reservation.start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MoveKind {
    Loan,
    Permanent,
    Return,
    /// Back to where a failed move began.
    Retreat,
    /// No move at all: the node proves itself again where it is.
    Restart,
}

impl fmt::Display for MoveKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loan => "loan",
            Self::Permanent => "permanent",
            Self::Return => "return",
            Self::Retreat => "retreat",
            Self::Restart => "restart",
        })
    }
}

/// One move, from its departure to its arrival.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Journey {
    pub(super) kind: MoveKind,
    pub(super) began: Timestamp,
    pub(super) from: Stay,
    pub(super) to: Stay,
    /// The trigger that asked for it.
    pub(super) trigger: Option<ReservationId>,
    /// The trigger's comment, which names who asked.
    pub(super) requester: Option<String>,
    /// Reservations that have served their purpose once the node has arrived.
    pub(super) spent: Vec<ReservationId>,
}

impl Journey {
    pub(super) fn unasked(kind: MoveKind, from: &Stay, to: Stay, now: Timestamp) -> Self {
        let from = from.clone();
        Self { kind, began: now, from, to, trigger: None, requester: None, spent: Vec::new() }
    }

    pub(super) fn home_from(stay: &Stay, now: Timestamp) -> Self {
        Self::unasked(MoveKind::Return, stay, Stay::at_home(stay.home.clone()), now)
    }

    /// What `trigger`, a reservation in the cluster `source`, asks of a node that has `stay`.
    pub(super) fn asked(
        config: &Config,
        stay: &Stay,
        source: &ClusterId,
        trigger: &Trigger,
        now: Timestamp,
    ) -> Self {
        let reservation_id = ReservationId::of(source, trigger);
        let journey = match trigger.end {
            _ if trigger.to == stay.home => Self::home_from(stay, now),
            None => {
                Self::unasked(MoveKind::Permanent, stay, Stay::at_home(trigger.to.clone()), now)
            }
            Some(until) => {
                let home_cluster = cluster_of(config, &stay.home);
                // A trigger in the cluster that the node works in would keep all jobs off it.
                let home_trigger = if home_cluster == cluster_of(config, &trigger.to) {
                    None
                } else if home_cluster.as_ref() == Some(source) {
                    Some(reservation_id.clone())
                } else {
                    stay.home_trigger().cloned()
                };
                let label = match home_trigger.as_ref() == Some(&reservation_id) {
                    true => Label::of_tagged(trigger),
                    false => Some(Label::of(trigger)),
                };
                let loan = Some(LoanTerms { label, ..LoanTerms::new(now, until, home_trigger) });
                let to = Stay { home: stay.home.clone(), place: trigger.to.clone(), loan };
                Self::unasked(MoveKind::Loan, stay, to, now)
            }
        };
        Self { trigger: Some(reservation_id), requester: trigger.comment.clone(), ..journey }
    }

    /// When it was meant to begin.
    pub(super) fn due_at(&self) -> Timestamp {
        self.trigger.as_ref().map_or(self.began, |trigger| trigger.start)
    }

    /// Only the first failure goes back, so there is never a reboot loop.
    pub(super) fn retreat(&self, now: Timestamp) -> Option<Self> {
        matches!(self.kind, MoveKind::Loan | MoveKind::Permanent).then(|| Self {
            trigger: self.trigger.clone(),
            requester: self.requester.clone(),
            ..Self::unasked(MoveKind::Retreat, &self.to, self.from.clone(), now)
        })
    }

    /// The reservations that must never move the node again.
    pub(super) fn consumed(&self) -> impl Iterator<Item = &ReservationId> {
        self.trigger.iter().chain(&self.spent).chain(self.from.home_trigger())
    }

    /// What the site's commands are told about the move.
    pub(super) fn variables(&self, config: &Config) -> Vec<(&'static str, String)> {
        let cluster = |stay: &Stay| cluster_of(config, &stay.place).map(|id| id.to_string());
        [
            ("FLURM_MOVE", Some(self.kind.to_string())),
            ("FLURM_FROM_CLUSTER", cluster(&self.from)),
            ("FLURM_FROM_FEATURE", Some(self.from.place.to_string())),
            ("FLURM_TO_CLUSTER", cluster(&self.to)),
            ("FLURM_TO_FEATURE", Some(self.to.place.to_string())),
            ("FLURM_HOME", Some(self.to.home.to_string())),
            ("FLURM_UNTIL", self.to.until().map(|until| until.to_string())),
            ("FLURM_TRIGGER", self.trigger.as_ref().map(|trigger| trigger.name.clone())),
            ("FLURM_REQUESTER", self.requester.clone()),
        ]
        .into_iter()
        .map(|(name, value)| (name, value.unwrap_or_default()))
        .collect()
    }
}

impl fmt::Display for Journey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {} to {}", self.kind, self.from.place, self.to.place)?;
        if let Some(until) = self.to.until() {
            write!(f, " until {until}")?;
        }
        if let Some(trigger) = &self.trigger {
            write!(f, ", asked by {}", crate::printable(&trigger.name))?;
        }
        self.requester.iter().try_for_each(|who| write!(f, " ({})", crate::printable(who)))
    }
}

fn cluster_of(config: &Config, feature: &Feature) -> Option<ClusterId> {
    config.place(feature.as_str()).map(|place| place.cluster.id.clone())
}
