//! The node's own keys, which are those of the cluster that it is in.

use std::path::{Path, PathBuf};

use flurm_core::config::Cluster;
use flurm_core::ports::{PortError, PortResult};
use flurm_os::Access;

use super::Wanted;
use super::overlay::{Overlay, Replacement};
use super::sources::Source;
use crate::trust;

pub(super) const MUNGE_KEY: &str = "/etc/munge/munge.key";
const SLURM_KEY: &str = "/etc/slurm/slurm.key";
const SLURM_JWKS: &str = "/etc/slurm/slurm.jwks";
pub(super) const ALL: [&str; 3] = [MUNGE_KEY, SLURM_KEY, SLURM_JWKS];

pub(super) fn replacements(
    overlay: &Overlay<'_>,
    cluster: &Cluster,
    read: impl Fn(&Path, &[&str]) -> PortResult<Source>,
) -> Vec<PortResult<Wanted>> {
    let keys = &cluster.access;
    // slurmd takes slurm.jwks before slurm.key, and either before munge, whatever the cluster uses.
    let (source, path, hidden): (_, _, &[&str]) =
        match (&keys.slurm_jwks, &keys.slurm_key, &keys.munge_key) {
            (Some(source), _, _) => (source, SLURM_JWKS, &[]),
            (_, Some(source), _) => (source, SLURM_KEY, &[SLURM_JWKS]),
            (_, _, Some(source)) => (source, MUNGE_KEY, &[SLURM_KEY, SLURM_JWKS]),
            (None, None, None) => return Vec::new(),
        };
    let key = || {
        if ALL.iter().any(|own| source == Path::new(own)) {
            return Err(PortError::Refused(format!(
                "{} changes as the node moves: name a copy of it under [cluster.{}] in flurm.toml",
                source.display(),
                cluster.id
            )));
        }
        // The daemons' own users hold these keys anyway.
        let owners = ["munge", trust::slurm_user(cluster)];
        let Source { bytes, access } = read(&overlay.original(source), &owners)?;
        // The daemons insist on the owner and mode that their key has now, and on its being private.
        let private = Access { mode: access.mode & !0o007, ..access };
        let access = Access::of(&overlay.original(Path::new(path))).unwrap_or(private);
        Ok((path.into(), Replacement::File(bytes, access)))
    };
    let hide = |path: &&str| Ok((PathBuf::from(path), Replacement::Nothing));
    hidden.iter().map(hide).chain([key()]).collect()
}
