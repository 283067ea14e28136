//! What is wrong with a site's set-up, and how to put it right.

mod cluster;
mod partition;
mod site;
#[cfg(test)]
mod tests;

use serde::Serialize;

use crate::config::{Cluster, Config, Place};
use crate::fleet::{ClusterSetup, Fleet, Gap};
use crate::ports::{PortError, PortResult};
use crate::slurm::{ENROLLED_FEATURE, Partition, Settings};
use crate::{NodeName, printable};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Moves will fail.
    Error,
    /// Moves work, but may surprise.
    Warning,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// The check that found it, such as `configless`. Scripts may rely on it.
    pub check: &'static str,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub fix: String,
}

impl Finding {
    /// Something that makes moves fail.
    pub fn error(check: &'static str, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Error, check, problem: problem.into(), fix: fix.into() }
    }

    /// Something that may surprise.
    pub fn warning(
        check: &'static str,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(check, problem, fix) }
    }

    /// A failed call, whose text ends with its fix.
    pub fn of_port(check: &'static str, error: &PortError) -> Self {
        Self::of_sentence(check, &error.to_string())
    }

    fn of_sentence(check: &'static str, text: &str) -> Self {
        let parts = text.rsplit_once("; ").or(text.rsplit_once(": "));
        let (problem, fix) = parts.unwrap_or((text, "put that right, and run the doctor again"));
        Self::error(check, problem, fix)
    }
}

/// What is known of a cluster, besides its nodes and reservations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterFacts {
    /// Its configuration.
    pub settings: Settings,
    /// Its partitions.
    pub partitions: Vec<Partition>,
    /// Whether it refuses the caller's changes to reservations.
    pub refuses_changes: bool,
    /// The seconds by which its clock is ahead of this host's, or why that is unknown.
    pub clock_lead: Option<PortResult<i64>>,
}

/// What keeps the static node `node` from being enrolled with this `home`.
pub fn examine_static_node(fleet: &Fleet<'_>, node: &NodeName, home: Place<'_>) -> Vec<Finding> {
    let refuse = |problem: String, fix: String| vec![Finding::error("static", problem, fix)];
    let (id, feature) = (&home.cluster.id, home.feature);
    if let Some(Gap::Missing(_, error)) =
        fleet.gaps().iter().find(|it| matches!(it, Gap::Missing(..)))
    {
        return vec![Finding::of_port("controller", error)];
    }
    let record = fleet.view(id).ok().and_then(|view| view.record_of(node));
    let Some(record) = record.filter(|record| !record.is_dynamic()) else {
        let problem = format!("slurmd runs without -Z, and {id} has no line NodeName={node}");
        return refuse(problem, "name a feature of the node's own cluster with --home".into());
    };
    let is_a_place = |it: &&String| fleet.config().place(it).is_some();
    let ours = [feature.as_str(), ENROLLED_FEATURE];
    if !record.is_enrolled() || !record.features.iter().filter(is_a_place).eq([feature.as_str()]) {
        let own = record.features.iter().filter(|it| !is_a_place(it) && *it != ENROLLED_FEATURE);
        let wanted: Vec<_> = ours.into_iter().chain(own.map(String::as_str)).collect();
        return refuse(
            format!(
                "{node} needs the features {feature} and flurm in {id}, and no other of clusters.ini"
            ),
            format!(
                "put Feature={} in its NodeName line in slurm.conf, and run scontrol reconfigure",
                printable(&wanted.join(","))
            ),
        );
    }
    let borrowers = fleet.config().clusters().iter();
    let faults = borrowers.filter_map(|it| fleet.shared_port(record, home.cluster, it));
    faults.map(|fault| Finding::of_sentence("slurmd-port", &fault.to_string())).collect()
}

/// Judges the clusters whose facts could be read.
pub fn examine(
    config: &Config,
    fleet: &Fleet<'_>,
    clusters: &[(&Cluster, ClusterFacts)],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, (cluster, facts)) in clusters.iter().enumerate() {
        findings.extend(cluster::alone(cluster, facts));
        findings.extend(cluster::dynamic_nodes(cluster, facts, fleet));
        findings.extend(site::static_ports(config, cluster, fleet));
        findings.extend(site::settings(cluster, facts));
        findings.extend(site::power_saving(cluster, facts, fleet));
        findings.extend(site::nodes(config, cluster, fleet));
        let setup = ClusterSetup::new(facts.settings.clone(), facts.partitions.clone());
        let places = config.places().filter(|place| place.cluster.id == cluster.id);
        findings.extend(places.filter_map(|place| partition::examine(place, &setup, fleet)));
        for (other, its_facts) in &clusters[..index] {
            findings.extend(cluster::together((other, its_facts), (cluster, facts), config));
        }
    }
    findings
}
