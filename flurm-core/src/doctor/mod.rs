//! What is wrong with a site's set-up, and how to put it right.

mod cluster;
mod partition;
mod site;
#[cfg(test)]
mod tests;

use serde::Serialize;

use crate::config::{Cluster, Config};
use crate::fleet::{ClusterSetup, Fleet};
use crate::ports::{PortError, PortResult};
use crate::slurm::{Partition, Settings};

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
        let text = error.to_string();
        let parts = text.rsplit_once("; ").or(text.rsplit_once(": "));
        let (problem, fix) = parts.unwrap_or((&text, "put that right, and run the doctor again"));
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

/// Judges the clusters whose facts could be read.
pub fn examine(
    config: &Config,
    fleet: &Fleet<'_>,
    clusters: &[(&Cluster, ClusterFacts)],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, (cluster, facts)) in clusters.iter().enumerate() {
        findings.extend(cluster::alone(cluster, facts));
        findings.extend(cluster::room(cluster, facts, fleet));
        findings.extend(site::settings(cluster, facts));
        findings.extend(site::power_saving(cluster, facts, fleet));
        findings.extend(site::nodes(config, cluster, fleet));
        let setup = ClusterSetup::new(facts.settings.clone(), facts.partitions.clone());
        let places = config.places().filter(|place| place.cluster.id == cluster.id);
        findings.extend(places.filter_map(|place| partition::examine(place, &setup, fleet)));
        for (other, its_facts) in &clusters[..index] {
            findings.extend(cluster::together((other, its_facts), (cluster, facts)));
        }
    }
    findings
}
