//! A static node's own slurm.conf, which would lead its clients home while it is lent.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flurm_core::config::{Config, Place};
use flurm_core::ports::{PortError, PortResult};

use crate::layout::UNIT_DIR;
use crate::{Installation, Layout, files};

/// Where the usual builds of Slurm look for it.
const USUAL: [&str; 3] =
    ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf"];

/// Where the clients may look for one, unless every profile sets that file.
fn candidates(config: &Config) -> impl Iterator<Item = PathBuf> {
    let clients = config.clusters().iter().filter_map(|it| it.access.scontrol.as_deref());
    let own = clients.filter_map(|it| Some(it.ancestors().nth(2)?.join("etc/slurm.conf")));
    let is_replaced = |path: &PathBuf| {
        config.places().all(|place| place.profile.files.iter().any(|it| it.path == *path))
    };
    USUAL.into_iter().map(PathBuf::from).chain(own).filter(move |path| !is_replaced(path))
}

/// Those that the host has. A link to what slurmd has fetched follows the node, and does not count.
pub(crate) fn present(layout: &Layout, config: &Config) -> BTreeSet<PathBuf> {
    let is_there = |path: &PathBuf| files::exists(&layout.path(path)) && !is_fetched(layout, path);
    candidates(config).filter(is_there).collect()
}

/// Those that an image has, or may be given at boot.
pub(crate) fn expected(layout: &Layout, config: &Config) -> BTreeSet<PathBuf> {
    let has_directory = |path: &PathBuf| path.parent().is_some_and(|it| layout.path(it).is_dir());
    candidates(config).filter(|path| has_directory(path) && !is_fetched(layout, path)).collect()
}

fn is_fetched(layout: &Layout, path: &Path) -> bool {
    layout.path(path).read_link().is_ok_and(|target| {
        target.ends_with("run/slurm/conf/slurm.conf") || target.ends_with("conf-cache/slurm.conf")
    })
}

/// The files that must be out of the way at `place`.
pub(crate) fn to_set_aside(layout: &Layout, place: Place<'_>) -> PortResult<BTreeSet<PathBuf>> {
    let Installation { home, mut slurm_confs, .. } =
        Installation::read(layout)?.unwrap_or_default();
    if home.is_none_or(|home| place.cluster.features.contains(&home)) {
        return Ok(BTreeSet::new());
    }
    slurm_confs.retain(|path| place.profile.files.iter().all(|it| it.path != *path));
    let mut present = slurm_confs.iter().filter(|path| files::exists(&layout.path(path)));
    present.try_for_each(|path| require_local(layout, path))?;
    Ok(slurm_confs)
}

/// Refuses a file that other hosts may share: setting it aside would take it from them all.
pub(crate) fn require_local(layout: &Layout, path: &Path) -> PortResult<()> {
    let directory = path.parent().unwrap_or(path);
    let device = |path: &Path| layout.path(path).metadata().map(|it| it.dev()).ok();
    if device(directory) == device(Path::new(UNIT_DIR)) {
        return Ok(());
    }
    let directory = directory.display();
    Err(PortError::Refused(format!(
        "{} must be out of the way during a loan, and {directory} is on another file system than \
         /etc, which other hosts may share; make {directory} a directory of the node's own, with \
         links to the shared files",
        path.display()
    )))
}

/// Whether the usual places have one, so that Slurm's clients read no cluster's but home's.
pub(crate) fn is_in_place(layout: &Layout) -> bool {
    let is_own = |path: &Path| files::exists(&layout.path(path)) && !is_fetched(layout, path);
    USUAL.iter().map(Path::new).any(is_own)
}

/// Whether a file is surely a whole slurm.conf, and not some lines that a tool meant to add.
pub(crate) fn is_whole(path: &Path) -> bool {
    let text = files::read_text(path).ok().flatten().unwrap_or_default().to_ascii_lowercase();
    let has = |key: &str| text.lines().any(|line| line.trim_start().starts_with(key));
    has("clustername") && (has("slurmctldhost") || has("controlmachine"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_lines_never_pass_for_the_whole_file() {
        let dir = tempfile::tempdir().unwrap();
        let counts = |text| {
            std::fs::write(dir.path().join("conf"), text).unwrap();
            is_whole(&dir.path().join("conf"))
        };
        assert!(!counts("Include /etc/slurm/extra.conf\n") && !counts("ClusterName=a\n"));
        assert!(counts("clustername=a\n  SlurmctldHost=ctl\n"));
    }
}
