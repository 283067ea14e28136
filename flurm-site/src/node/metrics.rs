//! One node, for the textfile collector of Prometheus' node exporter.

use flurm_core::Timestamp;
use flurm_core::agent::{Report, State};
use flurm_core::ports::PortResult;
use flurm_systemd::Switch;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::enrolled::EnrolledNode;
use crate::metrics_file;

pub(super) fn write(node: &EnrolledNode, report: &Report) -> PortResult<()> {
    let Some(path) = &node.site.config.agent().metrics_file else { return Ok(()) };
    metrics_file::write(path, &registry(node, report))
}

fn registry(node: &EnrolledNode, report: &Report) -> Registry {
    let state = report.state.as_ref();
    let until = state.and_then(|state| state.stay().until());
    let flag = |on: bool| Some(i64::from(on));
    let gauges = [
        ("lent", "Whether the node is on loan", flag(until.is_some())),
        ("loan_end_timestamp_seconds", "When the loan ends", until.map(Timestamp::epoch)),
        ("waiting", "Whether something keeps the agent waiting", flag(report.waiting.is_some())),
        ("failed", "Whether the last move failed", flag(state.and_then(State::failure).is_some())),
        ("paused", "Whether moves are paused", flag(Switch::Paused.is_on(&node.layout))),
        ("config_valid", "Whether the config files can be used", flag(node.files.is_ok())),
        (
            "last_check_timestamp_seconds",
            "When the last check ended",
            Some(node.site.now().epoch()),
        ),
    ];
    let mut registry = Registry::with_prefix("flurm_node");
    for (name, help, value) in gauges {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
    if let Some(state) = state {
        let (feature, home) = (state.stay().place().as_str(), state.stay().home().as_str());
        let cluster = node.site.config.place(feature).map_or("", |it| it.cluster.id.as_str());
        let labels = [
            ("cluster", cluster),
            ("feature", feature),
            ("home", home),
            ("phase", state.phase_name()),
        ];
        let labels = labels.into_iter().map(|(name, value)| (name.into(), value.to_owned().into()));
        let labelled = registry.sub_registry_with_labels(labels);
        labelled.register("info", "Where the node is", ConstGauge::new(1_i64));
    }
    registry
}
