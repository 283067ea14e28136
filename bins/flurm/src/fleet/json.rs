//! The JSON that scripts rely on. Keys may be added, but never renamed or removed.

use flurm_core::config::Config;
use flurm_core::fleet::{Fleet, Gap, Loan, Node};
use serde_json::{Value, json};

pub(crate) fn fleet(config: &Config, fleet: &Fleet<'_>) -> Value {
    let object = |node: &Node| {
        json!({
            "node": node.name,
            "home": node.home,
            "place": node.place,
            "heading": node.heading,
            "phase": node.phase,
            "end": node.loan().and_then(|loan| loan.end).map(|end| end.to_string()),
            "alert": node.alert,
            "reason": node.reason,
            "loans": node.loans.iter().map(|it| loan(config, it)).collect::<Value>(),
        })
    };
    let nodes: Value = fleet.nodes().map(object).collect();
    json!({ "time": fleet.now().to_string(), "nodes": nodes, "gaps": gaps(fleet) })
}

pub(crate) fn loan(config: &Config, loan: &Loan) -> Value {
    json!({
        "node": loan.node,
        "to": loan.to,
        "cluster": config.place(loan.to.as_str()).map(|place| &place.cluster.id),
        "phase": loan.phase,
        "start": loan.start.to_string(),
        "end": loan.end.map(|end| end.to_string()),
        "booking": loan.booking(),
        "reservation": loan.reservation(),
        "requester": loan.requester(),
    })
}

pub(crate) fn gaps(fleet: &Fleet<'_>) -> Value {
    let object = |gap: &Gap| {
        let kind = if matches!(gap, Gap::Hidden(_)) { "hidden" } else { "missing" };
        json!({ "cluster": gap.cluster(), "kind": kind, "detail": gap.to_string() })
    };
    fleet.gaps().iter().map(object).collect()
}
