//! The site's own reservations, where they meet a loan.

use super::misfit::partition_name;
use super::{Claim, Fleet, Node, Window};
use crate::Feature;
use crate::slurm::{Reservation, Schedule};

impl Fleet<'_> {
    /// The reservation that keeps `node` from serving `to` in `window`, in any cluster.
    pub(crate) fn claim(&self, node: &Node, to: &Feature, window: Window) -> Option<Claim> {
        let borrower = node.away().filter(|loan| loan.window().contains(window.start));
        let givers = node.home.iter().chain(borrower.map(|loan| &loan.to));
        let mut givers = givers.filter(|it| *it != to);
        let taken =
            givers.find_map(|it| self.claims(node, it, window, |_| true).into_iter().next());
        taken.or_else(|| self.claim_at_destination(node, to, window))
    }

    /// The reservation that keeps jobs off `node` while it is at `to`.
    pub(super) fn claim_at_destination(
        &self,
        node: &Node,
        to: &Feature,
        window: Window,
    ) -> Option<Claim> {
        // A borrower may want the node in order to run jobs in a reservation of its own.
        let is_meant_for_it = |it: &Reservation| {
            let has_it_now = node.place.as_ref() == Some(to) && it.start <= self.now;
            it.is_for_jobs && (has_it_now || it.takes_all_of(&self.partitions_at(node, to)))
        };
        self.claims(node, to, window, |it| !is_meant_for_it(it)).into_iter().next()
    }

    /// The `wanted` reservations that hold `node` in `window`, if it is at `place` then.
    pub(crate) fn claims(
        &self,
        node: &Node,
        place: &Feature,
        window: Window,
        wanted: impl Fn(&Reservation) -> bool,
    ) -> Vec<Claim> {
        let view = self.cluster_of(place).and_then(|cluster| self.view(&cluster.id).ok());
        let Some(view) = view.filter(|view| view.has_site_reservations()) else {
            return Vec::new();
        };
        let claim = |reservation: &Reservation| {
            let (start, end) = reservation.turn_during(window.start, window.end, &self.zone)?;
            let period = (reservation.schedule != Schedule::Floating)
                .then(|| Box::new(Window { start, end }.in_zone(&self.zone)));
            let (reservation, cluster) = (reservation.name.clone(), view.cluster.id.clone());
            Some(Claim { reservation, cluster, period })
        };
        let partitions = self.partitions_at(node, place);
        let reservations = view.site_reservations_of(&node.name, &partitions);
        reservations.filter(|it| wanted(it)).filter_map(claim).collect()
    }

    pub(super) fn partitions_at(&self, node: &Node, feature: &Feature) -> Vec<String> {
        let Some(place) = self.config.place(feature.as_str()) else { return Vec::new() };
        let record = self.view(&place.cluster.id).ok().and_then(|it| it.record_of(&node.name));
        let known = record.filter(|record| record.has_feature(feature.as_str()));
        let others = known.into_iter().flat_map(|record| record.partitions.iter().cloned());
        others.chain([partition_name(place).to_owned()]).collect()
    }
}
