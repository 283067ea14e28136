//! Choosing a fence, and raising it.
//!
//! A kind of fence is a variant of [`Fence`], its evidence in [`FenceFacts`](crate::FenceFacts), a
//! candidate in [`choose`] and an arm in [`raise`].

use crate::fence::fences_by_taint;
use crate::liveness::Liveness;
use crate::{Action, Failover, Fault, Fence, JobState, Pod, Situation, StateVolume, Step, Wait};

/// The least harmful fence that would work for this fault, or why each would not.
pub(crate) fn choose(fault: Fault, situation: &Situation) -> Result<Fence, String> {
    let mut missing = Vec::new();
    let candidates =
        [exclusive_volume(fault, situation), guard(situation), power_off_job(situation)];
    for candidate in candidates {
        match candidate {
            Ok(fence) => return Ok(fence),
            Err(why) => missing.push(why),
        }
    }
    Err(missing.join(", and "))
}

fn exclusive_volume(fault: Fault, situation: &Situation) -> Result<Fence, String> {
    let surroundings = &situation.observation.surroundings;
    let StateVolume::Attached { driver, single_node, .. } = &surroundings.state_volume else {
        return Err("the state is not on an attached CSI volume".to_owned());
    };
    let declared = situation.spec.fencing.exclusive_drivers.contains(driver)
        || surroundings.fences.exclusive_drivers.contains(driver);
    let node_lives = |node| situation.liveness(node) == Liveness::Alive;
    let only_the_pod_fails = fault == Fault::StuckTerminating
        && situation.observation.pod_node().is_some_and(node_lives);
    if !declared {
        Err(format!("driver {driver} is not in spec.fencing.exclusiveDrivers"))
    } else if !single_node {
        Err("the state volume's access modes allow several nodes".to_owned())
    } else if situation.observation.pod().is_some_and(|pod| pod.tolerates_keep_off) {
        Err("the pod tolerates our taint, so a replacement could share the old node".to_owned())
    } else if only_the_pod_fails && fences_by_taint(driver) {
        Err(format!("driver {driver} would cut every pod of a working node off its disks"))
    } else {
        Ok(Fence::ExclusiveVolume)
    }
}

fn guard(situation: &Situation) -> Result<Fence, String> {
    let Situation { observation, history, .. } = situation;
    let memory = &history.memory;
    // A pod of the same revision has the guard too, even if its node died before we could ask.
    let is_twin = |pod: &Pod| pod.revision.is_some() && pod.revision == memory.revision;
    let seen = memory.guard.as_ref().zip(observation.pod());
    if seen.is_none_or(|(guard, pod)| guard.pod != pod.id.uid && !is_twin(pod)) {
        Err("slurmctld-guard has not been seen running in the pod".to_owned())
    } else if !observation.surroundings.fences.many_writers {
        // No lease can keep two kernels from corrupting one block device.
        Err("the guard fences only a ReadWriteMany volume".to_owned())
    } else {
        Ok(Fence::Guard)
    }
}

fn power_off_job(situation: &Situation) -> Result<Fence, String> {
    match &situation.spec.fencing.power_off_cron_job {
        None => Err("spec.fencing.powerOffCronJob is not set".to_owned()),
        Some(_) if situation.observation.surroundings.fences.cron_job_exists => {
            Ok(Fence::PowerOffJob)
        }
        Some(name) => Err(format!("CronJob {name} does not exist")),
    }
}

/// The next step towards a fence that holds, or `None` once it does.
pub(crate) fn raise(fence: Fence, failover: &Failover, situation: &Situation) -> Option<Step> {
    match fence {
        // It holds by itself: the detach comes before any other node's attach.
        Fence::ExclusiveVolume => None,
        // So does this: the successor waits for the lease.
        Fence::Guard => None,
        Fence::PowerOffJob => raise_by_job(failover, situation),
    }
}

fn raise_by_job(failover: &Failover, situation: &Situation) -> Option<Step> {
    let job = failover.job_name();
    let old_pod_answers = situation.history.pod.tcp.passes()
        && situation.observation.pod().is_some_and(|pod| pod.id == failover.pod);
    let wait = match situation.observation.failover.job {
        None => {
            let cron_job = situation.spec.fencing.power_off_cron_job.clone().unwrap_or_default();
            let node = failover.node.clone();
            return Some(Action::StartPowerOffJob { job, cron_job, node }.into());
        }
        Some(JobState::Running) => Wait::PowerOffRunning { job },
        Some(JobState::Failed) => Wait::PowerOffFailed { job },
        Some(JobState::Succeeded) if old_pod_answers => Wait::PowerOffIneffective { job },
        Some(JobState::Succeeded) => return None,
    };
    Some(wait.into())
}
