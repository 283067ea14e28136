//! Writes a config out again, with defaults filled in and profiles merged.

use std::collections::BTreeMap;

use serde::Serialize;

use super::settings::BookingSettings;
use super::{Access, AgentSettings, BalanceSettings, Cluster, Config, Policy, Profile};
use crate::Feature;

#[derive(Serialize)]
struct TomlFile<'a> {
    agent: &'a AgentSettings,
    balance: Option<&'a BalanceSettings>,
    booking: Option<BookingSettings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    cluster: BTreeMap<&'a str, &'a Access>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    profile: BTreeMap<&'a str, Profile>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    policy: &'a BTreeMap<String, Policy>,
}

impl Config {
    /// The texts of a clusters.ini and a flurm.toml that mean the same, and leave nothing to guess.
    pub fn describe(&self) -> (String, String) {
        let section = |it: &Cluster| {
            let features: Vec<_> = it.features.iter().map(Feature::as_str).collect();
            let (id, name, servers) = (&it.id, &it.slurm_name, it.server_list());
            format!("[{id}]\ncluster={name}\nserver={servers}\nfeatures={}\n", features.join(","))
        };
        let sections: Vec<_> = self.clusters.iter().map(section).collect();
        // Every value was read from TOML, so it can be written as TOML.
        (sections.join("\n"), toml::to_string(&self.toml_file()).unwrap_or_default())
    }

    fn toml_file(&self) -> TomlFile<'_> {
        let admin_groups = self.admin_groups.clone();
        let access = self.clusters.iter().map(|it| (it.id.as_str(), &it.access));
        let of_features = self.profiles.iter().map(|(name, it)| (name.as_str(), it.clone()));
        // All else that a cluster's profile says is in those of its features.
        let of_clusters = self.cluster_targets.iter().map(|(id, target)| {
            let mut profile = Profile::default();
            profile.target = Some(target.clone());
            (id.as_str(), profile)
        });
        let profiles = of_clusters.chain(of_features);
        TomlFile {
            agent: &self.agent,
            balance: Some(&self.balance).filter(|it| **it != BalanceSettings::default()),
            booking: (!admin_groups.is_empty()).then_some(BookingSettings { admin_groups }),
            cluster: access.filter(|(_, it)| **it != Access::default()).collect(),
            profile: profiles.filter(|(_, it)| *it != Profile::default()).collect(),
            policy: &self.policies,
        }
    }
}
