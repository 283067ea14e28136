//! A site's config, joined to the real clock and the real Slurm.

use flurm_core::booking::Wanted;
use flurm_core::config::Config;
use flurm_core::fleet::Fleet;
use flurm_core::ports::Clock;
use flurm_core::{Feature, Timestamp, Zone};
use flurm_slurm::Scontrol;

use crate::clock::SystemClock;
use crate::config_dir::ConfigDir;
use crate::config_files::ConfigFiles;
use crate::error::{Error, Result};
use crate::requester::is_root;

/// The clusters of a site, as this host reaches them.
///
/// It holds the config as it was when loaded, and nothing of Slurm's: every call asks afresh.
#[derive(Clone, Debug)]
pub struct Site {
    pub(crate) config: Config,
    pub(crate) zone: Zone,
    pub(crate) slurm: Scontrol,
}

impl Site {
    /// Reads the config from where the commands do.
    pub fn load() -> Result<Self> {
        Self::load_from(&ConfigDir::default())
    }

    /// Reads the config from this directory. Root refuses files that others can change.
    pub fn load_from(config_dir: &ConfigDir) -> Result<Self> {
        config_dir.refuse_choice_under_sudo()?;
        Ok(Self::new(ConfigFiles::load_trusted(config_dir.resolve(None))?.0))
    }

    pub(crate) fn new(config: Config) -> Self {
        Self { config, zone: SystemClock.zone(), slurm: Scontrol::new() }
    }

    /// Its config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// This host's time zone. `TZ` is not read, so that a time means the same whoever types it.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// The time on this host's clock.
    pub fn now(&self) -> Timestamp {
        SystemClock.now()
    }

    /// Every enrolled node with its loans. It needs no root.
    ///
    /// It fails only if no cluster answers. [`Fleet::gaps`] names any that does not.
    pub fn fleet(&self) -> Result<Fleet<'_>> {
        let fleet = self.observe();
        if fleet.is_blind() {
            return Err(Error::NoClusterAnswers(fleet.gaps().to_vec()));
        }
        Ok(fleet)
    }

    pub(crate) fn observe(&self) -> Fleet<'_> {
        Fleet::observe(&self.config, &self.slurm, &SystemClock, is_root())
    }

    /// Asks for `count` nodes for `to`, `from` a feature or a cluster, or else the first other cluster.
    pub fn any_nodes(&self, count: usize, to: &Feature, from: Option<&str>) -> Result<Wanted> {
        let homes = self.config.lenders(to, from)?;
        if homes.is_empty() {
            return Err(Error::NoLender(to.clone()));
        }
        Ok(Wanted::Any(count, homes))
    }
}
