//! A profile's firewall, which the site's own tools may undo at any time.
//!
//! `systemctl reload nftables` flushes every table. So while a profile has a firewall, a service
//! waits for the kernel to report any change of the rules, and puts back what is missing.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flurm_core::config::Profile;
use flurm_core::ports::{PortError, PortResult};
use rustix::io::Errno;
use rustix::net::netlink::{NETFILTER, SocketAddrNetlink};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, bind, recv, socket_with};
use serde::{Deserialize, Serialize};

use super::{firewalld, nftables};
use crate::bus::{Bus, Mode};
use crate::{Installation, Layout, files, units};

/// The bit of `NFNLGRP_NFTABLES`.
const NFTABLES_GROUP: u32 = 1 << 6;
/// Bounds the cost of a site whose rules change all the time.
const PAUSE: Duration = Duration::from_millis(50);

/// What was last asked for in this boot. The service goes by this, so it never races a move.
#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
struct Wanted {
    nftables: Option<PathBuf>,
    zone: Option<String>,
    except: Vec<String>,
}

impl Wanted {
    fn path(layout: &Layout) -> PathBuf {
        layout.run_dir().join("firewall.json")
    }

    fn of(profile: &Profile) -> Self {
        let (nftables, zone) = (profile.nftables.clone(), profile.firewalld_zone.clone());
        Self { nftables, zone, except: profile.firewalld_except.clone() }
    }

    fn last(layout: &Layout) -> PortResult<Self> {
        let bytes = files::read(&Self::path(layout))?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    fn is_any(&self) -> bool {
        self.nftables.is_some() || self.zone.is_some()
    }

    fn apply(&self, layout: &Layout) -> PortResult<()> {
        let rules = nftables::apply(layout, self.nftables.as_deref());
        rules.and(firewalld::apply(layout, self.zone.as_deref(), &self.except))
    }
}

pub(super) fn set(layout: &Layout, profile: &Profile) -> PortResult<()> {
    let wanted = Wanted::of(profile);
    if wanted != Wanted::last(layout)? {
        let bytes = serde_json::to_vec(&wanted).unwrap_or_default();
        files::write_atomically(&Wanted::path(layout), &bytes)?;
    }
    wanted.apply(layout)
}

pub(super) fn keep(layout: &Layout) -> PortResult<bool> {
    let wanted = Wanted::last(layout)?;
    if wanted.is_any() { wanted.apply(layout).map(|()| true) } else { Ok(false) }
}

/// Has the service run if the profile has a firewall. It ends by itself once there is none.
pub(crate) fn start_keeper(layout: &Layout, profile: &Profile) -> PortResult<()> {
    // Between an upgrade and its `install --refresh` there is no such unit.
    let is_the_unit = |path: &Path| path.ends_with(units::FIREWALL_SERVICE);
    let is_installed = |it: Installation| it.files().any(is_the_unit);
    if !Wanted::of(profile).is_any() || !Installation::read(layout)?.is_some_and(is_installed) {
        return Ok(());
    }
    Bus::connect()?.start(units::FIREWALL_SERVICE, Mode::Replace).map(drop)
}

/// The kernel's reports of changes to nftables, which firewalld and iptables use too.
#[derive(Debug)]
pub struct FirewallChanges(OwnedFd);

impl FirewallChanges {
    /// Begins to collect them. It needs root.
    pub fn listen() -> PortResult<Self> {
        let (family, kind) = (AddressFamily::NETLINK, SocketType::RAW);
        let socket =
            socket_with(family, kind, SocketFlags::CLOEXEC, Some(NETFILTER)).map_err(deaf)?;
        bind(&socket, &SocketAddrNetlink::new(0, NFTABLES_GROUP)).map_err(deaf)?;
        Ok(Self(socket))
    }

    /// Waits until there has been a change since the last call. What changed is not looked at.
    pub fn wait(&self) -> PortResult<()> {
        std::thread::sleep(PAUSE);
        let mut flags = RecvFlags::empty();
        loop {
            match recv(&self.0, &mut [0_u8; 1], flags) {
                // An overflow of the socket also means that something has changed.
                Ok(_) | Err(Errno::NOBUFS) => flags = RecvFlags::DONTWAIT,
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => return Ok(()),
                Err(error) => return Err(deaf(error)),
            }
        }
    }
}

fn deaf(error: Errno) -> PortError {
    PortError::Refused(format!("cannot listen for changes of the firewall: {error}"))
}
