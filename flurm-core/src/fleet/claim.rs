//! The site's own reservations, where they meet a loan.

use std::fmt;

use super::setup::partition_name;
use super::{Fleet, Node, Window};
use crate::slurm::{Reservation, Schedule};
use crate::{ClusterId, Feature, Zone, printable};

/// One turn of a reservation of the site's that holds a node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim<'a> {
    cluster: &'a ClusterId,
    reservation: &'a Reservation,
    turn: Window,
    zone: &'a Zone,
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, cluster) = (printable(&self.reservation.name), self.cluster);
        match self.reservation.schedule {
            Schedule::Floating => {
                write!(formatter, "the floating reservation '{name}' of {cluster}")
            }
            _ => write!(
                formatter,
                "the reservation '{name}' of {cluster} {}",
                self.turn.show(self.zone)
            ),
        }
    }
}

impl Fleet<'_> {
    /// The reservation that keeps `node` from serving `to` in `window`, in any cluster.
    pub(crate) fn claim(&self, node: &Node, to: &Feature, window: Window) -> Option<Claim<'_>> {
        let borrower = node.away().filter(|loan| loan.window().contains(window.start));
        let givers = node.home.iter().chain(borrower.map(|loan| &loan.to));
        let mut taken = givers.filter(|it| *it != to).flat_map(|it| self.claims(node, it, window));
        taken.next().or_else(|| self.claim_at_destination(node, to, window))
    }

    /// The reservation that keeps jobs off `node` while it is at `to`.
    pub(super) fn claim_at_destination(
        &self,
        node: &Node,
        to: &Feature,
        window: Window,
    ) -> Option<Claim<'_>> {
        let partitions = self.partitions_at(node, to);
        let is_how_it_is_used = |it: &Reservation| {
            let has_it_now = node.place.as_ref() == Some(to) && it.start <= self.now;
            it.is_for_jobs && (has_it_now || it.takes_all_of(&partitions))
        };
        self.claims(node, to, window).into_iter().find(|it| !is_how_it_is_used(it.reservation))
    }

    /// The reservations that hold `node` in `window`, if it is at `place` then.
    pub(crate) fn claims(&self, node: &Node, place: &Feature, window: Window) -> Vec<Claim<'_>> {
        let view = self.cluster_of(place).and_then(|cluster| self.view(&cluster.id).ok());
        let Some(view) = view.filter(|view| view.has_site_reservations()) else {
            return Vec::new();
        };
        let partitions = self.partitions_at(node, place);
        let claims = view.site_reservations_of(&node.name, &partitions).filter_map(|reservation| {
            let (start, end) = reservation.turn_during(window.start, window.end, &self.zone)?;
            let (cluster, turn) = (&view.cluster.id, Window { start, end });
            Some(Claim { cluster, reservation, turn, zone: &self.zone })
        });
        claims.collect()
    }

    fn partitions_at(&self, node: &Node, feature: &Feature) -> Vec<String> {
        let Some(place) = self.config.place(feature.as_str()) else { return Vec::new() };
        let record = self.view(&place.cluster.id).ok().and_then(|it| it.record_of(&node.name));
        let known = record.filter(|record| record.has_feature(feature.as_str()));
        let others = known.into_iter().flat_map(|record| record.partitions.iter().cloned());
        others.chain([partition_name(place).to_owned()]).collect()
    }
}
