//! Prometheus metrics. The gauges are read off each resource's latest status at every scrape.

use std::collections::BTreeMap;

use health_core::{ConditionStatus, Status};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::resource_id::ResourceId;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    statuses: watch::Sender<BTreeMap<ResourceId, Status>>,
    actions: Family<Labels, Counter>,
    pub(crate) workload_conditions: Family<Labels, Gauge>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            statuses: watch::Sender::default(),
            actions: Family::default(),
            workload_conditions: Family::default(),
        }
    }

    pub(crate) fn set_status(&self, id: &ResourceId, status: &Status) {
        self.statuses.send_modify(|all| drop(all.insert(id.clone(), status.clone())));
    }

    pub(crate) fn forget(&self, id: &ResourceId) {
        self.statuses.send_modify(|all| drop(all.remove(id)));
    }

    pub(crate) fn count_action(&self, id: &ResourceId, action: &str, succeeded: bool) {
        let result = if succeeded { "success" } else { "failure" };
        self.actions.get_or_create(&labels(id, &[("action", action), ("result", result)])).inc();
    }

    pub(crate) fn encode(&self, leading: bool) -> String {
        let mut registry = Registry::with_prefix("slurm_health");
        registry.register("actions", "Writes that this replica has tried", self.actions.clone());
        let help = "A SlurmController's condition: 1 if True, 0 if False";
        registry.register("workload_condition", help, self.workload_conditions.clone());
        let leader: Gauge = Gauge::default();
        leader.set(leading.into());
        registry.register("leader", "1 on the replica that acts", leader);

        let mut family = |name, help| {
            let family = Family::<Labels, Gauge>::default();
            registry.register(name, help, family.clone());
            move |labels: Labels, value: i64| family.get_or_create(&labels).set(value)
        };
        let condition = family("condition", "1 if True, 0 if False, -1 if Unknown");
        let probe = family("probe_success", "1 if the probe passes; absent while it cannot tell");
        let failures = family("consecutive_failures", "Checks that have failed in a row");
        let checked = family("last_check_timestamp_seconds", "When ping last gave a result");
        let lost = family("lost_jobs", "Acknowledged jobs that the crashes on record have lost");
        let lost_at = family("last_job_loss_timestamp_seconds", "When lost jobs were last found");
        for (id, status) in self.statuses.borrow().iter() {
            for each in &status.conditions {
                let value = match each.status {
                    ConditionStatus::True => 1,
                    ConditionStatus::False => 0,
                    ConditionStatus::Unknown => -1,
                };
                condition(labels(id, &[("type", &each.kind), ("reason", &each.reason)]), value);
            }
            for (name, result) in [
                ("ping", status.ping_healthy),
                ("sinfo", status.sinfo_healthy),
                ("tcp", status.tcp_healthy),
                ("service", status.service_healthy),
                ("kubelet", status.kubelet_healthy),
            ] {
                if let Some(passes) = result {
                    probe(labels(id, &[("probe", name)]), passes.into());
                }
            }
            let crashes = || status.lost_jobs.iter().flat_map(|lost| &lost.recent);
            lost(labels(id, &[]), crashes().map(|crash| i64::from(crash.count)).sum());
            if let Some(crash) = crashes().last() {
                lost_at(labels(id, &[]), crash.time.timestamp());
            }
            failures(labels(id, &[]), status.consecutive_failures.into());
            if let Some(time) = status.last_ping_check {
                checked(labels(id, &[]), time.timestamp());
            }
        }
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = encode(&mut text, &registry);
        text
    }
}

/// Not `namespace`, which Prometheus sets to the namespace of the pod that it scrapes.
fn labels(id: &ResourceId, more: &[(&'static str, &str)]) -> Labels {
    let own = [("resource_namespace", &*id.namespace), ("resource", &*id.name)];
    own.iter().chain(more).map(|&(name, value)| (name, value.to_owned())).collect()
}
