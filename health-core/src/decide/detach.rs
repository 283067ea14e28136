//! Freeing the state volume from a node whose kubelet will not give it up.
//!
//! Kubernetes detaches a volume once the node no longer lists it as in use. Taking it off that list
//! touches nothing else on the node. The out-of-service taint would also have every terminating pod
//! there force-deleted, so it is set only for a driver whose fence it is.

use std::time::Duration;

use crate::liveness::Liveness;
use crate::{Action, Failover, Fence, Node, Note, Situation, Step, Taint, Wait, fencing};

/// A detach that takes longer is most likely held up by a machine that still has the disk mounted.
const PATIENCE: Duration = Duration::from_secs(120);

/// The next step, until the volume is detached.
pub(super) fn next(failover: &Failover, node: &Node, situation: &Situation) -> Option<Step> {
    let facts = &situation.observation.failover;
    let attachment = failover.attachment.clone().filter(|_| facts.still_attached)?;
    if let Some(step) = failover.fence.and_then(|fence| fencing::raise(fence, failover, situation))
    {
        return Some(step);
    }
    let detach_is_the_fence = failover.fence == Some(Fence::ExclusiveVolume);
    if detach_is_the_fence && facts.fences_by_taint {
        if !node.taints.contains(&Taint::OutOfService) {
            return Some(Action::Taint(node.id.clone(), Taint::OutOfService).into());
        }
    } else if facts.listed_in_use {
        return Some(Action::ReleaseVolume { node: node.id.clone(), attachment }.into());
    }
    let old_pod_gone_since = situation.history.pod.seen_since.or(situation.history.unplaced_since);
    if old_pod_gone_since.is_none_or(|since| situation.now.instant < since + PATIENCE) {
        return Some(Wait::Detaching { attachment }.into());
    }
    let can_power_off = situation.observation.surroundings.fences.cron_job_exists
        && situation.liveness(node) == Liveness::Silent;
    Some(if detach_is_the_fence && can_power_off {
        let failover = Failover { fence: Some(Fence::PowerOffJob), ..failover.clone() };
        let message = format!("power off node {}: its disk does not detach", node.id.name);
        let journal = situation.journal.with_failover(Some(failover));
        Action::WriteJournal(journal, Note::new("FenceChanged", message)).into()
    } else {
        Wait::DetachStuck { attachment, node: node.id.name.clone() }.into()
    })
}
