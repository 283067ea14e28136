//! What is installed into: this host, or an image.

use std::path::PathBuf;

use flurm_systemd::{Layout, Manager};

use crate::error::{HostRefusal, Result};

/// Where Flurm's units go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The host that this process runs on.
    ThisHost,
    /// The image under this directory. Nothing is started, and nothing in it is run.
    Image(PathBuf),
}

impl Target {
    pub(super) fn layout(&self) -> Result<Layout> {
        match self {
            Self::ThisHost => Ok(Layout::live()),
            Self::Image(root) if root.is_dir() => Ok(Layout::under(root)),
            Self::Image(root) => Err(HostRefusal::NotADirectory(root.clone()).into()),
        }
    }

    /// An image has no running systemd.
    pub(super) fn manager(&self) -> Result<Option<Manager>> {
        Ok((*self == Self::ThisHost).then(Manager::connect).transpose()?)
    }
}
