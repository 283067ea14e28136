//! The whole fleet, for the textfile collector of Prometheus' node exporter.

use flurm_core::Feature;
use flurm_core::balance::{Ledger, Pass};
use flurm_core::booking::PlanWarning;
use flurm_core::fleet::{Fleet, LoanPhase};
use flurm_core::ports::PortResult;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::metrics_file;

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

pub(super) fn write(pass: &Pass<'_>, ledger: &Ledger) -> PortResult<()> {
    let fleet = &pass.fleet;
    let Some(path) = &fleet.config().balance().metrics_file else { return Ok(()) };
    let mut registry = Registry::with_prefix("flurm_fleet");
    of_nodes(&mut registry, fleet);

    let up = gauges(&mut registry, "cluster_up", "Whether all of the cluster could be read");
    for cluster in fleet.config().clusters() {
        let is_up = fleet.gaps().iter().all(|gap| *gap.cluster() != cluster.id);
        up.get_or_create(&vec![("cluster", cluster.id.to_string())]).set(is_up.into());
    }
    let halted =
        gauges(&mut registry, "halted", "1 for a feature that gets no more nodes by itself");
    for warning in &pass.plan.warnings {
        if let PlanWarning::Halted(feature, _) = warning {
            halted.get_or_create(&vec![("feature", feature.to_string())]).set(1);
        }
    }
    for (name, help, value) in [
        ("untold_events", "Events that the hook has yet to take", ledger.untold().len() as i64),
        ("pass_failures", "The parts of the last pass that failed", pass.failures.len() as i64),
        (
            "last_pass_timestamp_seconds",
            "When the last pass read the clusters",
            fleet.now().epoch(),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    metrics_file::write(path, &registry)
}

fn of_nodes(registry: &mut Registry, fleet: &Fleet<'_>) {
    let nodes = gauges(registry, "nodes", "Enrolled nodes");
    let alerts = gauges(registry, "node_alert", "1 for a node that needs a person");
    let ends =
        gauges(registry, "loan_end_timestamp_seconds", "When the loan of a node that is away ends");
    let text =
        |feature: &Option<Feature>| feature.as_ref().map(Feature::to_string).unwrap_or_default();
    for node in fleet.nodes() {
        let phase = node.phase.to_string().replace(' ', "_");
        nodes
            .get_or_create(&vec![
                ("home", text(&node.home)),
                ("place", text(&node.place)),
                ("phase", phase),
            ])
            .inc();
        if let Some(alert) = node.alert {
            alerts
                .get_or_create(&vec![("node", node.name.to_string()), ("alert", alert.to_string())])
                .set(1);
        }
        let away = node
            .loans
            .iter()
            .find(|it| !matches!(it.phase, LoanPhase::Booked | LoanPhase::Draining));
        if let Some((loan, end)) = away.and_then(|loan| Some((loan, loan.end?))) {
            let labels = vec![("node", node.name.to_string()), ("feature", loan.to.to_string())];
            ends.get_or_create(&labels).set(end.epoch());
        }
    }
}

fn gauges(registry: &mut Registry, name: &str, help: &str) -> Gauges {
    let family = Gauges::default();
    registry.register(name, help, family.clone());
    family
}
