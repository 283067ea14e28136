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
        let link = self.path(DEFAULT_TARGET_LINK).read_link().ok()?;
        Some((link.file_name()?.to_str()?.to_owned(), link))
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
