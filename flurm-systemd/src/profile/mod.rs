//! Makes a node what its place's profile says, and undoes what the last place's did.

mod firewalld;
mod gpfs;
mod keys;
mod mounts;
mod nftables;
mod overlay;
mod programs;
mod sources;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use flurm_core::NodeName;
use flurm_core::agent::Stay;
use flurm_core::config::{Config, FileOverride, Place, Profile};
use flurm_core::ports::{PortError, PortResult};
use overlay::{Overlay, Replacement};
use sources::Source;

use crate::bus::Bus;
use crate::files::{self, Access};
use crate::{Installation, Layout, units};

const MOTD: &str = "/etc/motd";

type Wanted = (PathBuf, Replacement);

/// Refuses a profile that could not be applied.
pub(crate) fn check(layout: &Layout, config: &Config, place: Place<'_>) -> PortResult<()> {
    let outdated = |path: &Path, how: &str| {
        Err(PortError::Refused(format!(
            "{} is {how}: run flurm-agent install again",
            path.display()
        )))
    };
    let installed = Installation::read(layout)?.unwrap_or_default();
    if let Some(lost) = installed.files().find(|path| !files::exists(&layout.path(path))) {
        return outdated(lost, "missing");
    }
    for unit in units::of_place(config, place) {
        if !unit.is_in_place(layout)? {
            return outdated(&unit.path, "not as the config has it");
        }
    }
    check_parts(layout, place)
}

/// The same, apart from Flurm's own units.
pub(crate) fn check_parts(layout: &Layout, place: Place<'_>) -> PortResult<()> {
    let profile = place.profile;
    let wanted =
        replacements(&Overlay::look(layout)?, place, |path| sources::refresh(layout, path));
    wanted.into_iter().try_for_each(|replacement| replacement.map(drop))?;
    if let Some(file) = &profile.nftables {
        sources::refresh(layout, file)?;
        nftables::check(file)?;
    }
    if let Some(ca) = &place.cluster.access.tls_ca {
        sources::refresh(layout, ca)?;
    }
    profile.firewalld_zone.as_deref().map_or(Ok(()), firewalld::check)?;
    programs::check(layout, profile)
}

/// Brings files and firewall in line, each as far as it can. It changes nothing if they are.
pub(crate) fn apply(
    layout: &Layout,
    node: &NodeName,
    place: Place<'_>,
    stay: Option<&Stay>,
) -> PortResult<()> {
    let mut overlay = Overlay::open(layout)?;
    let mut outcome = set_firewall(layout, place.profile);
    let mut wanted = Vec::new();
    for replacement in replacements(&overlay, place, |path| sources::read(layout, path)) {
        outcome = outcome.and(replacement.map(|it| wanted.push(it)));
    }
    wanted.extend(place.profile.motd.as_ref().map(|template| {
        let text = motd(template, node, place, stay);
        (MOTD.into(), Replacement::File(text.into_bytes(), Access::PUBLIC))
    }));
    let written = overlay.set(&wanted);
    if overlay.has_changed(Path::new(keys::MUNGE_KEY)) {
        // Not waited for: munge is ordered after the unit that this runs in.
        Bus::connect()?.restart_if_running("munge.service")?;
    }
    outcome.and(written)
}

/// Refuses unless what is not Flurm's to apply is in force.
pub(crate) fn verify(profile: &Profile) -> PortResult<()> {
    mounts::verify(&profile.mounts).and_then(|()| programs::verify(profile))
}

/// Gives the site back its files and firewall. The keys stay those of the cluster that it is in.
pub(crate) fn revert(layout: &Layout) -> PortResult<()> {
    let mut overlay = Overlay::open(layout)?;
    keys::ALL.into_iter().try_for_each(|key| overlay.keep_for_good(Path::new(key)))?;
    overlay.set(&[])?;
    set_firewall(layout, &Profile::default())
}

fn set_firewall(layout: &Layout, profile: &Profile) -> PortResult<()> {
    let rules = nftables::apply(layout, profile.nftables.as_deref());
    rules.and(firewalld::apply(layout, profile.firewalld_zone.as_deref()))
}

fn replacements(
    overlay: &Overlay<'_>,
    place: Place<'_>,
    read: impl Fn(&Path) -> PortResult<Source>,
) -> Vec<PortResult<Wanted>> {
    let copy = |file: &FileOverride| {
        let Source { bytes, access } = read(&overlay.original(&file.source))?;
        Ok((file.path.clone(), Replacement::File(bytes, access)))
    };
    let mut wanted: Vec<_> = match gpfs::replacements(overlay, &place.profile.mounts) {
        Ok(files) => files.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    wanted.extend(place.profile.files.iter().map(copy));
    wanted.extend(keys::replacements(overlay, place.cluster, &read));
    wanted
}

fn motd(template: &str, node: &NodeName, place: Place<'_>, stay: Option<&Stay>) -> String {
    let until = stay.and_then(Stay::until);
    let text = template
        .replace("{node}", node.as_str())
        .replace("{cluster}", place.cluster.id.as_str())
        .replace("{feature}", place.feature.as_str())
        .replace("{home}", stay.map_or(place.feature, Stay::home).as_str())
        .replace("{until}", &until.map_or("further notice".into(), |time| time.to_string()));
    format!("{}\n", text.trim_end_matches('\n'))
}
