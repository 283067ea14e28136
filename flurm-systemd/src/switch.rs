//! `flurm-agent pause` and `force-return`, each kept as a file.

use std::path::PathBuf;

use flurm_core::ports::PortResult;

use crate::{Layout, files};

/// Something that an administrator has told the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Switch {
    /// Begin no move. It outlasts a reboot.
    Paused,
    /// Go home without the borrower's controller. It ends when the node has left.
    Forced,
}

impl Switch {
    fn path(self, layout: &Layout) -> PathBuf {
        match self {
            Self::Paused => layout.node_dir().join("paused"),
            Self::Forced => layout.run_dir().join("forced"),
        }
    }

    /// Whether it is on.
    pub fn is_on(self, layout: &Layout) -> bool {
        files::exists(&self.path(layout))
    }

    /// Turns it on or off.
    pub fn set(self, layout: &Layout, on: bool) -> PortResult<()> {
        let path = self.path(layout);
        if on { files::write_atomically(&path, b"") } else { files::remove(&path) }
    }
}
