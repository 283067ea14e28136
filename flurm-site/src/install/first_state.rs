//! Finds out where a node is and where it belongs, and saves its first state.

use flurm_core::Feature;
use flurm_core::agent::State;
use flurm_core::config::{Config, Place};
use flurm_core::ports::{Clock, Host, Store, Systemd};
use flurm_systemd::{Installation, Layout, LocalHost, Manager, StateFile};

use crate::clock::SystemClock;
use crate::error::{HostRefusal, Result};
use crate::node::enrolled::saved_state;

pub(super) struct FirstState<'c> {
    /// None for a diskless node that has yet to ask Slurm.
    pub(super) place: Option<Place<'c>>,
    pub(super) home: Feature,
    /// Whether the state has only now been made.
    pub(super) is_new: bool,
}

/// Gives the node a state unless it has one. A diskless node gets none, as it may be lent.
pub(super) fn ensure<'c>(
    layout: &Layout,
    manager: Option<&Manager>,
    config: &'c Config,
    home: Option<Place<'c>>,
) -> Result<FirstState<'c>> {
    let (mut booted, mut configured) = (None, None);
    if let Some(manager) = manager {
        let name = Manager::node_name(config)?;
        configured = manager.configured_place(config)?;
        let entered = LocalHost::new(config, &name).facts()?.entered;
        booted = entered.and_then(|feature| config.place(feature.as_str()));
        booted = booted.or(config.place_of_target(&manager.default_target()?));
    }
    let installed = Installation::read(layout)?.unwrap_or_default();
    let saved = saved_state(layout)?;
    if layout.is_diskless() && (manager.is_none() || saved.is_none()) {
        let known = || config.place(installed.home()?.as_str());
        let home = home.or_else(known).or(configured).ok_or(HostRefusal::HomeUnknown)?;
        return Ok(FirstState { place: None, home: home.feature.clone(), is_new: false });
    }
    if let Some(state) = saved {
        let stay = state.stay();
        if let Some(other) = home.filter(|home| home.feature != stay.home()) {
            let (home, asked) = (stay.home().clone(), other.feature.clone());
            return Err(HostRefusal::HasAnotherHome { home, asked }.into());
        }
        let place = booted.map_or_else(|| config.find_place(stay.place().as_str()), Ok)?;
        return Ok(FirstState { place: Some(place), home: stay.home().clone(), is_new: false });
    }
    // A node that has lost its state may be on loan, so its place need not be its home.
    // The next check asks Slurm for that.
    let was_enrolled = installed.is_node();
    if let Some(place) = booted.filter(|_| was_enrolled && home.is_none()) {
        let home = installed.home().unwrap_or(place.feature).clone();
        return Ok(FirstState { place: Some(place), home, is_new: false });
    }
    let place = booted.or(configured).or(home).ok_or(HostRefusal::HomeUnknown)?;
    let (here, home) = (place.feature.clone(), home.unwrap_or(place).feature.clone());
    if home != here && !was_enrolled {
        return Err(HostRefusal::SlurmdIsElsewhere { place: here, asked: home }.into());
    }
    StateFile::new(layout).save(&State::enrol(home.clone(), here, SystemClock.now()).encode())?;
    Ok(FirstState { place: Some(place), home, is_new: true })
}
