//! Which directory the config is read from.

use std::path::{Path, PathBuf};

use crate::error::LoadError;
use crate::requester::sudo_user;

const DEFAULT_DIR: &str = "/opt/flurm/etc";

/// The directory of clusters.ini and flurm.toml.
///
/// By default it is `FLURM_CONFIG_DIR` if that is set, and else `/opt/flurm/etc`. A node and the
/// doctor use the directory that the host was installed with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigDir {
    chosen: Option<PathBuf>,
}

impl Default for ConfigDir {
    fn default() -> Self {
        let variable = std::env::var_os("FLURM_CONFIG_DIR").filter(|dir| !dir.is_empty());
        Self { chosen: variable.map(PathBuf::from) }
    }
}

impl ConfigDir {
    /// This directory, whatever the environment or the installation says.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { chosen: Some(dir.into()) }
    }

    /// The directory that the caller chose, by argument or environment.
    pub(crate) fn chosen(&self) -> Option<&Path> {
        self.chosen.as_deref()
    }

    /// The chosen directory, or else the one that the host was `installed` with, or else the default.
    pub(crate) fn resolve<'a>(&'a self, installed: Option<&'a Path>) -> &'a Path {
        self.chosen().or(installed).unwrap_or(Path::new(DEFAULT_DIR))
    }

    /// The config holds the policy and names programs that root runs, so sudo's caller may not
    /// bring their own.
    pub(crate) fn refuse_choice_under_sudo(&self) -> Result<(), LoadError> {
        let is_chosen = self.chosen().is_some_and(|dir| dir != Path::new(DEFAULT_DIR));
        if is_chosen && sudo_user().is_some() {
            return Err(LoadError::ChosenUnderSudo(DEFAULT_DIR.into()));
        }
        Ok(())
    }
}
