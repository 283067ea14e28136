//! What Flurm's systemd units call, besides the check.

use std::os::fd::AsFd;

use flurm_systemd::{FirewallChanges, LocalHost, Manager};
use rustix::net::{RecvFlags, recv};

use super::enrolled::EnrolledNode;
use crate::config_dir::ConfigDir;
use crate::error::Result;
use crate::warning::Warning;

/// More than a socket's buffer holds. It ends the reading during a flood.
const MAX_DATAGRAMS: usize = 10_000;

/// Applies the profile of a feature, whose target is starting.
pub fn enter(config_dir: &ConfigDir, feature: &str) -> Result {
    // No lock is taken: a check that switches without a reboot holds it, and waits for this.
    let node = EnrolledNode::open(config_dir)?;
    let place = node.site.config.find_place(feature)?;
    let state = node.state().ok().flatten();
    Ok(node.host().enter(place, state.as_ref().and_then(|state| state.stay_at(place.feature)))?)
}

/// Gives the next start of slurmd what the site has changed in `SLURMD_OPTIONS`.
pub fn refresh_slurmd_options(config_dir: &ConfigDir) -> Result {
    Ok(Manager::connect()?.refresh_slurmd_options(&EnrolledNode::open(config_dir)?.site.config)?)
}

/// Puts the profile's firewall back whenever it is undone. Runs for as long as the profile has one.
pub fn keep_firewall(mut warn: impl FnMut(Warning)) -> Result {
    let (changes, mut was_in_force) = (FirewallChanges::listen()?, true);
    loop {
        let kept = LocalHost::keep_firewall();
        match &kept {
            Ok(false) => return Ok(()),
            // The check tries again, and closes the node if it fails too.
            Err(error) if was_in_force => {
                warn(Warning::FirewallLost(error.clone()));
                Manager::connect()?.check_again()?;
            }
            _ => {}
        }
        was_in_force = kept.is_ok();
        changes.wait()?;
    }
}

/// Discards the wake-ups that wait on `socket`, unread, and has systemd start a check.
///
/// A descriptor that is no socket counts as one with no wake-ups.
pub fn wake(socket: impl AsFd) -> Result {
    for _ in 0..MAX_DATAGRAMS {
        if recv(&socket, &mut [0_u8; 1], RecvFlags::DONTWAIT).is_err() {
            break;
        }
    }
    Ok(Manager::connect()?.start_check()?)
}
