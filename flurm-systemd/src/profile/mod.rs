//! Makes a node what its place's profile says, and undoes what the last place's did.

mod firewall;
mod firewalld;
mod gpfs;
mod keys;
mod mount_table;
mod mounts;
mod nftables;
mod overlay;
mod programs;
mod sources;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use firewall::FirewallChanges;
pub(crate) use firewall::start_keeper;
use flurm_core::agent::Stay;
use flurm_core::config::{Config, FileOverride, Place, Profile, fill_motd};
use flurm_core::ports::{PortError, PortResult};
use flurm_core::{NodeName, Zone};
use flurm_os::Access;
use overlay::{Overlay, Replacement};
use sources::Source;

use crate::bus::Bus;
use crate::files;
use crate::{Installation, Layout, slurm_conf, trust, units};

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
    let wanted = replacements(layout, &Overlay::look(layout)?, place, |path, owners| {
        sources::refresh(layout, path, owners)
    });
    wanted.into_iter().try_for_each(|replacement| replacement.map(drop))?;
    if let Some(file) = &profile.nftables {
        nftables::check(layout, file)?;
    }
    if let Some(ca) = &place.cluster.access.tls_ca {
        sources::refresh(layout, ca, &[trust::slurm_user(place.cluster)])?;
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
    let mut outcome = firewall::set(layout, place.profile);
    let mut wanted = Vec::new();
    for replacement in
        replacements(layout, &overlay, place, |path, owners| sources::read(layout, path, owners))
    {
        outcome = outcome.and(replacement.map(|it| wanted.push(it)));
    }
    wanted.extend(place.profile.motd.as_ref().map(|template| {
        let text = motd(template, node, place, stay, &layout.zone());
        (MOTD.into(), Replacement::File(text.into_bytes(), Access::PUBLIC))
    }));
    let written = overlay.set(&wanted);
    if overlay.has_changed(Path::new(keys::MUNGE_KEY)) {
        // Not waited for: munge is ordered after the unit that this runs in.
        Bus::connect()?.restart_if_running("munge.service")?;
    }
    outcome.and(written)
}

/// Refuses unless the mounts and units, which systemd and GPFS bring up, are in force.
pub(crate) fn verify(profile: &Profile) -> PortResult<()> {
    mounts::verify(&profile.mounts).and_then(|()| programs::verify(profile))
}

/// Gives the site back its files and firewall. The keys stay those of the cluster that it is in.
pub(crate) fn revert(layout: &Layout) -> PortResult<()> {
    let mut overlay = Overlay::open(layout)?;
    keys::ALL.into_iter().try_for_each(|key| overlay.keep_for_good(Path::new(key)))?;
    overlay.set(&[])?;
    firewall::set(layout, &Profile::default())
}

/// Puts back the firewall that was last applied in this boot, if there is one.
pub(crate) fn keep_firewall(layout: &Layout) -> PortResult<bool> {
    let _lock = Overlay::lock(layout)?;
    firewall::keep(layout)
}

pub(crate) fn kept_edits(layout: &Layout) -> PortResult<Vec<String>> {
    let line = |(copy, path): (&Path, &Path)| {
        let (copy, path) = (copy.display(), path.display());
        format!(
            "{path} was edited while a profile replaced it, and the edit is kept as {copy}: \
             take from it what should stay, and remove it"
        )
    };
    Ok(Overlay::look(layout)?.edits().map(line).collect())
}

fn replacements(
    layout: &Layout,
    overlay: &Overlay<'_>,
    place: Place<'_>,
    read: impl Fn(&Path, &[&str]) -> PortResult<Source>,
) -> Vec<PortResult<Wanted>> {
    let copy = |file: &FileOverride| {
        let owner = file.owner.as_deref();
        let Source { bytes, access } = read(&overlay.original(&file.source), owner.as_slice())?;
        Ok((file.path.clone(), Replacement::File(bytes, access)))
    };
    let mut wanted: Vec<_> = match gpfs::replacements(overlay, &place.profile.mounts) {
        Ok(files) => files.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    wanted.extend(place.profile.files.iter().map(copy));
    match slurm_conf::to_set_aside(layout, place) {
        Ok(paths) => wanted.extend(paths.into_iter().map(|it| Ok((it, Replacement::SetAside)))),
        Err(error) => wanted.push(Err(error)),
    }
    wanted.extend(keys::replacements(overlay, place.cluster, &read));
    wanted
}

fn motd(
    template: &str,
    node: &NodeName,
    place: Place<'_>,
    stay: Option<&Stay>,
    zone: &Zone,
) -> String {
    let until = stay.and_then(Stay::until);
    let values = [
        ("node", node.to_string()),
        ("cluster", place.cluster.id.to_string()),
        ("feature", place.feature.to_string()),
        ("home", stay.map_or(place.feature, Stay::home).to_string()),
        ("until", until.map_or("further notice".into(), |time| zone.show(time))),
    ];
    let text = fill_motd(template, &values);
    format!("{}\n", text.trim_end_matches('\n'))
}
