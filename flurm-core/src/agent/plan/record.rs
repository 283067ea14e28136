//! Rules for a node's record that hold in every phase.

use super::{Flow, Planner};
use crate::agent::Reason;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, Closure, DISKLESS_FEATURE, ENROLLED_FEATURE, Memo, NodeRecord};

/// What a drain is given whose reason Slurm has dropped, so that it is never taken for Flurm's.
const NO_REASON: &str = "drained, with no reason given";

/// NHC resumes a node that it has drained as soon as the node passes.
fn lifts_itself(reason: &str) -> bool {
    reason.starts_with("NHC:")
}

impl<'c> Planner<'c, '_> {
    /// The site's drain is saved before anything that makes Slurm forget it.
    pub(super) fn remember_drain(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c> {
        let remembered = self.state.site_drains.get(&cluster.id).map(String::as_str);
        // These reasons are Slurm's: a reboot drains the node only until it is over, and a refused
        // registration replaces the reason that the site gave.
        let is_slurms =
            record.is_rebooting() || (record.has_state("INVALID_REG") && remembered.is_some());
        let is_kept = || self.state.stay().clusters(self.config).contains(&cluster.id);
        match (record.site_drain(), remembered) {
            (Some(reason), _) if remembered != Some(reason) && !is_slurms => {
                self.drop_memo(cluster, |memo| {
                    remembered.is_some() && matches!(memo, Memo::Drained(_))
                })?;
                self.save(|state| drop(state.site_drains.insert(cluster.id.clone(), reason.into())))
            }
            (None, Some(_)) if !record.is_away() && !record.is_closed() => {
                self.drop_memo(cluster, |memo| matches!(memo, Memo::Drained(_)))?;
                self.save(|state| drop(state.site_drains.remove(&cluster.id)))
            }
            (_, Some(reason)) if self.is_diskless() && is_kept() => {
                self.keep_memo(cluster, Memo::Drained(reason.into()))
            }
            _ => Ok(()),
        }
    }

    /// A drain that Flurm cannot have set is the site's, even if it has no reason.
    pub(super) fn disown_unexplained_drain(
        &self,
        cluster: &'c Cluster,
        record: &NodeRecord,
    ) -> Flow<'c> {
        let may_be_ours =
            record.is_away() || (self.state.opening_is_unsaved && record.is_enrolled());
        if may_be_ours || !record.has_unexplained_drain() {
            return Ok(());
        }
        // On 22.05 any record that Flurm's slurmd makes anew is drained with no reason.
        if record.is_dynamic()
            && record.is_enrolled()
            && !self.settings(cluster)?.is_at_least(23, 2)
        {
            return Ok(());
        }
        self.drain(cluster, record, NO_REASON.into())
    }

    /// The record takes no new jobs. A reason of the site's stays, unless it would lift itself.
    pub(super) fn keep_closed(
        &self,
        cluster: &'c Cluster,
        record: &NodeRecord,
        closure: &Closure,
    ) -> Flow<'c> {
        self.remember_drain(cluster, record)?;
        if record.is_drained() && !record.site_drain().is_some_and(lifts_itself) {
            return Ok(());
        }
        let sites = self.state.site_drains.get(&cluster.id).filter(|it| !lifts_itself(it));
        self.drain(cluster, record, sites.cloned().unwrap_or_else(|| closure.to_string()))
    }

    /// Every drain goes through here, since Slurm ends the jobs of a node that it is booting.
    pub(super) fn drain<T>(
        &self,
        cluster: &Cluster,
        record: &NodeRecord,
        reason: String,
    ) -> Flow<'c, T> {
        if record.drain_ends_jobs() {
            return self.wait(Reason::SlurmReboots);
        }
        self.change(cluster, Change::Drain(self.node.clone(), reason))
    }

    /// The cluster counts the node as away: it has no record, or a parked one. That is drained
    /// too, so that it takes no job if the controller brings it back.
    pub(super) fn keep_away(&self, cluster: &'c Cluster, away_at: Place<'_>) -> Flow<'c> {
        let Some(record) = self.record(cluster)? else { return Ok(()) };
        self.keep_closed(cluster, record, &Closure::moved_to(away_at))?;
        // Slurm parks no static record that has not been heard of since a reconfigure.
        if record.is_parked() || record.has_state("UNKNOWN") {
            return Ok(());
        }
        self.change(cluster, Change::Park(self.node.clone()))
    }

    /// The record has the feature of `place` and of no other, and says that the node is enrolled.
    pub(super) fn keep_features(&self, place: Place<'_>, record: &NodeRecord) -> Flow<'c> {
        // A static node has its features from slurm.conf, and a reconfigure would bring them back.
        if !record.is_dynamic() {
            return Ok(());
        }
        let mut ours = vec![place.feature.as_str(), ENROLLED_FEATURE];
        ours.extend(self.is_diskless().then_some(DISKLESS_FEATURE));
        let is_the_sites = |it: &str| self.config.place(it).is_none() && it != DISKLESS_FEATURE;
        let mut features = record.features.clone();
        features.retain(|it| ours.contains(&it.as_str()) || is_the_sites(it));
        features.extend(ours.iter().filter(|it| !record.has_feature(it)).map(|it| (*it).into()));
        if features == record.features {
            return Ok(());
        }
        self.change(place.cluster, Change::SetFeatures(self.node.clone(), features))
    }
}
