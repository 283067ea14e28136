//! Who may borrow, how many, and for how long.

use std::collections::BTreeSet;

use super::error::{BookingResult, refuse};
use super::obstacle::Denial;
use super::peak::{Absence, peak};
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use crate::config::Cluster;
use crate::fleet::{Loan, Window};
use crate::{Feature, NodeName, Timestamp};

impl BookingPlanner<'_> {
    fn is_administrator(&self) -> bool {
        self.requester.is_administrator(self.fleet.config)
    }

    fn user(&self) -> String {
        self.requester.name.clone()
    }

    /// The requester may borrow for `feature`, and change its loans.
    pub(super) fn check_access(&self, feature: &Feature) -> Result<(), Denial> {
        let config = self.fleet.config;
        let groups_of = |feature: &Feature| config.policy(feature.as_str()).groups.as_deref();
        match groups_of(feature) {
            _ if self.is_administrator() => Ok(()),
            Some(groups) if self.requester.is_in(groups) => Ok(()),
            Some(groups) if !groups.is_empty() => Err(Denial::NotInGroup {
                user: self.user(),
                feature: feature.clone(),
                groups: groups.to_vec(),
            }),
            // A user without sudo is an operator, or Slurm will refuse the write. Operators may
            // book anything until the site names groups for some feature.
            None if !self.requester.uses_sudo
                && config.places().all(|place| groups_of(place.feature).is_none()) =>
            {
                Ok(())
            }
            _ => {
                Err(Denial::OnlyAdministratorsBook { user: self.user(), feature: feature.clone() })
            }
        }
    }

    pub(super) fn check_may_keep(&self, feature: &Feature) -> Result<(), Denial> {
        let policy = self.fleet.config.policy(feature.as_str());
        let is_limited =
            policy.groups.is_some() || policy.max_nodes.is_some() || policy.max_duration.is_some();
        if is_limited && !self.is_administrator() {
            return Err(Denial::OnlyAdministratorsKeep {
                user: self.user(),
                feature: feature.clone(),
            });
        }
        Ok(())
    }

    fn limits_apply(&self) -> Result<bool, Denial> {
        if self.requester.ignores_limits && !self.is_administrator() {
            return Err(Denial::OnlyAdministratorsIgnoreLimits { user: self.user() });
        }
        Ok(!self.requester.ignores_limits)
    }

    /// A loan's length is the time from the start of its move to its end, however it was asked for.
    pub(super) fn check_length(&self, to: &Feature, window: Window) -> BookingResult<()> {
        let most = self.fleet.config.policy(to.as_str()).max_duration;
        match most.zip(window.end) {
            Some((most, end)) if self.limits_apply()? && end > window.start + most => {
                refuse(Refusal::OverMaxDuration {
                    feature: to.clone(),
                    most,
                    length: end - window.start,
                    latest_end: self.local(window.start + most),
                })
            }
            _ => Ok(()),
        }
    }

    /// `max_nodes` and `min_nodes` hold for as long as the `added` loans last.
    pub(super) fn check_numbers(&self, added: &[&Loan]) -> BookingResult<()> {
        if !self.limits_apply()? {
            return Ok(());
        }
        for place in self.fleet.config.places() {
            self.check_quota(place.feature, added)?;
        }
        self.fleet.views.iter().try_for_each(|view| self.check_floor(view.cluster, added))
    }

    fn check_quota(&self, feature: &Feature, added: &[&Loan]) -> BookingResult<()> {
        let Some(most) = self.fleet.config.policy(feature.as_str()).max_nodes else {
            return Ok(());
        };
        match self.peak_of(added, |loan| loan.to == *feature && loan.end.is_some()) {
            Some((count, time)) if count > most as usize => {
                let (feature, at) = (feature.clone(), self.local(time));
                refuse(Refusal::OverMaxNodes { feature, most, count, at })
            }
            _ => Ok(()),
        }
    }

    fn check_floor(&self, cluster: &Cluster, added: &[&Loan]) -> BookingResult<()> {
        let fleet = self.fleet;
        let Some(least) = fleet.config.policy(cluster.id.as_str()).min_nodes else { return Ok(()) };
        let records = fleet.view(&cluster.id)?.records.iter();
        let own = records.filter(|record| {
            let works = !record.is_away() && !record.is_closed();
            fleet.node(&record.name).map_or(works, |node| {
                node.home.as_ref().is_some_and(|home| cluster.features.contains(home))
                    && (works || node.heading.is_some() || node.away().is_some())
            })
        });
        let own: BTreeSet<&NodeName> = own.map(|record| &record.name).collect();
        let leaves = |loan: &Loan| own.contains(&loan.node) && !cluster.features.contains(&loan.to);
        match self.peak_of(added, leaves) {
            Some((gone, time)) if own.len() - gone < least as usize => {
                let (cluster, at) = (cluster.id.clone(), self.local(time));
                refuse(Refusal::UnderMinNodes { cluster, least, count: own.len() - gone, at })
            }
            _ => Ok(()),
        }
    }

    /// The [`peak`] among the loans for which `counts` holds.
    fn peak_of(
        &self,
        added: &[&Loan],
        counts: impl Fn(&Loan) -> bool,
    ) -> Option<(usize, Timestamp)> {
        let added: Vec<_> = added.iter().copied().filter(|it| counts(it)).map(absence).collect();
        peak(self.fleet.loans().filter(|it| counts(it)).map(absence), &added)
    }
}

fn absence(loan: &Loan) -> Absence<'_> {
    (&loan.node, loan.window())
}
