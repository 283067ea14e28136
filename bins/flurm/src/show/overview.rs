//! `flurm-status --all`

use std::cmp::Reverse;

use flurm_site::fleet::{Fleet, LoanPhase, Node};
use flurm_site::{Feature, Zone, hostlist};

use super::table::{Table, phase_cell};

/// Nodes that need a person come first.
pub(crate) fn overview(fleet: &Fleet<'_>, zone: &Zone) -> String {
    if fleet.nodes().next().is_none() {
        return match fleet.gaps() {
            [] => "No node is enrolled: run flurm-agent install on those that are to move".into(),
            _ => "No enrolled node can be seen from here".into(),
        };
    }
    let rows = fleet
        .nodes()
        .map(|node| ((Reverse(node.alert), node.phase, cells(node, zone)), &node.name));
    let mut table = Table::new(["NODES", "HOME", "PLACE", "PHASE", "END", "NOTE"]);
    for ((Reverse(alert), phase, [home, place, end, note]), nodes) in hostlist::fold_by(rows) {
        table.push([nodes, home, place, phase_cell(phase, alert), end, note], alert.is_some());
    }
    table.to_string()
}

fn cells(node: &Node, zone: &Zone) -> [String; 4] {
    let name = |feature: &Option<Feature>| feature.as_ref().map_or("?".into(), Feature::to_string);
    let place = match (&node.place, &node.heading) {
        (Some(place), Some(to)) => format!("{place} -> {to}"),
        (None, Some(to)) => format!("-> {to}"),
        (place, None) => name(place),
    };
    let end = match node.loan().map(|loan| loan.end) {
        Some(Some(end)) => zone.show(end),
        Some(None) => "never".into(),
        None => "-".into(),
    };
    let next = node.loans.iter().find(|loan| loan.phase == LoanPhase::Booked);
    let next = next.map(|loan| format!("booked for {} from {}", loan.to, zone.show(loan.start)));
    let notes: Vec<_> = node.reason.iter().cloned().chain(next).collect();
    [name(&node.home), place, end, notes.join("; ")]
}
