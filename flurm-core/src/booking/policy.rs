//! Who may borrow, how many, and for how long.

use std::collections::BTreeSet;

use super::{Decision, Scene, refuse};
use crate::config::Cluster;
use crate::fleet::{Loan, Window};
use crate::{Feature, NodeName, Timestamp, printable};

/// The person behind a command: under sudo, whoever ran sudo.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requester {
    /// The user's name.
    pub name: String,
    /// The names of the user's groups.
    pub groups: Vec<String>,
    /// Whether Slurm sees root, and so hides nothing.
    pub runs_as_root: bool,
    /// Whether the user acts with another's rights in Slurm, as through sudo.
    pub uses_sudo: bool,
    /// Whether to pass over the policy's numbers. Only an administrator may.
    pub ignores_limits: bool,
}

impl Requester {
    /// A user whom Slurm sees as such.
    pub fn new(name: String, groups: Vec<String>) -> Self {
        let runs_as_root = name == "root";
        Self { name, groups, runs_as_root, uses_sudo: false, ignores_limits: false }
    }

    fn is_in(&self, groups: &[String]) -> bool {
        groups.iter().any(|group| self.groups.contains(group))
    }
}

impl Scene<'_> {
    fn is_administrator(&self) -> bool {
        self.requester.name == "root" || self.requester.is_in(self.fleet.config.admin_groups())
    }

    fn only_administrators<T>(&self, what: &str) -> Decision<T> {
        refuse(format!(
            "only an administrator may {what}, and {} is in none of the admin_groups of flurm.toml",
            printable(&self.requester.name)
        ))
    }

    /// The requester may borrow for `feature`, and change its loans.
    pub(super) fn check_access(&self, feature: &Feature) -> Decision<()> {
        let config = self.fleet.config;
        let groups_of = |feature: &Feature| config.policy(feature.as_str()).groups.as_deref();
        match groups_of(feature) {
            _ if self.is_administrator() => Ok(()),
            Some(groups) if self.requester.is_in(groups) => Ok(()),
            Some(groups) if !groups.is_empty() => refuse(format!(
                "{} may not book or change loans for {feature}: that takes the group {}",
                printable(&self.requester.name),
                printable(&groups.join(" or "))
            )),
            // Slurm itself judges those who come with their own rights. But a site that names
            // groups anywhere has not meant to leave the rest open to them.
            None if !self.requester.uses_sudo
                && config.places().all(|place| groups_of(place.feature).is_none()) =>
            {
                Ok(())
            }
            _ => refuse(format!(
                "only an administrator may book or change loans for {feature}: in flurm.toml, put a \
                 group of {} in groups under [policy.{feature}], or in admin_groups under [booking]",
                printable(&self.requester.name)
            )),
        }
    }

    pub(super) fn check_may_keep(&self, feature: &Feature) -> Decision<()> {
        let policy = self.fleet.config.policy(feature.as_str());
        let is_limited =
            policy.groups.is_some() || policy.max_nodes.is_some() || policy.max_duration.is_some();
        if is_limited && !self.is_administrator() {
            return self.only_administrators(&format!("move nodes to {feature} for good"));
        }
        Ok(())
    }

    fn limits_apply(&self) -> Decision<bool> {
        if self.requester.ignores_limits && !self.is_administrator() {
            return self.only_administrators("ignore the limits");
        }
        Ok(!self.requester.ignores_limits)
    }

    /// A loan's length is the time from the start of its move to its end, however it was asked for.
    pub(super) fn check_length(&self, to: &Feature, window: Window) -> Decision<()> {
        let most = self.fleet.config.policy(to.as_str()).max_duration;
        match most.zip(window.end) {
            Some((most, end)) if self.limits_apply()? && end > window.start + most => {
                refuse(format!(
                    "a loan to {to} may last {most} (max_duration), and this one would last {} from \
                     the start of its move: end it by {}",
                    end - window.start,
                    self.zone.show(window.start + most)
                ))
            }
            _ => Ok(()),
        }
    }

    /// `max_nodes` and `min_nodes` hold for as long as the `added` loans last.
    pub(super) fn check_numbers(&self, added: &[Loan]) -> Decision<()> {
        if !self.limits_apply()? {
            return Ok(());
        }
        for place in self.fleet.config.places() {
            self.check_quota(place.feature, added)?;
        }
        self.fleet.views.iter().try_for_each(|view| self.check_floor(view.cluster, added))
    }

    fn check_quota(&self, feature: &Feature, added: &[Loan]) -> Decision<()> {
        let Some(most) = self.fleet.config.policy(feature.as_str()).max_nodes else {
            return Ok(());
        };
        match self.peak(added, |loan| loan.to == *feature && loan.end.is_some()) {
            Some((count, time)) if count > most as usize => refuse(format!(
                "{feature} may borrow {most} nodes at a time (max_nodes), and would have {count} \
                 on {}: ask for fewer, or return some",
                self.zone.show(time)
            )),
            _ => Ok(()),
        }
    }

    fn check_floor(&self, cluster: &Cluster, added: &[Loan]) -> Decision<()> {
        let fleet = self.fleet;
        let Some(least) = fleet.config.policy(cluster.id.as_str()).min_nodes else { return Ok(()) };
        let records = fleet.view(&cluster.id)?.records.iter();
        let own = records.filter(|record| {
            let works = !record.is_parked() && !record.is_closed();
            fleet.node(&record.name).map_or(works, |node| {
                node.home.as_ref().is_some_and(|home| cluster.features.contains(home))
                    && (works || node.heading.is_some() || node.away().is_some())
            })
        });
        let own: BTreeSet<&NodeName> = own.map(|record| &record.name).collect();
        let leaves = |loan: &Loan| own.contains(&loan.node) && !cluster.features.contains(&loan.to);
        match self.peak(added, leaves) {
            Some((gone, time)) if own.len() - gone < least as usize => refuse(format!(
                "{} must keep {least} working nodes (min_nodes), and would have {} on {}: \
                 ask for fewer, or for another time",
                cluster.id,
                own.len() - gone,
                self.zone.show(time)
            )),
            _ => Ok(()),
        }
    }

    /// The most nodes on loans that count at one time during the `added` ones, and when that is.
    fn peak(&self, added: &[Loan], counts: impl Fn(&Loan) -> bool) -> Option<(usize, Timestamp)> {
        let added: Vec<_> = added.iter().filter(|loan| counts(loan)).collect();
        let existing = self.fleet.loans().filter(|loan| counts(loan));
        let all: Vec<_> = existing.chain(added.iter().copied()).collect();
        let starts: BTreeSet<_> = all.iter().map(|loan| loan.start).collect();
        let during = |time: &Timestamp| added.iter().any(|loan| loan.window().contains(*time));
        let count_at = |time| {
            let out = all.iter().filter(|loan| loan.window().contains(time));
            (out.map(|loan| &loan.node).collect::<BTreeSet<_>>().len(), time)
        };
        starts.into_iter().rev().filter(during).map(count_at).max_by_key(|(count, _)| *count)
    }
}
