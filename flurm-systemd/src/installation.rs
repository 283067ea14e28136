//! The record of what is installed on a host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flurm_core::Feature;
use flurm_core::ports::PortResult;
use serde::{Deserialize, Serialize};

use crate::{Layout, StateFile};

const RECORD: &str = "installation.json";

/// What `flurm-agent install` has done to a host. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    pub(crate) config_dir: PathBuf,
    pub(crate) files: BTreeSet<PathBuf>,
    /// The directories that were made for them.
    pub(crate) directories: BTreeSet<PathBuf>,
    pub(crate) boot: Option<SiteBoot>,
    /// A node's home when it was last installed. A static or diskless node keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<Feature>,
    /// The files that lead Slurm's clients to the cluster of that home.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) slurm_confs: BTreeSet<PathBuf>,
}

/// How a node booted before it had Flurm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SiteBoot {
    pub(crate) target: String,
    /// Where /etc/systemd/system/default.target pointed, if it was there.
    pub(crate) link: Option<PathBuf>,
}

impl Installation {
    /// The installation on a host, if it has one.
    pub fn read(layout: &Layout) -> PortResult<Option<Self>> {
        StateFile::named(layout, RECORD).load_record()
    }

    /// The directory of the config that the agent reads.
    pub fn config_dir(&self) -> &Path {
        &self.config_dir
    }

    /// The files and links that Flurm owns.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// Whether the host is enrolled as a node.
    pub fn is_node(&self) -> bool {
        self.boot.is_some()
    }

    /// The home that the node was last installed with.
    pub fn home(&self) -> Option<&Feature> {
        self.home.as_ref()
    }

    pub(crate) fn save(&self, layout: &Layout) -> PortResult<()> {
        StateFile::named(layout, RECORD).save_record(self)
    }
}
