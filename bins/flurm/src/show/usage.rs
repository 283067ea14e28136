//! `flurm-reserve usage`

use flurm_site::balance::{Grouping, UsageRow};
use flurm_site::{Feature, printable};

use super::table::Table;

/// `total` has the one row of all stays together.
pub(crate) fn usage(rows: &[UsageRow], total: &[UsageRow], by: &[Grouping]) -> String {
    if rows.is_empty() {
        return "No node was on loan in that time".into();
    }
    let cell = |grouping, text: Option<&str>| match by.contains(&grouping) {
        true => text.map_or("-".into(), printable),
        false => String::new(),
    };
    let labels = |[feature, booking, requester]: [Option<&str>; 3]| {
        [
            cell(Grouping::Feature, feature),
            cell(Grouping::Booking, booking),
            cell(Grouping::Requester, requester),
        ]
    };
    let line = |[feature, booking, requester]: [String; 3], row: &UsageRow| {
        let used = row.used.map_or("-".into(), |used| format!("{:.0}%", used * 100.0));
        let figures = [
            format!("{:>5}", row.nodes),
            format!("{:>10.2}", row.node_hours),
            format!("{used:>4}"),
        ];
        let [nodes, hours, used] = figures;
        [feature, booking, requester, nodes, hours, used]
    };
    let [feature, booking, requester] = labels(["FEATURE", "BOOKING", "BY"].map(Some));
    let mut table = Table::new([&feature, &booking, &requester, "NODES", "NODE-HOURS", "USED"]);
    for row in rows {
        let texts = [
            row.feature.as_ref().map(Feature::as_str),
            row.booking.as_deref(),
            row.requester.as_deref(),
        ];
        table.push(line(labels(texts), row), false);
    }
    for row in total.iter().filter(|_| rows.len() > 1) {
        let mut labels = labels([Some(""); 3]);
        labels[by.iter().min().map_or(0, |first| *first as usize)] = "total".into();
        table.push(line(labels, row), false);
    }
    table.to_string()
}
