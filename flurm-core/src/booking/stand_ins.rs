//! Keeps a [`StandIn`] for each node that a feature will get, so that its jobs can queue today.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Draft;
use super::peak::peak;
use super::plan::{Plan, PlannedWrite};
use super::planner::BookingPlanner;
use super::warning::PlanWarning;
use crate::NodeName;
use crate::config::Place;
use crate::fleet::{ClusterView, Loan, LoanPhase, Node};
use crate::slurm::{Change, ENROLLED_FEATURE, Scope, StandIn};

impl Draft<'_> {
    /// Adds the writes after which each cluster has the stand-ins that it needs, and no others.
    pub(crate) fn keep_stand_ins(&mut self) {
        let planner = self.planner();
        // The bookings of a missing cluster would seem to be gone.
        let views = planner.fleet.views.iter().filter(|_| planner.fleet.gaps().is_empty());
        let plans: Vec<_> = views.map(|view| planner.stand_ins_of(view)).collect();
        for plan in plans {
            self.add(plan);
        }
    }
}

impl<'a> BookingPlanner<'a> {
    fn stand_ins_of(&self, view: &ClusterView<'_>) -> Plan {
        let (config, cluster) = (self.fleet.config, &view.cluster.id);
        let places =
            config.places().filter(|it| it.cluster.id == *cluster && config.balance().stand_ins);
        let (mut wanted, mut coming) = (Vec::new(), 0);
        for place in places {
            let (count, nodes) = self.nodes_to_come(place);
            let hardware = self.envelope(place, &nodes);
            let named =
                |number| Some((number, StandIn::name(place.feature, number)?, hardware.clone()));
            wanted.extend((1..=count).filter_map(named));
            coming += count;
        }
        // The nodes themselves need records too, and one more for a move inside the cluster.
        let most = view.settings().and_then(|it| it.max_node_count()).unwrap_or(0);
        let room = most.saturating_sub(view.records.len() + coming + 1);
        let lacking = wanted.len().saturating_sub(room);
        wanted.sort_by_key(|(number, ..)| *number);
        let mut wanted: BTreeMap<NodeName, StandIn> =
            wanted.into_iter().take(room).map(|(_, name, hardware)| (name, hardware)).collect();

        let mut plan = Plan::default();
        let write = |node: &NodeName, change| PlannedWrite {
            cluster: cluster.clone(),
            node: node.clone(),
            change,
            undo: None,
        };
        for record in &view.stand_ins {
            let name = &record.name;
            // A reservation of a deleted record passes to the next node that comes.
            let is_reserved = || {
                view.reservations
                    .iter()
                    .any(|it| it.scope == Scope::Listed && it.nodes.contains(name))
            };
            if wanted.get(name).is_some_and(|it| it.is_covered_by(record)) || is_reserved() {
                wanted.remove(name);
            } else {
                plan.writes.push(write(name, Change::DeleteNode(name.clone())));
            }
        }
        let create = |(name, hardware): (NodeName, _)| {
            write(&name.clone(), Change::CreateStandIn(name, hardware))
        };
        plan.writes.extend(wanted.into_iter().map(create));
        if lacking > 0 {
            plan.warnings
                .push(PlanWarning::NoRoomForStandIns { cluster: cluster.clone(), lacking });
        }
        plan
    }

    /// The most nodes that are yet to come to `place` for one time, and those that they may be.
    fn nodes_to_come(&self, place: Place<'_>) -> (usize, Vec<&'a Node>) {
        let (fleet, policy) = (self.fleet, self.fleet.config.policy(place.feature.as_str()));
        let is_coming = |loan: &&Loan| {
            loan.to == *place.feature
                && !matches!(loan.phase, LoanPhase::Lent | LoanPhase::Returning)
        };
        let loans = self.with_nodes(fleet.loans().filter(is_coming));
        let absences: Vec<_> = loans.iter().map(|(_, loan)| (&loan.node, loan.window())).collect();
        let booked = peak(std::iter::empty(), &absences).map_or(0, |(count, _)| count);
        let mut nodes: Vec<_> = loans.into_iter().map(|(node, _)| node).collect();

        let homes = self.homes_on_demand(place.feature);
        let is_in_pool = |node: &&Node| node.home.as_ref().is_some_and(|home| homes.contains(home));
        let pool: Vec<_> = fleet.nodes().filter(|_| !homes.is_empty()).filter(is_in_pool).collect();
        let drawn = pool.len().min(policy.max_nodes.unwrap_or(0) as usize);
        nodes.extend(pool);
        (booked.max(drawn), nodes)
    }

    /// Hardware that takes any job which one of these nodes would.
    fn envelope(&self, place: Place<'_>, nodes: &[&Node]) -> StandIn {
        let records = || nodes.iter().map(|node| &node.record);
        let mut lists: Vec<_> = records().map(|it| &it.features).collect();
        lists.dedup();
        let features: BTreeSet<_> = lists.into_iter().flatten().collect();
        let features =
            features.into_iter().filter(|it| self.is_hardware(it) && *it != ENROLLED_FEATURE);
        let with_gres = records().filter(|it| !it.gres.is_empty());
        let mut most_of_kind = BTreeMap::new();
        for gres in with_gres.flat_map(|it| place.cluster.gres(&it.name, &it.gres)) {
            let (kind, count) = gres.rsplit_once(':').unwrap_or((&gres, ""));
            let found = (count.len(), gres.clone());
            let most = most_of_kind.entry(kind.to_owned()).or_insert(found.clone());
            *most = found.max(most.clone());
        }
        StandIn {
            cpus: records().map(|it| it.cpus).max().unwrap_or(1),
            memory: records().map(|it| it.memory).max().unwrap_or(1),
            features: features.cloned().chain([place.feature.to_string()]).collect(),
            gres: most_of_kind.into_values().map(|(_, gres)| gres).collect(),
        }
    }
}
