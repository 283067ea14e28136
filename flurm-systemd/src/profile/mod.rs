//! Makes a node what its place's profile says, and undoes what the last place's did.

mod firewall;
mod gpfs;
mod mounts;
mod overlay;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use flurm_core::NodeName;
use flurm_core::agent::Stay;
use flurm_core::config::{Config, Place, Profile};
use flurm_core::ports::{PortError, PortResult};
pub(crate) use mounts::verify as verify_mounts;
use overlay::{Overlay, Replacement};

use crate::Layout;
use crate::bus::Bus;
use crate::files::{self, Access, cannot};
use crate::units::{self, Content};

const MOTD: &str = "/etc/motd";
const MUNGE_KEY: &str = "/etc/munge/munge.key";
const SLURM_KEY: &str = "/etc/slurm/slurm.key";

/// Refuses a profile that could not be applied.
pub(crate) fn check(layout: &Layout, config: &Config, place: Place<'_>) -> PortResult<()> {
    for unit in units::of_place(config, place) {
        if files::read_text(&layout.path(&unit.path))?.map(Content::Text) != Some(unit.content) {
            return Err(PortError::Refused(format!(
                "{} is not as the config has it: run flurm-agent install again",
                unit.path.display()
            )));
        }
    }
    replacements(&Overlay::open(layout)?, place)?;
    firewall::check(place.profile)
}

/// Brings files and firewall in line. It changes nothing if they are.
pub(crate) fn apply(
    layout: &Layout,
    node: &NodeName,
    place: Place<'_>,
    stay: Option<&Stay>,
) -> PortResult<()> {
    let mut overlay = Overlay::open(layout)?;
    // The firewall goes first: a missing file must not leave a lent node open.
    let firewall = firewall::apply(layout, place.profile);
    let mut wanted = replacements(&overlay, place)?;
    wanted.extend(place.profile.motd.as_ref().map(|template| {
        let text = motd(template, node, place, stay);
        (MOTD.into(), Replacement::File(text.into_bytes(), Access::PUBLIC))
    }));
    set_files(&mut overlay, &wanted).and(firewall)
}

/// Gives the site back its files and firewall.
pub(crate) fn revert(layout: &Layout) -> PortResult<()> {
    set_files(&mut Overlay::open(layout)?, &[])?;
    firewall::apply(layout, &Profile::default())
}

fn set_files(overlay: &mut Overlay<'_>, wanted: &[(PathBuf, Replacement)]) -> PortResult<()> {
    let outcome = overlay.set(wanted);
    if overlay.has_changed(Path::new(MUNGE_KEY)) {
        // Not waited for: munge is ordered after the unit that this runs in.
        Bus::connect()?.restart_if_running("munge.service")?;
    }
    outcome
}

fn replacements(
    overlay: &Overlay<'_>,
    place: Place<'_>,
) -> PortResult<Vec<(PathBuf, Replacement)>> {
    let copy = |source: &Path, like: &Path| {
        let source = overlay.original(source);
        let bytes = std::fs::read(&source).map_err(cannot("read", &source))?;
        let like = Some(overlay.original(like)).filter(|path| path.exists()).unwrap_or(source);
        PortResult::Ok(Replacement::File(bytes, Access::of(&like)?))
    };
    let mut wanted = gpfs::replacements(overlay, &place.profile.mounts)?;
    for file in &place.profile.files {
        wanted.push((file.path.clone(), copy(&file.source, &file.source)?));
    }
    let access = &place.cluster.access;
    for (source, key) in [(&access.munge_key, MUNGE_KEY), (&access.slurm_key, SLURM_KEY)] {
        let Some(source) = source else { continue };
        if source == Path::new(key) {
            return Err(PortError::Refused(format!(
                "{key} changes as the node moves: name a copy of it under [cluster.{}] in flurm.toml",
                place.cluster.id
            )));
        }
        // The daemons insist on the owner and mode that their key has now.
        wanted.push((key.into(), copy(source, Path::new(key))?));
    }
    // slurmd fetches its config with auth/slurm if it finds that key, whatever the cluster uses.
    if access.munge_key.is_some() {
        wanted.push((SLURM_KEY.into(), Replacement::Nothing));
    }
    Ok(wanted)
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
