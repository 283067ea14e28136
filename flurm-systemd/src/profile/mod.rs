//! Makes a node what its place's profile says, and undoes what the last place's did.

mod firewalld;
mod gpfs;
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
use flurm_core::config::{Config, Place, Profile};
use flurm_core::ports::{PortError, PortResult};
use overlay::{Overlay, Replacement};
use sources::Source;

use crate::bus::Bus;
use crate::files::{self, Access};
use crate::{Installation, Layout, units};

const MOTD: &str = "/etc/motd";
const MUNGE_KEY: &str = "/etc/munge/munge.key";
const SLURM_KEY: &str = "/etc/slurm/slurm.key";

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
    let profile = place.profile;
    let wanted =
        replacements(&Overlay::look(layout)?, place, |path| sources::refresh(layout, path));
    wanted.into_iter().try_for_each(|replacement| replacement.map(drop))?;
    if let Some(file) = &profile.nftables {
        sources::refresh(layout, file)?;
        nftables::check(file)?;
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
    if overlay.has_changed(Path::new(MUNGE_KEY)) {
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
    [MUNGE_KEY, SLURM_KEY].into_iter().try_for_each(|key| overlay.keep_for_good(Path::new(key)))?;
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
    let (profile, keys) = (place.profile, &place.cluster.access);
    let copy = |source: &Path, path: &Path, access: Option<Access>| {
        let source = read(&overlay.original(source))?;
        Ok((path.to_owned(), Replacement::File(source.bytes, access.unwrap_or(source.access))))
    };
    let key = |source: &PathBuf, path: &str| {
        if source == Path::new(path) {
            return Err(PortError::Refused(format!(
                "{path} changes as the node moves: name a copy of it under [cluster.{}] in flurm.toml",
                place.cluster.id
            )));
        }
        // The daemons insist on the owner and mode that their key has now.
        copy(source, Path::new(path), Access::of(&overlay.original(Path::new(path))).ok())
    };

    let mut wanted: Vec<_> = match gpfs::replacements(overlay, &profile.mounts) {
        Ok(files) => files.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    wanted.extend(profile.files.iter().map(|file| copy(&file.source, &file.path, None)));
    wanted.extend(keys.slurm_key.iter().map(|source| key(source, SLURM_KEY)));
    if let Some(source) = &keys.munge_key {
        // slurmd fetches its config with auth/slurm if it finds that key, whatever the cluster uses.
        wanted.extend([key(source, MUNGE_KEY), Ok((SLURM_KEY.into(), Replacement::Nothing))]);
    }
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
