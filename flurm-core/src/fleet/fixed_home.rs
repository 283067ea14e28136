//! Foresees the moves that the agent of a static or diskless node would refuse.

use super::{ClusterView, Fleet, Node};
use crate::config::{Cluster, Place};
use crate::slurm::{FixedHome, Guest, NodeRecord, SlurmdPort};

impl Fleet<'_> {
    /// Why the node cannot be lent to `to`, or move there `for_good`.
    pub(crate) fn fixed_home(
        &self,
        node: &Node,
        to: Place<'_>,
        for_good: bool,
    ) -> Option<FixedHome> {
        let home = self.config.place(node.home.as_ref()?.as_str())?;
        let at_home = self.view(&home.cluster.id).ok()?.record_of(&node.name);
        match at_home.filter(|record| !record.is_dynamic()) {
            Some(listed) => FixedHome::of_static(home, to, for_good)
                .or_else(|| self.shared_port(listed, home.cluster, to.cluster)),
            None => {
                FixedHome::of_diskless(home, to, for_good).filter(|_| node.record.is_diskless())
            }
        }
    }

    /// Whether the static node with this record at `home` would have the same port at `borrower`.
    pub(crate) fn shared_port(
        &self,
        listed: &NodeRecord,
        home: &Cluster,
        borrower: &Cluster,
    ) -> Option<FixedHome> {
        let port = |view: &ClusterView<'_>| {
            let guest = Guest {
                node: &listed.name,
                own_port: None,
                visit_port: self.config.agent().visit_port,
                record: view.record_of(&listed.name).map(AsRef::as_ref),
                last_record: Some(listed),
            };
            Some(SlurmdPort::of(guest, view.cluster, view.settings()?))
        };
        let [at_home, away] = [home, borrower].map(|it| port(self.view(&it.id).ok()?));
        let port = at_home?.shared_with(away?).filter(|_| home.id != borrower.id)?;
        Some(FixedHome::SharedPort { home: home.id.clone(), borrower: borrower.id.clone(), port })
    }
}
