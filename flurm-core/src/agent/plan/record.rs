//! Rules for a node's record that hold in every phase.

use super::{Flow, Planner};
use crate::config::{Cluster, Place};
use crate::slurm::{Change, ENROLLED_FEATURE, LEAVING_FOR, MOVED_TO, NodeRecord, OUR_PREFIX};

pub(super) fn leaving_for(place: Place<'_>) -> String {
    format!("{LEAVING_FOR} {} in {}", place.feature, place.cluster.id)
}

pub(super) fn away_at(place: Place<'_>) -> String {
    format!("{MOVED_TO} {} in {}", place.feature, place.cluster.id)
}

impl<'c> Planner<'c, '_> {
    /// The site's drain is saved before anything that makes Slurm forget it.
    pub(super) fn remember_drain(&self, cluster: &Cluster, record: &NodeRecord) -> Flow<'c> {
        let remembered = self.state.site_drains.get(&cluster.id).map(String::as_str);
        match record.site_drain() {
            Some(reason) if remembered != Some(reason) => self.save(|state| {
                state.site_drains.insert(cluster.id.clone(), reason.to_owned());
            }),
            None if remembered.is_some() && !record.is_parked() && !record.is_closed() => {
                self.save(|state| drop(state.site_drains.remove(&cluster.id)))
            }
            _ => Ok(()),
        }
    }

    /// The record takes no new jobs. A reason of the site's is never overwritten.
    pub(super) fn keep_closed(
        &self,
        cluster: &Cluster,
        record: &NodeRecord,
        reason: &str,
    ) -> Flow<'c> {
        self.remember_drain(cluster, record)?;
        if record.is_drained() {
            return Ok(());
        }
        let reason = self.state.site_drains.get(&cluster.id).map_or(reason, String::as_str);
        self.change(cluster, Change::Drain(self.node.clone(), reason.to_owned()))
    }

    /// The cluster has no record, or one that it leaves alone and that would come back closed.
    pub(super) fn keep_parked(&self, cluster: &'c Cluster, reason: &str) -> Flow<'c> {
        let Some(record) = self.record(cluster)? else { return Ok(()) };
        self.keep_closed(cluster, record, reason)?;
        if record.is_parked() {
            return Ok(());
        }
        self.change(cluster, Change::Park(self.node.clone()))
    }

    /// The record has the feature of `place` and of no other, and says that the node is enrolled.
    pub(super) fn keep_features(&self, place: Place<'_>, record: &NodeRecord) -> Flow<'c> {
        let ours = [place.feature.as_str(), ENROLLED_FEATURE];
        let mut features = record.features.clone();
        features.retain(|it| ours.contains(&it.as_str()) || self.config.place(it).is_none());
        features.extend(ours.iter().filter(|it| !record.has_feature(it)).map(|it| (*it).into()));
        if features == record.features {
            return Ok(());
        }
        self.change(place.cluster, Change::SetFeatures(self.node.clone(), features))
    }

    /// Shows a text in the record, or removes ours. It takes only a field that the site leaves empty.
    pub(super) fn show(
        &self,
        cluster: &Cluster,
        record: &NodeRecord,
        text: Option<&str>,
    ) -> Flow<'c> {
        let wanted = text.map(notice);
        let ours =
            |field: &Option<String>| field.as_ref().is_some_and(|it| it.starts_with(OUR_PREFIX));
        let in_extra = ours(&record.extra) || (record.comment.is_some() && !ours(&record.comment));
        let (field, set): (_, fn(_, _) -> _) = if in_extra {
            (&record.extra, Change::SetExtra)
        } else {
            (&record.comment, Change::SetComment)
        };
        if *field == wanted || (field.is_some() && !ours(field)) {
            return Ok(());
        }
        self.change(cluster, set(self.node.clone(), wanted.unwrap_or_default()))
    }
}

/// One line that reads back from `scontrol` as it was written.
fn notice(text: &str) -> String {
    const MAX_CHARS: usize = 400;
    let plain: String = crate::printable(text).replace('=', " ").replace('"', "'");
    let words: Vec<_> = plain.split_whitespace().collect();
    let line: String = words.join(" ").chars().take(MAX_CHARS).collect();
    format!("{OUR_PREFIX} {}", line.trim_end())
}
