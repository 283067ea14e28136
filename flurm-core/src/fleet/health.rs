//! Finds a node's defect, and judges whether it matters and whether it will last.

use super::misfit::partition_name;
use super::{ClusterView, Defect, Fleet, LoanPhase, Misfit, Node, Window};
use crate::slurm::NodeRecord;
use crate::{Feature, Span};

impl Fleet<'_> {
    pub(super) fn defect(
        &self,
        node: &Node,
        place: &Feature,
        view: &ClusterView<'_>,
    ) -> Option<Defect> {
        let reserved = || {
            let moment = Window { start: self.now, end: Some(self.now + Span::from_secs(1)) };
            let claim = node.away().and_then(|_| self.claim_at_destination(node, place, moment))?;
            Some(Defect::Reserved(claim))
        };
        Defect::of_state(&node.record)
            .or_else(|| self.misfit_in_place(&node.record, place, view).map(Defect::Misfit))
            .or_else(reserved)
    }

    /// The node's defect, if it matters to Flurm's users. A node that only rests at home is the
    /// site's affair, and so is a reboot that takes its usual time.
    pub(super) fn relevant_defect<'n>(&self, node: &'n Node) -> Option<&'n Defect> {
        let has_loans = !node.loans.is_empty();
        node.defect.as_ref().filter(|defect| match defect {
            Defect::Drained(_) | Defect::Invalid(_) | Defect::Down => has_loans,
            Defect::Rebooting => has_loans && !self.may_recover(node),
            // No job would wake it for its loan.
            Defect::Misfit(Misfit::PartitionClosed { .. }) if node.record.is_asleep() => has_loans,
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
        view: &ClusterView<'_>,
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
