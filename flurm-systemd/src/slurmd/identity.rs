//! Who slurmd is: the name that it registers under, and the certificate that its cluster signed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flurm_core::ports::{PortError, PortResult};
use flurm_core::{ClusterId, NodeName};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::{Layout, StateFile, files};

/// While slurmd runs, this points to a directory in its `SlurmdSpoolDir`.
const CONF_LINK: &str = "/run/slurm/conf";
/// Slurm falls back on the older copy.
const CERTIFICATE_FILES: [&str; 3] = ["certmgr_state", "certmgr_state.old", "certmgr_state.new"];

/// What slurmd was last started as. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) node: Option<NodeName>,
    cluster: Option<ClusterId>,
    spool_dirs: BTreeSet<PathBuf>,
}

impl Identity {
    /// All of it can be learnt again, so a record that cannot be read counts as none.
    pub(super) fn last(layout: &Layout) -> Self {
        file(layout).load_record().ok().flatten().unwrap_or_default()
    }

    /// Notes where the running slurmd keeps its certificate, which no file says once it has stopped.
    pub(crate) fn note_spool_dir(layout: &Layout) -> PortResult<()> {
        let Ok(cache) = layout.path(CONF_LINK).read_link() else { return Ok(()) };
        let mut identity = Self::last(layout);
        match cache.parent().is_some_and(|dir| identity.spool_dirs.insert(dir.to_owned())) {
            true => file(layout).save_record(&identity),
            false => Ok(()),
        }
    }

    /// Prepares a start in `cluster`. slurmd would show it another cluster's certificate until
    /// that is due for renewal, so the certificate goes, and slurmd asks for a new one.
    pub(super) fn assume(layout: &Layout, node: NodeName, cluster: &ClusterId) -> PortResult<()> {
        let last = Self::last(layout);
        if last.cluster.as_ref().is_some_and(|it| it != cluster) {
            for dir in last.spool_dirs.iter().map(|dir| layout.path(dir)) {
                CERTIFICATE_FILES.iter().try_for_each(|name| files::remove(&dir.join(name)))?;
            }
        }
        let next = Self { node: Some(node), cluster: Some(cluster.clone()), ..last.clone() };
        if next == last { Ok(()) } else { file(layout).save_record(&next) }
    }
}

fn file(layout: &Layout) -> StateFile {
    StateFile::named(layout, "slurmd.json")
}

/// As `slurmd -Z` does: `-N`, or else the whole host name, with its domain if it has one.
pub(crate) fn node_name(options: &Options) -> PortResult<NodeName> {
    let system = rustix::system::uname();
    let host_name = system.nodename().to_string_lossy();
    options.node_name().unwrap_or(&host_name).parse().map_err(|error| {
        PortError::Refused(format!("{error}; correct the host name, or -N in SLURMD_OPTIONS"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_stays_in_its_cluster() {
        let root = tempfile::tempdir().unwrap();
        let layout = Layout::under(root.path());
        let state = ["/spool/certmgr_state", "/spool/certmgr_state.old"].map(|it| layout.path(it));
        let start_in = |cluster: &str| {
            Identity::assume(&layout, "n1".parse().unwrap(), &cluster.parse().unwrap()).unwrap();
            state.iter().filter(|path| path.exists()).count()
        };
        state.iter().for_each(|path| files::write_atomically(path, b"signed").unwrap());
        files::link(&layout.path(CONF_LINK), "/spool/conf-cache".as_ref()).unwrap();
        Identity::note_spool_dir(&layout).unwrap();
        files::remove(&layout.path(CONF_LINK)).unwrap();

        assert_eq!([start_in("offline"), start_in("offline"), start_in("online")], [2, 2, 0]);
    }

    #[test]
    fn the_record_keeps_its_format() {
        let golden = include_str!("../../tests/golden/slurmd-v1.json");
        crate::store::tests::is_written_as::<Identity>(golden);
    }
}
