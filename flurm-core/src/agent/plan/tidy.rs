//! Removes what finished moves have left in Slurm.

use super::{Flow, Planner, SLOW_RETRY, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::Stay;
use crate::agent::phase::{Leftover, SlurmObject};
use crate::agent::wait::Wait;
use crate::config::Cluster;
use crate::slurm::{Change, Closure, NodeRecord};

impl<'c> Planner<'c, '_> {
    /// A cluster that is down holds up only its own leftovers.
    pub(super) fn tidy(&self, stay: &Stay) -> Flow<'c, Wait> {
        let mut waits = Wait::IDLE;
        for (index, leftover) in self.state.leftovers.iter().enumerate() {
            let wait = catch_wait(self.clear(stay, index, leftover))?;
            waits = waits.and(wait.unwrap_or_else(|stuck| stuck.postponed(self.now, SLOW_RETRY)));
        }
        // A borrower's firewall may hide home, whose exemption therefore stays until the return.
        let kept = stay.clusters(self.config);
        for left in self.state.kept_awake.iter().filter(|cluster| !kept.contains(cluster)) {
            if let Err(stuck) = catch_wait(self.let_sleep(left))? {
                waits = waits.and(stuck.postponed(self.now, SLOW_RETRY));
            }
        }
        Ok(waits)
    }

    fn clear(&self, stay: &Stay, index: usize, leftover: &Leftover) -> Flow<'c, Wait> {
        let forget = || self.save(|state| drop(state.leftovers.remove(index)));
        let mark = |gone_since| self.save(|state| state.leftovers[index].gone_since = gone_since);
        let id = match &leftover.object {
            SlurmObject::Reservation(reservation_id) => &reservation_id.cluster,
            SlurmObject::Record(cluster) | SlurmObject::Placeholder(cluster) => cluster,
        };
        let Some(cluster) = self.config.cluster(id) else { return forget() };
        let deletion = match &leftover.object {
            SlurmObject::Reservation(reservation_id) => self
                .find(cluster, reservation_id)?
                .map(|it| Change::DeleteReservation(it.name.clone())),
            SlurmObject::Record(_) => {
                self.record(cluster)?.map(|it| Change::DeleteNode(it.name.clone()))
            }
            SlurmObject::Placeholder(_) => {
                let placeholder = self.placeholder()?;
                self.has_placeholder(cluster)?.then_some(Change::DeleteNode(placeholder))
            }
        };
        match (deletion, leftover.gone_since) {
            (Some(_), Some(_)) => mark(None),
            (Some(_), None) if matches!(leftover.object, SlurmObject::Record(_)) => {
                let wait = self.empty_record(stay, cluster)?;
                // Its place under a switch would go with it, and come back only by a reconfigure.
                match wait {
                    Some(wait) => Ok(wait),
                    None if self.settings(cluster)?.has_switches() => forget(),
                    None => self.change(cluster, Change::DeleteNode(self.node.clone())),
                }
            }
            (Some(deletion), None) => self.change(cluster, deletion),
            (None, None) => mark(Some(self.now)),
            (None, Some(since)) => {
                self.unsaved_until(since).map(Wait::idle_until).map_or_else(forget, Ok)
            }
        }
    }

    /// Nothing depends on the old record any more, or else how long to wait for that.
    fn empty_record(&self, stay: &Stay, cluster: &'c Cluster) -> Flow<'c, Option<Wait>> {
        let place = self.place(&stay.place)?;
        self.keep_away(cluster, place)?;
        let holding = self.reservations(cluster)?.iter().filter(|it| it.nodes.contains(self.node));
        let (ours, theirs): (Vec<_>, Vec<_>) = holding.partition(|it| self.is_flurms(it));
        if let Some(own) = ours.first() {
            return self.change(cluster, Change::DeleteReservation(own.name.clone()));
        }
        // The old record goes only once the new one is safe, or the node could vanish from both.
        if let Some(saved) = self.state.settled_at.and_then(|time| self.unsaved_until(time)) {
            return Ok(Some(Wait::idle_until(saved)));
        }
        let Some(live) = self.record(place.cluster)? else {
            return self.wait(Reason::Registering(place.cluster.id.clone()));
        };
        // The site will lift a drain where the node is now. Left here too, it would close the node
        // again on its next visit.
        let moved =
            |old: &&NodeRecord| old.site_drain().is_some_and(|it| live.site_drain() == Some(it));
        if let Some(old) = self.record(cluster)?.filter(moved) {
            return self.drain(cluster, old, Closure::moved_to(place).to_string());
        }
        // After a boot, a diskless node follows its parked records from home to its borrower.
        if self.is_diskless() && stay.loan.is_some() {
            return Ok(Some(Wait::IDLE));
        }
        // Deleting the record would purge the site's reservation, or hand it to another node. And
        // the next reconfigure would fail each job that names a node with no record.
        Ok((!theirs.is_empty() || self.is_named_by_jobs(cluster)?).then_some(Wait::IDLE))
    }
}
