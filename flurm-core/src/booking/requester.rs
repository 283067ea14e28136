//! Who asks.

use crate::config::Config;

/// The person behind a command: under sudo, whoever ran sudo.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requester {
    /// The user's name.
    pub name: String,
    /// The names of the user's groups.
    pub groups: Vec<String>,
    /// Whether Slurm sees root, and so hides nothing.
    pub runs_as_root: bool,
    /// Whether the user acts with another's rights in Slurm, as through sudo.
    pub uses_sudo: bool,
    /// Whether to pass over the policy's numbers. Only an administrator may.
    pub ignores_limits: bool,
}

impl Requester {
    /// A user whom Slurm sees as such.
    pub fn new(name: String, groups: Vec<String>) -> Self {
        let runs_as_root = name == "root";
        Self { name, groups, runs_as_root, uses_sudo: false, ignores_limits: false }
    }

    pub(super) fn is_administrator(&self, config: &Config) -> bool {
        self.name == "root" || self.is_in(config.admin_groups())
    }

    pub(super) fn is_in(&self, groups: &[String]) -> bool {
        groups.iter().any(|group| self.groups.contains(group))
    }
}
