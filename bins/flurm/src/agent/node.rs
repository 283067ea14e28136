//! This node: its name, its config and its state.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flurm_core::NodeName;
use flurm_core::agent::{State, StateError};
use flurm_core::config::{Config, Place};
use flurm_core::ports::Store;
use flurm_systemd::{Installation, Layout, Manager, StateFile};

use crate::config_files::{CLUSTERS_INI, ConfigDir, ConfigFiles, FLURM_TOML};
use crate::exit::{Failure, Outcome};

/// An enrolled node.
pub(super) struct Node {
    pub(super) name: NodeName,
    pub(super) layout: Layout,
    pub(super) config: Config,
    /// The files of `config`, or why the last ones that were valid stand in for them.
    pub(super) files: Result<ConfigFiles, String>,
}

impl Node {
    pub(super) fn open(config_dir: &ConfigDir) -> Outcome<Self> {
        let layout = Layout::live();
        let chosen = config_dir.chosen();
        let kept = kept_config_dir(&layout);
        let current = match Installation::read(&layout) {
            Ok(Some(installed)) if installed.is_node() => match &chosen {
                Some(dir) => read_config(dir),
                None => read_whole_config(installed.config_dir(), &kept),
            },
            Ok(_) => {
                return Err(Failure::failed(
                    "this host is not enrolled: run flurm-agent install to enrol it, \
                     or flurm-status --all to see the nodes that are",
                ));
            }
            Err(damaged) => Err(damaged.to_string()),
        };
        // A loan must end, also after a typo in the config or with its file server out of reach.
        let (config, files) = match current {
            Ok((config, files)) => (config, Ok(files)),
            Err(error) => match ConfigFiles::load_kept(&kept) {
                Ok((config, _)) if chosen.is_none() => (config, Err(error)),
                _ => return Err(Failure::usage(error)),
            },
        };
        Ok(Self { name: host_name()?, layout, config, files })
    }

    /// The saved state, if there is one that can be read.
    pub(super) fn state(&self) -> Outcome<Option<State>> {
        saved_state(&self.layout)
    }

    /// The place that the node is at, with the state that says so.
    pub(super) fn whereabouts(&self) -> Outcome<(State, Place<'_>)> {
        let state = self.state()?.ok_or_else(|| {
            Failure::failed("the node's state is lost: flurm-agent check rebuilds it if it can")
        })?;
        let place = self.config.find_place(state.stay().place().as_str())?;
        Ok((state, place))
    }
}

pub(super) fn read_config(dir: &Path) -> Result<(Config, ConfigFiles), String> {
    let owned = dir.to_owned();
    let loaded = flurm_systemd::within_deadline(dir, move || ConfigFiles::load_trusted(&owned));
    loaded.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

/// A flurm.toml that is being replaced must not take the firewall off an open node.
fn read_whole_config(dir: &Path, kept: &Path) -> Result<(Config, ConfigFiles), String> {
    let (config, files) = read_config(dir)?;
    let had_settings = kept.join(FLURM_TOML).metadata().is_ok_and(|file| file.len() > 0);
    if had_settings && files.flurm_toml.as_ref().is_none_or(Vec::is_empty) {
        let path = dir.join(FLURM_TOML);
        return Err(format!(
            "{} is gone or empty: if that is meant, run flurm-agent install",
            path.display()
        ));
    }
    Ok((config, files))
}

/// Where the last valid config is kept.
pub(super) fn kept_config_dir(layout: &Layout) -> PathBuf {
    layout.state_dir().join("config")
}

/// Keeps a copy of files that are valid, for the day when they are not.
pub(super) fn keep_config(layout: &Layout, files: &ConfigFiles) -> Outcome {
    let (dir, toml) = (kept_config_dir(layout), files.flurm_toml.as_deref());
    let keep = |name: &str, bytes: &[u8]| match std::fs::read(dir.join(name)) {
        Ok(kept) if kept == bytes => Ok(()),
        _ => flurm_systemd::write_atomically(&dir.join(name), bytes),
    };
    keep(CLUSTERS_INI, &files.clusters_ini)?;
    // flurm.toml may hold a secret, such as a token in a command.
    std::fs::set_permissions(&dir, Permissions::from_mode(0o700))
        .map_err(|error| Failure::failed(format!("cannot protect {}: {error}", dir.display())))?;
    Ok(keep(FLURM_TOML, toml.unwrap_or_default())?)
}

pub(super) fn saved_state(layout: &Layout) -> Outcome<Option<State>> {
    match StateFile::new(layout).load()?.as_deref().map(State::decode) {
        Some(Ok(state)) => Ok(Some(state)),
        None | Some(Err(StateError::Corrupt(_))) => Ok(None),
        Some(Err(newer)) => Err(Failure::failed(newer)),
    }
}

/// Waits until no other command changes the node.
pub(super) fn lock(layout: &Layout) -> Outcome<File> {
    Ok(flurm_systemd::lock(&layout.run_dir().join("agent.lock"))?)
}

/// The name under which slurmd registers.
pub(crate) fn host_name() -> Outcome<NodeName> {
    Ok(Manager::node_name()?)
}
