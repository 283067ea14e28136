//! The file for the textfile collector of Prometheus' node exporter.

use flurm_core::Timestamp;
use flurm_core::agent::{Report, State};
use flurm_core::ports::PortResult;
use flurm_systemd::Switch;

use super::enrolled::EnrolledNode;

pub(super) fn write(node: &EnrolledNode, report: &Report) -> PortResult<()> {
    let Some(path) = &node.site.config.agent().metrics_file else { return Ok(()) };
    flurm_systemd::write_atomically(path, text(node, report).as_bytes())
}

fn text(node: &EnrolledNode, report: &Report) -> String {
    let state = report.state.as_ref();
    let until = state.and_then(|state| state.stay().until());
    let flag = |on: bool| Some(i64::from(on));
    let gauges = [
        ("lent", "Whether the node is on loan.", flag(until.is_some())),
        ("loan_end_timestamp_seconds", "When the loan ends.", until.map(Timestamp::epoch)),
        ("waiting", "Whether something keeps the agent waiting.", flag(report.waiting.is_some())),
        ("failed", "Whether the last move failed.", flag(state.and_then(State::failure).is_some())),
        ("paused", "Whether moves are paused.", flag(Switch::Paused.is_on(&node.layout))),
        ("config_valid", "Whether the config files can be used.", flag(node.files.is_ok())),
        (
            "last_check_timestamp_seconds",
            "When the last check ended.",
            Some(node.site.now().epoch()),
        ),
    ];
    let gauges =
        gauges.into_iter().filter_map(|(name, help, value)| Some(gauge(name, "", help, value?)));
    state.map(|state| info(node, state)).into_iter().chain(gauges).collect()
}

/// Names hold nothing that a label would have to escape.
fn info(node: &EnrolledNode, state: &State) -> String {
    let (feature, home, phase) = (state.stay().place(), state.stay().home(), state.phase_name());
    let cluster = node.site.config.place(feature.as_str()).map_or("", |it| it.cluster.id.as_str());
    let labels =
        format!(r#"{{cluster="{cluster}",feature="{feature}",home="{home}",phase="{phase}"}}"#);
    gauge("info", &labels, "Where the node is.", 1)
}

fn gauge(name: &str, labels: &str, help: &str, value: i64) -> String {
    let name = format!("flurm_node_{name}");
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n{name}{labels} {value}\n")
}
