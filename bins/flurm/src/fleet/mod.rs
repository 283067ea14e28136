//! Shows the fleet, to people and to programs.

pub(crate) mod json;
mod notify;
mod overview;
mod table;
mod timeline;

use std::collections::BTreeMap;

use flurm_core::fleet::{Alert, Fleet, Phase};
use flurm_core::{NodeName, hostlist};
pub(crate) use notify::notify;
pub(crate) use overview::overview;
pub(crate) use table::Table;
pub(crate) use timeline::timeline;

use crate::exit::{Failure, Outcome, warn};

/// Folds the nodes that share a key into one hostlist, in the order of the keys.
pub(crate) fn by_hostlist<'a, K: Ord>(
    rows: impl Iterator<Item = (K, &'a NodeName)>,
) -> Vec<(K, String)> {
    let mut groups: BTreeMap<K, Vec<&NodeName>> = BTreeMap::new();
    rows.for_each(|(key, node)| groups.entry(key).or_default().push(node));
    groups.into_iter().map(|(key, nodes)| (key, hostlist::fold(nodes))).collect()
}

/// The phase, or in capitals the alert, which thus shows without colour.
pub(crate) fn phase_cell(phase: Phase, alert: Option<Alert>) -> String {
    alert.map_or(phase.to_string(), |alert| alert.to_string().to_uppercase())
}

/// Says which clusters are missing from the picture, and fails if that is all of them.
pub(crate) fn check_sight(fleet: &Fleet<'_>) -> Outcome {
    if fleet.is_blind() {
        let gaps: String = fleet.gaps().iter().map(|gap| format!("\n  {gap}")).collect();
        return Err(Failure::failed(format!("no cluster can be read{gaps}")));
    }
    fleet.gaps().iter().for_each(warn);
    Ok(())
}
