//! Why no job can start on a node, in the cluster that has it.

use super::setup::partition_name;
use super::{Fleet, LoanPhase, Misfit, Node, View, Window};
use crate::slurm::NodeRecord;
use crate::{Feature, Span, printable};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Defect {
    #[error("drained: {0}")]
    Drained(String),
    #[error("its registration is invalid: {0}")]
    Invalid(String),
    #[error("it is down")]
    Down,
    /// Slurm also starts no job on a node that it has just opened, until it has answered a ping.
    #[error("it has not answered its controller yet")]
    Silent,
    #[error("Slurm is rebooting it")]
    Rebooting,
    #[error("it is in {0}")]
    Reserved(String),
    #[error("{}", .0.with_fix())]
    Misfit(Misfit),
}

impl Defect {
    pub(super) fn of_state(record: &NodeRecord) -> Option<Self> {
        let has = |word: &str| record.has_state(word);
        let waits_to_reboot =
            has("REBOOT_REQUESTED") && record.is_drained() && record.our_drain().is_none();
        if has("INVALID_REG") {
            Some(Self::Invalid(printable(
                record.reason.as_deref().unwrap_or("see slurmctld's log"),
            )))
        } else if has("REBOOT_ISSUED") || waits_to_reboot {
            Some(Self::Rebooting)
        } else if has("DOWN") && has("NOT_RESPONDING") && !record.is_drained() {
            // Its reason may be that of a drain that was lifted long ago.
            Some(Self::Down)
        } else if let Some(reason) = record.site_drain() {
            Some(Self::Drained(printable(reason)))
        } else if has("DOWN") || has("FAIL") {
            Some(Self::Down)
        } else {
            // Slurm expects no answer of a node that it has switched off, or is starting.
            (has("NOT_RESPONDING") && !record.awaits_boot()).then_some(Self::Silent)
        }
    }

    /// Whether it is the node's own, and so would go with the node to another cluster.
    pub(crate) fn is_the_nodes(&self) -> bool {
        !matches!(self, Self::Reserved(_) | Self::Misfit(_))
    }
}

impl Fleet<'_> {
    pub(super) fn defect(&self, node: &Node, place: &Feature, view: &View<'_>) -> Option<Defect> {
        let reserved = || {
            let moment = Window { start: self.now, end: Some(self.now + Span::from_secs(1)) };
            let claim = node.away().and_then(|_| self.claim_at_destination(node, place, moment))?;
            Some(Defect::Reserved(claim.to_string()))
        };
        Defect::of_state(&node.record)
            .or_else(|| self.misfit_in_place(&node.record, place, view).map(Defect::Misfit))
            .or_else(reserved)
    }

    /// The node's defect, if it matters to Flurm's users. A node that only rests at home is the
    /// site's affair, and so is a reboot that takes its usual time.
    pub(super) fn harm<'n>(&self, node: &'n Node) -> Option<&'n Defect> {
        let has_loans = !node.loans.is_empty();
        node.defect.as_ref().filter(|defect| match defect {
            Defect::Drained(_) | Defect::Invalid(_) | Defect::Down => has_loans,
            Defect::Rebooting => has_loans && !self.may_recover(node),
            Defect::Silent
            | Defect::Reserved(_)
            | Defect::Misfit(Misfit::PartitionClosed { .. }) => node.phase == LoanPhase::Lent,
            Defect::Misfit(_) => true,
        })
    }

    /// Whether the node's defect may yet go away by itself.
    pub(crate) fn may_recover(&self, node: &Node) -> bool {
        let patience = self.config.agent().arrival_timeout;
        let is_recent = node.record.reason_time.is_none_or(|since| self.now <= since + patience);
        match node.defect {
            // Slurm sets a silent node down after SlurmdTimeout.
            None | Some(Defect::Silent) => true,
            Some(Defect::Rebooting) => is_recent || node.record.is_busy(),
            Some(Defect::Down) => is_recent,
            Some(_) => false,
        }
    }

    fn misfit_in_place(
        &self,
        record: &NodeRecord,
        feature: &Feature,
        view: &View<'_>,
    ) -> Option<Misfit> {
        let (setup, place) = (view.setup.as_ref()?, self.config.place(feature.as_str())?);
        let wanted = partition_name(place);
        let own = record.partitions.iter().find(|name| *name == wanted);
        let usable = own.map_or(record.partitions.as_slice(), std::slice::from_ref);
        if usable.is_empty() {
            return Some(Misfit::not_in_partition(place));
        }
        let closed: Option<Vec<_>> =
            usable.iter().map(|it| setup.closed(view.cluster, it)).collect();
        let closed = closed.and_then(|all| all.into_iter().next());
        setup.topology_misfit(view.cluster, &record.name, true).or(closed)
    }
}
