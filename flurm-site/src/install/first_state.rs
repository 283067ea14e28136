//! Finds out where a node is and where it belongs, and saves its first state.

use flurm_core::Feature;
use flurm_core::agent::State;
use flurm_core::config::{Config, Place};
use flurm_core::ports::{Clock, Host, Store, Systemd};
use flurm_systemd::{Installation, Layout, LocalHost, Manager, StateFile};

use crate::clock::SystemClock;
use crate::error::{HostRefusal, Result};
use crate::node::enrolled::saved_state;

/// Gives the node a state unless it has one.
///
/// Returns the place that it is at, and its home if the new state sends it there.
pub(super) fn ensure<'c>(
    layout: &Layout,
    manager: Option<&Manager>,
    config: &'c Config,
    home: Option<Place<'c>>,
) -> Result<(Place<'c>, Option<Feature>)> {
    let (mut booted, mut configured) = (None, None);
    if let Some(manager) = manager {
        let name = Manager::node_name()?;
        configured = manager.configured_place(config)?;
        let entered = LocalHost::new(config, &name).facts()?.entered;
        booted = entered.and_then(|feature| config.place(feature.as_str()));
        booted = booted.or(config.place_of_target(&manager.default_target()?));
    }
    if let Some(state) = saved_state(layout)? {
        let stay = state.stay();
        if let Some(other) = home.filter(|home| home.feature != stay.home()) {
            let (home, asked) = (stay.home().clone(), other.feature.clone());
            return Err(HostRefusal::HasAnotherHome { home, asked }.into());
        }
        return Ok((booted.map_or_else(|| config.find_place(stay.place().as_str()), Ok)?, None));
    }
    // A node that has lost its state may be on loan, so its place need not be its home.
    // The next check asks Slurm for that.
    let was_enrolled = Installation::read(layout)?.is_some_and(|installed| installed.is_node());
    if let Some(place) = booted.filter(|_| was_enrolled && home.is_none()) {
        return Ok((place, None));
    }
    let place = booted.or(configured).or(home).ok_or(HostRefusal::HomeUnknown)?;
    let (here, home) = (place.feature.clone(), home.unwrap_or(place).feature.clone());
    if home != here && !was_enrolled {
        return Err(HostRefusal::SlurmdIsElsewhere { place: here, asked: home }.into());
    }
    StateFile::new(layout).save(&State::enrol(home.clone(), here, SystemClock.now()).encode())?;
    Ok((place, Some(home).filter(|home| home != place.feature)))
}
