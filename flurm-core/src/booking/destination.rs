//! What can be known, at booking, of the place that is to get the nodes.

use std::collections::BTreeSet;

use super::{Decision, Plan, Scene, refuse};
use crate::config::Place;
use crate::fleet::{Node, Window, partition_name};
use crate::{Feature, doctor};

impl Scene<'_> {
    /// Some node could run jobs at `place` in `window`.
    pub(super) fn check_destination(&self, place: Place<'_>, window: Window) -> Decision<()> {
        match self.fleet.misfit(place, window) {
            Some(misfit) => refuse(format!("nothing was booked: {}", misfit.with_fix())),
            None => Ok(()),
        }
    }

    /// This node could run jobs at `to`.
    pub(super) fn check_fits(&self, node: &Node, to: &Feature) -> Result<(), String> {
        self.fleet.node_misfit(node, to).map_or(Ok(()), |misfit| Err(misfit.with_fix()))
    }

    /// The cluster has a record to spare for each node that is there in `window`.
    pub(super) fn check_room(&self, place: Place<'_>, plan: &Plan, window: Window) -> Decision<()> {
        let (fleet, cluster) = (self.fleet, place.cluster);
        let view = fleet.view(&cluster.id)?;
        let most = view.setup.as_ref().and_then(|it| it.settings.get("MaxNodeCount")?.parse().ok());
        let Some(most): Option<usize> = most else { return Ok(()) };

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
        refuse(format!(
            "nothing was booked: {} has room for {most} nodes, and would need {needed}: raise its \
             MaxNodeCount, or ask for fewer",
            cluster.id
        ))
    }

    /// What may keep jobs off the nodes at `place`, though the booking can stand.
    pub(super) fn doubts(&self, place: Place<'_>, nodes: &[&Node], window: Window) -> Vec<String> {
        let view = self.fleet.view(&place.cluster.id).ok();
        let Some(setup) = view.and_then(|view| view.setup.as_ref()) else { return Vec::new() };
        let name = partition_name(place);
        let closed = setup.closed(place.cluster, name).map(|misfit| misfit.with_fix());
        let length = window.end.map(|end| end - window.start);
        let too_long = setup.partition(name).zip(length).and_then(|(partition, length)| {
            Some(format!("{}: submit with --time", doctor::too_long(partition, length)?))
        });
        let claims = nodes.iter().flat_map(|node| self.fleet.claims(node, place.feature, window));
        let claims: BTreeSet<_> =
            claims.map(|claim| format!("jobs will have to run in {claim}")).collect();
        closed.into_iter().chain(too_long).chain(claims).collect()
    }
}
