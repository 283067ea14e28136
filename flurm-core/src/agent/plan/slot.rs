//! Keeps to a cluster's `max_rebooting`.
//!
//! Slurm refuses a name twice, which makes a reservation a lock, and ends it in time, which frees
//! the slot of a node that died.

use super::{Flow, Planner};
use crate::Span;
use crate::agent::Reason;
use crate::agent::journey::ReservationId;
use crate::config::Cluster;
use crate::slurm::{Change, Purpose, Reservation};

/// Slurm makes no shorter reservation.
const SHORTEST_SLOT: Span = Span::from_secs(60);

enum Slot {
    NotNeeded,
    Held(ReservationId),
    Free(Reservation),
}

impl<'c> Planner<'c, '_> {
    pub(super) fn await_free_slot(&self, source: &'c Cluster) -> Flow<'c> {
        self.find_slot(source).map(drop)
    }

    pub(super) fn take_slot(&self, source: &'c Cluster) -> Flow<'c, Option<ReservationId>> {
        match self.find_slot(source)? {
            Slot::NotNeeded => Ok(None),
            Slot::Held(own) => Ok(Some(own)),
            Slot::Free(free) => {
                let end = Some(self.now + self.config.agent().arrival_timeout.max(SHORTEST_SLOT));
                self.change(source, Change::CreateReservation(Reservation { end, ..free }))
            }
        }
    }

    pub(super) fn release_slot(&self, cluster: &'c Cluster) -> Flow<'c> {
        self.delete_own(cluster, |it| matches!(it, Purpose::Slot(_)))
    }

    fn find_slot(&self, source: &'c Cluster) -> Flow<'c, Slot> {
        let Some(limit) = self.config.policy(source.id.as_str()).max_rebooting else {
            return Ok(Slot::NotNeeded);
        };
        let slots: Vec<_> = self.reservations(source)?.iter().filter(|it| it.is_slot()).collect();
        if let Some(own) =
            slots.iter().find(|it| it.nodes.contains(self.node) && !it.is_over(self.now))
        {
            return Ok(Slot::Held(ReservationId::of_slot(&source.id, own)));
        }
        let mut all = (0..limit).map(|index| Purpose::Slot(index).reservation(self.node, self.now));
        let free = all.find(|new| slots.iter().all(|slot| slot.name != new.name));
        free.map_or_else(|| self.wait(Reason::NoSlot(limit)), |free| Ok(Slot::Free(free)))
    }
}
