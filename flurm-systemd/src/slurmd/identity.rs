//! Who slurmd is: the name that it registers under, and the certificate that its cluster signed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flurm_core::ports::{PortError, PortResult};
use flurm_core::{ClusterId, NodeName, Span};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::{Layout, StateFile, command, files, slurm_conf};

/// While slurmd runs, this points to a directory in its `SlurmdSpoolDir`.
const CONF_LINK: &str = "/run/slurm/conf";
/// Slurm falls back on the older copy.
const CERTIFICATE_FILES: [&str; 3] = ["certmgr_state", "certmgr_state.old", "certmgr_state.new"];

const CLIENT_TIMEOUT: Span = Span::from_secs(30);

/// What slurmd was last started as. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) node: Option<NodeName>,
    cluster: Option<ClusterId>,
    spool_dirs: BTreeSet<PathBuf>,
    /// The host name under which slurm.conf was found to list `node`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    listed_as: Option<String>,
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
    StateFile::of_node(layout, "slurmd.json")
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// As slurmd does: `-N`, or else the whole host name, or for a static node what slurm.conf calls it.
pub(super) fn node_name(options: &Options, scontrol: Option<&Path>) -> PortResult<NodeName> {
    let name = match options.node_name() {
        Some(name) => name.to_owned(),
        None if options.is_static() => return listed_name(options, scontrol),
        None => host_name(),
    };
    name.parse().map_err(|error| {
        PortError::Refused(format!("{error}; correct the host name, or -N in SLURMD_OPTIONS"))
    })
}

/// It is remembered, since slurm.conf is out of the way during a loan.
fn listed_name(options: &Options, scontrol: Option<&Path>) -> PortResult<NodeName> {
    let (layout, host) = (Layout::live(), host_name());
    let last = Identity::last(&layout);
    let known = last.node.clone().filter(|_| last.listed_as.as_ref() == Some(&host));
    if let Some(name) = known.clone().filter(|_| !slurm_conf::is_in_place(&layout)) {
        return Ok(name);
    }
    match look_up(&host, options, scontrol) {
        Ok(name) if Some(&name) != known.as_ref() => {
            let (node, listed_as) = (Some(name.clone()), Some(host));
            // Without root it is found again next time.
            let _ = file(&layout).save_record(&Identity { node, listed_as, ..last });
            Ok(name)
        }
        // A tool may have put a part of the file there.
        found => found.or_else(|error| known.ok_or(error)),
    }
}

fn look_up(host: &str, options: &Options, scontrol: Option<&Path>) -> PortResult<NodeName> {
    for candidate in host.split_once('.').map(|(short, _)| short).into_iter().chain([host]) {
        let mut client = flurm_os::clean_command(scontrol.unwrap_or("scontrol".as_ref()));
        client.args(["show", "aliases", candidate]).envs(options.config_source());
        let names = command::output(&mut client, CLIENT_TIMEOUT).map_err(|error| {
            PortError::Refused(format!(
                "slurmd runs without -Z, and its slurm.conf cannot be read ({error}); mend that \
                 file, or give slurmd -N NAME in SLURMD_OPTIONS"
            ))
        })?;
        if let Some(name) = names.split_whitespace().find_map(|it| it.parse::<NodeName>().ok()) {
            return Ok(name);
        }
    }
    Err(PortError::Refused(format!(
        "slurmd runs without -Z, and slurm.conf has no node with the host name {host}; add its \
         NodeName line, or give slurmd -N NAME in SLURMD_OPTIONS"
    )))
}

/// The name of a node of which nothing else is known.
pub(super) fn fallback_name() -> PortResult<NodeName> {
    host_name()
        .parse()
        .map_err(|error| PortError::Refused(format!("{error}; correct the host name")))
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
