//! Where Flurm keeps things on a host.

use std::path::{Path, PathBuf};

use flurm_core::Zone;

pub(crate) const UNIT_DIR: &str = "/etc/systemd/system";
pub(crate) const DEFAULT_TARGET_LINK: &str = "/etc/systemd/system/default.target";
/// slurmd's options for the place that it may join. Without this file it does not start.
pub(crate) const SLURMD_GATE: &str = "/run/flurm/slurmd.env";

/// The file system of a host: this one, or an image that is being built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    root: PathBuf,
}

impl Layout {
    /// The host that this process runs on.
    pub fn live() -> Self {
        Self::under("/")
    }

    /// A host whose root directory is `root`.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Where this process finds what the host calls `path`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The target that the default target's link names, and where that link points.
    pub(crate) fn default_target(&self) -> Option<(String, PathBuf)> {
        target_of(&self.path(DEFAULT_TARGET_LINK))
    }

    /// Whether the host is installed as a diskless node.
    pub fn is_diskless(&self) -> bool {
        self.diskless_mark().exists()
    }

    pub(crate) fn diskless_mark(&self) -> PathBuf {
        self.state_dir().join("diskless")
    }

    /// The link that stands for a diskless node's default target. Its image must not have it.
    pub(crate) fn own_target_link(&self) -> PathBuf {
        self.run_dir().join("default.target")
    }

    /// The directory of what is this node's alone, and so has no place in an image that many share.
    pub(crate) fn node_dir(&self) -> PathBuf {
        if self.is_diskless() { self.run_dir() } else { self.state_dir() }
    }

    /// The host's time zone. `TZ` is not read, so that a time means the same whoever asks.
    pub fn zone(&self) -> Zone {
        let bytes = std::fs::read(self.path("/etc/localtime")).ok();
        bytes.and_then(|bytes| Zone::from_tzif(&bytes)).unwrap_or_else(Zone::utc)
    }

    /// The directory of what outlasts a reboot.
    pub fn state_dir(&self) -> PathBuf {
        self.path("/var/lib/flurm")
    }

    /// The directory of what holds for one boot.
    pub fn run_dir(&self) -> PathBuf {
        self.path("/run/flurm")
    }
}

/// The target that a link names, and where the link points.
pub(crate) fn target_of(link: &Path) -> Option<(String, PathBuf)> {
    let link = link.read_link().ok()?;
    Some((link.file_name()?.to_str()?.to_owned(), link))
}
