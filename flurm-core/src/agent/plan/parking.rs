//! Lets the source save the node's parking while the node reboots.
//!
//! A controller that crashes forgets its last seconds, and would then count the node as its own
//! again. That does no harm until slurmd starts elsewhere, so it is slurmd that waits.

use super::{Flow, Next, Planner, Situation, catch_wait};
use crate::Span;
use crate::agent::journey::{Journey, MoveKind, Stay};
use crate::agent::phase::{Arrival, NodePhase, UnsavedParking};
use crate::agent::wait::{Recheck, Wait};
use crate::agent::{Reason, State};
use crate::config::{Cluster, Place};
use crate::slurm::NodeRecord;

/// Allows for a controller whose clock is not quite the node's.
const CLOCK_SKEW: Span = Span::from_secs(2);

impl<'c> Planner<'c, '_> {
    /// The node will have to reach its source from its destination. Only between its home and a
    /// borrower is that sure, since it could not come back otherwise.
    pub(super) fn may_save_on_the_way(&self, journey: &Journey) -> bool {
        match journey.kind {
            MoveKind::Loan => journey.from.loan.is_none(),
            MoveKind::Return => true,
            _ => false,
        }
    }

    /// The source still shows the node parked, and has done so for the whole save window.
    pub(super) fn confirm_parking(
        &self,
        arrival: &Arrival,
        from: Place<'c>,
        to: Place<'c>,
    ) -> Flow<'c> {
        let Some(UnsavedParking { since }) = arrival.parking else { return Ok(()) };
        let note = |parking| self.advance(Arrival { parking, ..arrival.clone() });
        if self.may_leave_unparked(from, to) {
            return note(None);
        }
        let record = match catch_wait(self.record(from.cluster))? {
            Ok(Some(record)) => record,
            Ok(None) => return note(None),
            Err(down) => return self.wait(Reason::SourceDown(down.cause())),
        };
        if since.is_some() && !record.is_fully_parked() {
            return note(Some(UnsavedParking { since: None }));
        }
        self.keep_away(from.cluster, to)?;
        let Some(since) = since else {
            return note(Some(UnsavedParking { since: Some(self.now) }));
        };
        self.await_save(from.cluster, since)?;
        note(None)
    }
}

impl<'c> Situation<'c, '_> {
    /// Has a node that is about to start slurmd wait for `source` to park it, unless that is so. A
    /// state that was rebuilt does not know whether the source ever saved the parking.
    pub(super) fn park_anew(&self, state: &mut State, source: &'c Cluster) -> Flow<'c> {
        let Some(record) = self.record(source)?.filter(|it| !it.is_fully_parked()) else {
            return Ok(());
        };
        let Some(place) = self.config.place_of(&source.id, record) else { return Ok(()) };
        let to = state.stay().clone();
        let from = Stay { place: place.feature.clone(), loan: None, ..to.clone() };
        for stay in [&from, &to] {
            let cluster = self.place(&stay.place)?.cluster;
            if state.port_in(&cluster.id).is_none() {
                let port = self.port(stay, self.record(cluster)?, Some(record))?;
                state.remember_port(&cluster.id, port);
            }
        }
        let arrival = self.arrival(Journey::unasked(MoveKind::Restart, &from, to, self.now))?;
        let parking = Some(UnsavedParking { since: None });
        state.phase = NodePhase::Arriving(Arrival { joined: true, parking, ..arrival });
        Ok(())
    }

    /// Waits for the source's save, for a node without its state. That has only the time of the
    /// record's drain, which is by the controller's clock and so may lie a little ahead.
    pub(super) fn await_saved_parking(&self, cluster: &Cluster, record: &NodeRecord) -> Flow<'c> {
        let parked =
            record.reason_time.filter(|it| record.is_parked() && *it <= self.now + CLOCK_SKEW);
        match parked.map(|time| time + self.config.agent().save_window) {
            Some(saved) if self.seen_since < saved => {
                let reason = Reason::Saving(cluster.id.clone());
                Err(Next::Wait(Wait::because(reason, Recheck::Hold(saved))))
            }
            _ => Ok(()),
        }
    }
}
