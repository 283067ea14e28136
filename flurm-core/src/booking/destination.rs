//! What can be known, at booking, of the place that is to get the nodes.

use std::collections::BTreeSet;

use super::error::{BookingResult, refuse};
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::warning::PlanWarning;
use crate::config::Place;
use crate::fleet::{LongTimeLimit, Node, Window, partition_name};

impl BookingPlanner<'_> {
    /// Some node could run jobs at `place` in `window`.
    pub(super) fn check_destination(&self, place: Place<'_>, window: Window) -> BookingResult<()> {
        match self.fleet.misfit(place, window) {
            Some(misfit) => refuse(Refusal::Destination(misfit)),
            None => Ok(()),
        }
    }

    /// The cluster has a record to spare for each node that is there in `window`.
    pub(super) fn check_room(
        &self,
        place: Place<'_>,
        plan: &Plan,
        window: Window,
    ) -> BookingResult<()> {
        let (fleet, cluster) = (self.fleet, place.cluster);
        let view = fleet.view(&cluster.id)?;
        let most = view.setup.as_ref().and_then(|it| it.settings.max_node_count());
        // Most clusters have room for every node there is.
        let is_tight = |most: &usize| *most <= view.records.len() + fleet.nodes().len();
        let Some(most) = most.filter(is_tight) else { return Ok(()) };

        let is_at_home = |node: &Node| node.home.iter().any(|it| cluster.features.contains(it));
        let is_guest =
            |name| fleet.node(name).is_some_and(|it| !is_at_home(it) && it.away().is_some());
        let own = view.records.iter().map(|it| &it.name).filter(|name| !is_guest(*name));
        let new = || plan.loans.iter().map(|(loan, _)| loan);
        let coming = fleet
            .loans()
            .chain(new())
            .filter(|loan| cluster.features.contains(&loan.to) && loan.window().overlaps(window));
        let records: BTreeSet<_> = own.chain(coming.map(|loan| &loan.node)).collect();
        // A move inside the cluster takes one more record for a moment.
        let is_inside = new().filter_map(|loan| fleet.node(&loan.node)).any(is_at_home);
        let needed = records.len() + usize::from(is_inside);
        if needed <= most {
            return Ok(());
        }
        refuse(Refusal::NoRoom { cluster: cluster.id.clone(), most, needed })
    }

    /// What may keep jobs off the nodes at `place`, though the booking can stand.
    pub(super) fn destination_warnings(
        &self,
        place: Place<'_>,
        nodes: &[&Node],
        window: Window,
    ) -> Vec<PlanWarning> {
        let view = self.fleet.view(&place.cluster.id).ok();
        let Some(setup) = view.and_then(|view| view.setup.as_ref()) else { return Vec::new() };
        let name = partition_name(place);
        let closed = setup.closed(place.cluster, name).map(PlanWarning::PartitionClosed);
        let length = window.end.map(|end| end - window.start);
        let limit = setup.partition(name).zip(length).and_then(|(partition, length)| {
            LongTimeLimit::of(partition, length).map(PlanWarning::LongTimeLimit)
        });
        let claims = |node| self.fleet.claims(node, place.feature, window, |_| true);
        let claims: BTreeSet<_> = nodes.iter().copied().flat_map(claims).collect();
        closed
            .into_iter()
            .chain(limit)
            .chain(claims.into_iter().map(PlanWarning::Reserved))
            .collect()
    }
}
