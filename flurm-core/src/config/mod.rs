//! The site's configuration: `clusters.ini`, and the optional `flurm.toml` beside it.

mod cluster;
mod describe;
mod error;
mod ini;
mod motd;
mod profile;
mod settings;
mod slurmd;
mod source;
#[cfg(test)]
mod tests;
mod toml_file;

use std::collections::BTreeMap;

pub use cluster::{Access, Cluster, Server};
pub use error::ConfigError;
pub use motd::fill_motd;
pub use profile::{CommandLine, FileOverride, Mount, MountMode, MountSource, Profile, RebootKind};
pub use settings::{AgentSettings, BalanceSettings, OnDemand, Policy};
pub use slurmd::NodeConf;
pub use source::{MAX_FILE_BYTES, Source};

use crate::{ClusterId, Feature, Span};

const DEFAULT_LEAD_TIME: Span = Span::from_secs(600);

/// Both files, checked against each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    clusters: Vec<Cluster>,
    /// Those of all clusters.
    features: Vec<Feature>,
    agent: AgentSettings,
    balance: BalanceSettings,
    admin_groups: Vec<String>,
    /// By feature, each already merged with its cluster's.
    profiles: BTreeMap<Feature, Profile>,
    cluster_targets: BTreeMap<ClusterId, String>,
    /// By feature or cluster, as written.
    policies: BTreeMap<String, Policy>,
}

/// A feature, with the cluster that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// The feature.
    pub feature: &'a Feature,
    /// What a node is like there: the cluster's profile with the feature's added.
    pub profile: &'a Profile,
    /// The features of all places of the site, of which a node has only one at a time.
    pub site_features: &'a [Feature],
}

impl Config {
    /// Reads `clusters.ini` and, if there is one, `flurm.toml`.
    pub fn parse(
        clusters_ini: Source<'_>,
        flurm_toml: Option<Source<'_>>,
    ) -> Result<Self, ConfigError> {
        toml_file::combine(
            ini::parse(clusters_ini)?,
            flurm_toml.unwrap_or(Source::new("flurm.toml", b"")),
        )
    }

    /// Has every call to a cluster fail if `vet` gives a reason not to run its clients.
    pub fn vet_clients(&mut self, vet: impl Fn(&Cluster) -> Option<String>) {
        for cluster in &mut self.clusters {
            cluster.access.client_refusal = vet(cluster);
        }
    }

    /// The clusters, in the order of the file.
    pub fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    /// The cluster of this section.
    pub fn cluster(&self, id: &ClusterId) -> Option<&Cluster> {
        self.clusters.iter().find(|cluster| cluster.id == *id)
    }

    /// Every feature of every cluster, in the order of the file.
    pub fn places(&self) -> impl Iterator<Item = Place<'_>> {
        self.clusters.iter().flat_map(move |cluster| {
            let place = move |feature| {
                let (profile, site_features) = (self.profiles.get(feature)?, &self.features);
                Some(Place { cluster, feature, profile, site_features })
            };
            cluster.features.iter().filter_map(place)
        })
    }

    /// The place with this feature.
    pub fn place(&self, feature: &str) -> Option<Place<'_>> {
        self.places().find(|place| place.feature.as_str() == feature)
    }

    /// Like [`Config::place`], with an error for the person who typed the name.
    pub fn find_place(&self, feature: &str) -> Result<Place<'_>, ConfigError> {
        self.place(feature).ok_or_else(|| ConfigError::UnknownFeature {
            name: feature.to_owned(),
            known: self.clusters.clone(),
        })
    }

    /// The cluster with this section name or ClusterName, with an error for the person who typed it.
    pub fn find_cluster(&self, name: &str) -> Result<&Cluster, ConfigError> {
        let by_section =
            self.clusters.iter().find(|cluster| cluster.id.as_str().eq_ignore_ascii_case(name));
        let by_slurm_name =
            || self.clusters.iter().find(|cluster| cluster.slurm_name.eq_ignore_ascii_case(name));
        by_section.or_else(by_slurm_name).ok_or_else(|| ConfigError::UnknownCluster {
            name: name.to_owned(),
            known: self.clusters.clone(),
        })
    }

    /// The homes that lend to `to`: a feature or a cluster `from`, or else the first other cluster.
    pub fn lenders(&self, to: &Feature, from: Option<&str>) -> Result<Vec<Feature>, ConfigError> {
        let borrower = self.find_place(to.as_str())?.cluster;
        let first_other = || self.clusters.iter().find(|it| it.id != borrower.id);
        let mut homes = match from.map(|name| (name, self.place(name))) {
            Some((_, Some(place))) => vec![place.feature.clone()],
            Some((name, None)) => self.find_cluster(name)?.features.clone(),
            None => first_other().map(|cluster| cluster.features.clone()).unwrap_or_default(),
        };
        homes.retain(|home| home != to);
        Ok(homes)
    }

    /// The `[balance]` table.
    pub fn balance(&self) -> &BalanceSettings {
        &self.balance
    }

    /// The `[agent]` table.
    pub fn agent(&self) -> &AgentSettings {
        &self.agent
    }

    /// The `[policy.NAME]` table of a feature or a cluster. With none, nothing is limited.
    pub fn policy(&self, name: &str) -> &Policy {
        self.policies.get(name).unwrap_or(&settings::NO_POLICY)
    }

    /// The groups whose members administer loans, as root does.
    pub(crate) fn admin_groups(&self) -> &[String] {
        &self.admin_groups
    }

    /// How long a move to `feature` takes, once the node is empty.
    pub fn lead_time(&self, feature: &Feature) -> Span {
        let of_cluster =
            || self.policy(self.place(feature.as_str())?.cluster.id.as_str()).lead_time;
        self.policy(feature.as_str()).lead_time.or_else(of_cluster).unwrap_or(DEFAULT_LEAD_TIME)
    }

    /// The systemd target that a node boots into to be at `place`.
    pub fn target(&self, place: Place<'_>) -> String {
        place.profile.target.clone().unwrap_or_else(|| format!("flurm-{}.target", place.feature))
    }

    /// The site's own target for a whole cluster, if it named one.
    pub fn site_target(&self, cluster: &ClusterId) -> Option<&str> {
        self.cluster_targets.get(cluster).map(String::as_str)
    }

    /// The place whose target this is.
    pub fn place_of_target(&self, target: &str) -> Option<Place<'_>> {
        self.places().find(|place| self.target(*place) == target)
    }
}
