//! What slurmd announces in each cluster, and the moves that a static or diskless node cannot make.

use super::{Flow, Planner, Situation};
use crate::agent::Reason;
use crate::agent::journey::Stay;
use crate::agent::step::AgentStep;
use crate::config::{Cluster, Place};
use crate::ports::{Announcement, Hardware};
use crate::slurm::{FixedHome, Guest, NodeRecord, SlurmdPort};
use crate::trigger::Trigger;

impl<'c> Situation<'c, '_> {
    pub(super) fn is_diskless(&self) -> bool {
        self.machine.host.image_home.is_some()
    }

    /// The port that slurmd listens on during a stay, given the node's `record` there and its `last`.
    pub(super) fn port(
        &self,
        stay: &Stay,
        record: Option<&NodeRecord>,
        last: Option<&NodeRecord>,
    ) -> Flow<'c, SlurmdPort> {
        let (cluster, home) = (self.place(&stay.place)?.cluster, self.place(&stay.home)?.cluster);
        let guest = Guest {
            node: self.node,
            own_port: self.slurmd_options()?.port,
            visit_port: self.config.agent().visit_port.filter(|_| cluster.id != home.id),
            record,
            last_record: last,
        };
        Ok(SlurmdPort::of(guest, cluster, self.settings(cluster)?))
    }

    /// Why the node could never follow a trigger.
    pub(super) fn refusal(&self, stay: &Stay, trigger: &Trigger) -> Flow<'c, Option<FixedHome>> {
        let (home, to) = (self.place(&stay.home)?, self.place(&trigger.to)?);
        let for_good = trigger.end.is_none();
        // Asking systemd would slow down each idle check of a node that is lent or booked.
        if let Some(fault) = FixedHome::of_static(home, to, for_good)
            && self.slurmd_options()?.is_static
        {
            return Ok(Some(fault));
        }
        Ok(FixedHome::of_diskless(home, to, for_good).filter(|_| self.is_diskless()))
    }
}

impl<'c> Planner<'c, '_> {
    pub(super) fn start_slurmd<T>(&self, place: Place<'c>) -> Flow<'c, T> {
        let is_away = self.home()?.cluster.id != place.cluster.id;
        let is_visitor = is_away && self.slurmd_options()?.is_static;
        let announcement = Announcement {
            port: self.state.announced_ports.get(&place.cluster.id).copied(),
            hardware: is_visitor.then(|| self.hardware(place.cluster)).transpose()?,
        };
        self.must(AgentStep::StartSlurmd(place.feature.clone(), announcement))
    }

    /// The state has the port for a stay. It may have been lost, or the record may have changed.
    pub(super) fn know_port(&self, stay: &Stay, record: Option<&NodeRecord>) -> Flow<'c> {
        let cluster = &self.place(&stay.place)?.cluster.id;
        let known = self.state.port_in(cluster);
        if known.is_some() && record.is_none_or(|record| record.port == known) {
            return Ok(());
        }
        let port = self.port(stay, record, record)?;
        match port.number == known {
            true => Ok(()),
            false => self.save(|state| state.remember_port(cluster, port)),
        }
    }

    pub(super) fn home(&self) -> Flow<'c, Place<'c>> {
        self.place(self.state.stay().home())
    }

    /// What a static node had at home. Without its state, any record of it will tell.
    fn hardware(&self, cluster: &'c Cluster) -> Flow<'c, Hardware> {
        if let Some(known) = &self.state.hardware {
            return Ok(known.clone());
        }
        let record = match self.outline(cluster)? {
            None => self.record(self.home()?.cluster)?,
            here => here,
        };
        Ok(record.map(hardware_of).unwrap_or_default())
    }

    /// The generic resources that slurmd announces in this cluster.
    pub(super) fn gres(&self, cluster: &'c Cluster) -> Flow<'c, Vec<String>> {
        let (options, home) = (self.slurmd_options()?, self.home()?.cluster);
        Ok(match options.is_static {
            false => cluster.gres(self.node, &options.gres),
            true if home.id == cluster.id => Vec::new(),
            true if self.state.is_at_home() => {
                cluster.gres(self.node, self.record(home)?.map_or(&[], |record| &record.gres))
            }
            true => cluster.gres(self.node, &self.hardware(cluster)?.gres),
        })
    }

    /// Home never lets go of a static node for good, so only another port keeps it from the
    /// borrower's jobs.
    pub(super) fn is_out_of_homes_reach(&self, to: &Stay, port: SlurmdPort) -> Flow<'c> {
        let (home, borrower) = (self.home()?.cluster, self.place(&to.place)?.cluster);
        if home.id == borrower.id || !self.slurmd_options()?.is_static {
            return Ok(());
        }
        let at_home = self.port(&Stay::at_home(to.home.clone()), self.record(home)?, None)?;
        let Some(port) = at_home.shared_with(port) else { return Ok(()) };
        let (home, borrower) = (home.id.clone(), borrower.id.clone());
        self.wait(Reason::FixedHome(FixedHome::SharedPort { home, borrower, port }))
    }
}

pub(super) fn hardware_of(record: &NodeRecord) -> Hardware {
    let active = record.features.iter().filter(|it| !record.inactive_features.contains(it));
    Hardware { features: active.cloned().collect(), gres: record.gres.clone() }
}
