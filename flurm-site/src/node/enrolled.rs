//! An enrolled node's name, config and state.

use std::fs::File;
use std::path::Path;

use flurm_core::NodeName;
use flurm_core::agent::{Ports, State, StateError};
use flurm_core::config::Place;
use flurm_core::ports::Store;
use flurm_systemd::{Installation, Layout, LocalHost, Manager, StateFile};

use crate::clock::SystemClock;
use crate::config_dir::ConfigDir;
use crate::config_files::{ConfigFiles, Loaded};
use crate::error::{HostRefusal, LoadError, Result};
use crate::site::Site;

pub(crate) struct EnrolledNode {
    pub(crate) name: NodeName,
    pub(crate) layout: Layout,
    pub(crate) site: Site,
    /// The files of the site's config, or why the node's own copy stands in for them.
    pub(crate) files: std::result::Result<ConfigFiles, LoadError>,
}

impl EnrolledNode {
    pub(crate) fn open(config_dir: &ConfigDir) -> Result<Self> {
        let layout = Layout::live();
        let current = match Installation::read(&layout) {
            Ok(Some(installed)) if installed.is_node() => match config_dir.chosen() {
                Some(dir) => ConfigFiles::load_trusted_in_time(dir),
                None => load_with_settings(installed.config_dir(), &layout),
            },
            Ok(_) => return Err(HostRefusal::NotEnrolled.into()),
            Err(damaged) => Err(damaged.into()),
        };
        // A loan must end, also after a typo in the config or with its file server out of reach.
        let (config, files) = match current {
            Ok((config, files)) => (config, Ok(files)),
            Err(error) => match ConfigFiles::load_kept(&layout) {
                Ok((config, _)) if config_dir.chosen().is_none() => (config, Err(error)),
                _ => return Err(error.into()),
            },
        };
        Ok(Self { name: Manager::node_name(&config)?, layout, site: Site::new(config), files })
    }

    pub(crate) fn host(&self) -> LocalHost<'_> {
        LocalHost::new(&self.site.config, &self.name)
    }

    pub(crate) fn ports<'a>(
        &'a self,
        systemd: &'a Manager,
        host: &'a LocalHost<'_>,
        store: &'a StateFile,
    ) -> Ports<'a> {
        Ports { slurm: &self.site.slurm, systemd, host, store, clock: &SystemClock }
    }

    /// The saved state, if there is one that can be read.
    pub(crate) fn state(&self) -> Result<Option<State>> {
        saved_state(&self.layout)
    }

    /// The saved state, and the place at which it says the node is.
    pub(crate) fn state_and_place(&self) -> Result<(State, Place<'_>)> {
        let state = self.state()?.ok_or(HostRefusal::StateLost(None))?;
        let place = self.site.config.find_place(state.stay().place().as_str())?;
        Ok((state, place))
    }
}

fn load_with_settings(dir: &Path, layout: &Layout) -> Loaded {
    let (config, files) = ConfigFiles::load_trusted_in_time(dir)?;
    files.require_settings(layout)?;
    Ok((config, files))
}

pub(crate) fn saved_state(layout: &Layout) -> Result<Option<State>> {
    match StateFile::new(layout).load()?.as_deref().map(State::decode) {
        Some(Ok(state)) => Ok(Some(state)),
        None | Some(Err(StateError::Corrupt(_))) => Ok(None),
        Some(Err(newer)) => Err(newer.into()),
    }
}

/// Waits until no other process changes the node.
pub(crate) fn lock(layout: &Layout) -> Result<File> {
    Ok(flurm_systemd::lock(&layout.run_dir().join("agent.lock"))?)
}
