//! What the last check of this boot found.

use std::path::PathBuf;

use flurm_core::ports::PortResult;
use flurm_systemd::Layout;
use serde::{Deserialize, Serialize};

/// It is kept for `flurm-status`, and so that the journal gets each message only once.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub(crate) waiting: Option<String>,
    pub(crate) warnings: Vec<String>,
}

impl Findings {
    pub(crate) fn last(layout: &Layout) -> Self {
        flurm_systemd::read_json_or_default(&path(layout))
    }

    /// Saves them, and returns those that the check before did not have.
    pub(crate) fn save(mut self, layout: &Layout) -> PortResult<Self> {
        let last = Self::last(layout);
        if self != last {
            flurm_systemd::write_json(&path(layout), &self)?;
        }
        self.warnings.retain(|it| !last.warnings.contains(it));
        self.waiting.take_if(|it| last.waiting.as_ref() == Some(it));
        Ok(self)
    }
}

fn path(layout: &Layout) -> PathBuf {
    layout.run_dir().join("findings.json")
}
