//! The boot of a diskless node, up to the start of its place's target.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use flurm_core::agent::Agent;
use flurm_systemd::{Layout, Manager, StateFile};

use super::check::{CLOCK_NOT_SET, clock_is_unset};
use super::enrolled::{self, EnrolledNode};
use super::findings::Findings;
use crate::config_dir::ConfigDir;
use crate::error::Result;
use crate::warning::Warning;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Asks Slurm where this diskless node belongs, for as long as that takes, and goes there.
///
/// `warn` hears why it waits, whenever the reason changes.
pub fn boot(config_dir: &ConfigDir, mut warn: impl FnMut(Warning)) -> Result {
    let mut pause = FIRST_PAUSE;
    loop {
        // The config may be on its way, or the controller that knows the node's name.
        let waiting = try_once(config_dir).unwrap_or_else(|error| Some(error.to_string()));
        let is_done = waiting.is_none();
        let new = Findings { waiting, warnings: Vec::new() }.save(&Layout::live())?;
        if is_done {
            return Ok(());
        }
        new.waiting.map(Warning::AgentWaits).into_iter().for_each(&mut warn);
        // Nodes that boot together must not ask together when their controller comes back.
        let spread = (RandomState::new().hash_one(pause) % 1000) as u32;
        std::thread::sleep(pause + pause * spread / 1000);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Gives what the node waits for, unless it is on its way to its place.
fn try_once(config_dir: &ConfigDir) -> Result<Option<String>> {
    let _lock = enrolled::lock(&Layout::live())?;
    let (node, manager) = (EnrolledNode::open(config_dir)?, Manager::connect()?);
    if clock_is_unset(&node, &manager)? {
        return Ok(Some(CLOCK_NOT_SET.into()));
    }
    let (config, host, store) = (&node.site.config, node.host(), StateFile::new(&node.layout));
    let report = Agent::new(config, &node.name, node.ports(&manager, &host, &store)).locate();
    let Some(state) = report.state else {
        return Ok(Some(report.waiting.map(|it| it.to_string()).unwrap_or_default()));
    };
    manager.enter(config, config.find_place(state.boot_place().as_str())?)?;
    Ok(None)
}
