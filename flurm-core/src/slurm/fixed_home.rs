//! The moves that a static or a diskless node cannot make.

use crate::config::Place;
use crate::{ClusterId, Feature};

/// Why a node whose home is written in slurm.conf or in its image cannot make a move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum FixedHome {
    #[error(
        "a static node cannot move for good by a booking: take its NodeName line out of the \
         slurm.conf of {from}, put it with Feature={to},flurm in that of {cluster}, point its slurmd \
         there, and on the node run flurm-agent uninstall, then install --home {to}"
    )]
    StaticForGood { from: ClusterId, cluster: ClusterId, to: Feature },
    #[error(
        "a static node cannot move inside its cluster: in its NodeName line in the slurm.conf of \
         {cluster}, change Feature={home} to Feature={to}, reconfigure, and on the node run flurm-agent \
         uninstall, then install --home {to}"
    )]
    StaticInside { cluster: ClusterId, home: Feature, to: Feature },
    #[error(
        "a diskless node has its home from its image: to move it for good, boot it from one made \
         with flurm-agent install --diskless --home {0}"
    )]
    DisklessForGood(Feature),
    #[error(
        "{home} keeps talking to a static node that is away, and slurmd would have the same port, \
         {port}, in {borrower}: set visit_port under [agent] in the flurm.toml of every node and \
         login host (Slurm 23.11 or later), or give the node another Port= in its NodeName line"
    )]
    SharedPort { home: ClusterId, borrower: ClusterId, port: u16 },
}

impl FixedHome {
    /// What keeps a static node from a move to `to`, apart from its ports.
    pub(crate) fn of_static(home: Place<'_>, to: Place<'_>, for_good: bool) -> Option<Self> {
        let (from, cluster) = (home.cluster.id.clone(), to.cluster.id.clone());
        let (home, to) = (home.feature.clone(), to.feature.clone());
        match from == cluster {
            true => (home != to).then_some(Self::StaticInside { cluster, home, to }),
            false => for_good.then_some(Self::StaticForGood { from, cluster, to }),
        }
    }

    /// The same for a diskless node.
    pub(crate) fn of_diskless(home: Place<'_>, to: Place<'_>, for_good: bool) -> Option<Self> {
        (for_good && home.feature != to.feature).then(|| Self::DisklessForGood(to.feature.clone()))
    }
}
