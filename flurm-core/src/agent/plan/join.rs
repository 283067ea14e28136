//! Starts slurmd at the destination, and waits until it has registered on a closed record.

use super::{Flow, Next, Planner, catch_wait};
use crate::agent::Reason;
use crate::agent::phase::Arrival;
use crate::agent::step::AgentStep;
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Cluster, Place};
use crate::ports::Slurmd;
use crate::slurm::{Closure, NodeRecord};
use crate::{Span, Timestamp, printable};

/// For this long after its start, mounts and slurmd are expected at any moment.
pub(super) const EAGER_FOR: Span = Span::from_secs(10);
/// slurmd registers once. If its controller lost that, only a new start repeats it.
const REGISTER_WITHIN: Span = Span::from_secs(30);

impl<'c, 's> Planner<'c, 's> {
    /// slurmd runs, and has registered on a record that is closed until the node is verified.
    pub(super) fn join(
        &self,
        arrival: &Arrival,
        from: Place<'c>,
        to: Place<'c>,
    ) -> Flow<'c, &'s NodeRecord> {
        let cluster = to.cluster;
        // Proof that there is no record at all costs a download of every node, so it is sought last.
        let record = match self.machine.slurmd {
            Slurmd::Running { since } if self.now >= since + EAGER_FOR => self.record(cluster)?,
            Slurmd::Running { .. } => self.outline(cluster)?,
            _ => self.record(cluster)?,
        };
        // A controller that has lost the feature or the registration has lost all that came after.
        let lacks_feature =
            |it: &NodeRecord| it.is_dynamic() && !it.has_feature(to.feature.as_str());
        let is_lost = record.is_none_or(|it| it.is_away() || lacks_feature(it));
        if arrival.verified && is_lost {
            return self.advance(Arrival { verified: false, ..arrival.clone() });
        }
        if let Some(record) = record {
            if !record.is_drained() {
                self.forget_closing(arrival)?;
            }
            if !arrival.verified {
                self.keep_closed(cluster, record, &Closure::Arriving)?;
            }
            // Slurm ignores the features that slurmd announces for a record that exists.
            self.keep_features(to, record)?;
        }

        let Slurmd::Running { since } = self.machine.slurmd else {
            // The parking was saved before the node left, so a source that is out of reach is safe.
            if from.cluster.id != cluster.id && catch_wait(self.record(from.cluster))?.is_ok() {
                let parked = catch_wait(self.keep_away(from.cluster, to))?;
                if let Err(wait) = parked
                    && !self.may_leave_unparked(from, to)
                {
                    return Err(Next::Wait(wait));
                }
            }
            match record {
                None if self.is_old(cluster)? => self.has_room(cluster, 0)?,
                None => {}
                Some(record) if record.is_away() || arrival.verified => {}
                // Only the drain keeps jobs off a live record until the node is verified.
                Some(_) => self.await_saved_closing(arrival, cluster)?,
            }
            self.know_port(&arrival.journey.to, record)?;
            if !arrival.joined {
                return self.advance(Arrival { joined: true, ..arrival.clone() });
            }
            let start = self.start_slurmd(to);
            return eagerly(self.now < arrival.since + EAGER_FOR, start);
        };
        let is_live = record.is_some_and(|record| !record.is_away());
        match record {
            Some(record) if is_live && self.has_registered(cluster, since)? => Ok(record),
            _ if self.now >= since + REGISTER_WITHIN => self.must(AgentStep::BarSlurmd),
            _ => {
                // A parked record stays parked when Slurm refuses a registration.
                let valid = match record {
                    Some(record) => self.is_accepted(cluster, record),
                    None if self.now < since + EAGER_FOR => Ok(()),
                    None => self.has_room(cluster, 0),
                };
                let silent = valid.and(self.wait(Reason::Registering(cluster.id.clone())));
                eagerly(self.now < since + EAGER_FOR, silent)
            }
        }
    }

    /// A record looks the same before and after a reboot, but for the start time of its slurmd.
    fn has_registered(&self, cluster: &'c Cluster, slurmd_since: Timestamp) -> Flow<'c, bool> {
        Ok(self.last_registration(cluster)?.is_some_and(|start| start >= slurmd_since))
    }

    /// Whether one record too many would crash the controller.
    fn is_old(&self, cluster: &'c Cluster) -> Flow<'c, bool> {
        Ok(!self.settings(cluster)?.is_at_least(23, 2))
    }

    pub(super) fn is_accepted(&self, cluster: &Cluster, record: &NodeRecord) -> Flow<'c> {
        if !record.has_state("INVALID_REG") {
            return Ok(());
        }
        // Slurm 22.05 leaves Flurm's reason in place.
        let why = record.reason.as_deref().filter(|_| record.our_drain().is_none());
        let why = printable(why.unwrap_or("see slurmctld's log"));
        self.unfit(format!("{} refuses slurmd's registration: {why}", cluster.id))
    }
}

/// Makes a wait a brief one, while its end is expected at any moment.
pub(super) fn eagerly<T>(expected: bool, flow: Flow<'_, T>) -> Flow<'_, T> {
    flow.map_err(|next| match next {
        Next::Wait(wait) if expected => Next::Wait(Wait { recheck: Recheck::Shortly, ..wait }),
        next => next,
    })
}
