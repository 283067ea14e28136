//! A mistake in the config, or a name that it does not have.

use super::cluster::Cluster;
use crate::text::{did_you_mean, indented};
use crate::{Feature, printable};

/// A mistake in the configuration, or in a name looked up in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A file has a mistake.
    #[error("{path}{}: {problem}", .line.map(|line| format!(":{line}")).unwrap_or_default())]
    Invalid {
        /// The file.
        path: String,
        /// The line, unless `problem` names the section and key.
        line: Option<usize>,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// No cluster has this feature.
    #[error(
        "unknown feature '{}'{}{}",
        printable(.name),
        did_you_mean(.name, .known.iter().flat_map(|it| &it.features).map(Feature::as_str)),
        indented(.known.iter().map(Cluster::summary))
    )]
    UnknownFeature {
        /// What was asked for.
        name: String,
        /// The clusters that there are.
        known: Vec<Cluster>,
    },
    /// There is no such cluster.
    #[error(
        "unknown cluster '{}'{}{}",
        printable(.name),
        did_you_mean(.name, .known.iter().map(|it| it.id.as_str())),
        indented(.known.iter().map(Cluster::summary))
    )]
    UnknownCluster {
        /// What was asked for.
        name: String,
        /// The clusters that there are.
        known: Vec<Cluster>,
    },
}
