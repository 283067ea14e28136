//! From the StatefulSet and the pods to the status.

use chrono::{DateTime, SubsecRound, Utc};
use health_core::{Condition, ConditionStatus};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, PodCondition};

use super::owner::Role;
use super::pass::Pods;
use super::problem::Problem;
use super::render::spares_its_pod;
use super::rollout::TrialStage;
use super::slurmctld::Slurmctld;
use crate::crd::SlurmControllerStatus;

pub const RECONCILED: &str = "Reconciled";
/// A reason of Ready.
pub const EXITED: &str = "Exited";
/// How long a drain is held up for a placeholder that may yet find a node.
const SPARE_PATIENCE_SECONDS: i64 = 120;

/// A reason and a message.
type Explanation = (&'static str, String);

pub struct Progress {
    node: Option<String>,
    pub ready_placeholders: u64,
    not_ready: Option<Explanation>,
    /// A placeholder on slurmctld's own node holds no room. An outdated slurmctld that does not
    /// start is one that some releases of Kubernetes never replace.
    pub in_the_way: Vec<Pod>,
}

impl Progress {
    pub fn of(stateful_set: Option<&StatefulSet>, pods: &Pods) -> Self {
        let slurmctld = pods.with_role(Role::Slurmctld).next();
        let node = slurmctld.and_then(node_of);
        let (misplaced, apart): (Vec<_>, Vec<_>) = (pods.with_role(Role::Placeholder))
            .filter(|pod| pod.metadata.deletion_timestamp.is_none())
            .partition(|pod| node.is_some() && node_of(pod) == node);
        let stuck = slurmctld.filter(|pod| {
            let pod = Slurmctld::from(*pod);
            // A kubelet that restarts says for a moment that a running container has not started.
            let is_spared = |set| spares_its_pod(set) && pod.running_since.is_some();
            !pod.started
                && !pod.terminating
                && stateful_set.is_some_and(|set| is_outdated(&pod, set) && !is_spared(set))
        });
        Self {
            node: node.cloned(),
            ready_placeholders: apart.into_iter().filter(|pod| is_ready(pod)).count() as u64,
            not_ready: why_not_ready(stateful_set, slurmctld),
            in_the_way: misplaced.into_iter().chain(stuck).cloned().collect(),
        }
    }

    pub fn status(
        self,
        problems: &[Problem],
        trial: Option<TrialStage>,
        previous: Option<&SlurmControllerStatus>,
        generation: Option<i64>,
        now: DateTime<Utc>,
    ) -> SlurmControllerStatus {
        let condition = |kind: &str, holds: Option<bool>, (reason, message): Explanation| {
            let status = ConditionStatus::from(holds);
            let mut earlier = previous.iter().flat_map(|status| &status.conditions);
            let same = earlier.find(|old| old.kind == kind && old.status == status);
            let since = same.map_or(now.trunc_subsecs(0), |old| old.last_transition_time);
            Condition::new(kind, status, reason, message, since, generation)
        };
        let messages: Vec<_> = problems.iter().map(Problem::to_string).collect();
        let problem = problems.first().map(|first| (first.reason(), messages.join(". Also: ")));
        let (is_reconciled, why) = match (problem.clone(), trial) {
            (Some(why), _) => (Some(false), why),
            (None, Some(stage)) => (None, ("TryingConfig", describe(stage).to_owned())),
            (None, None) => (Some(true), (RECONCILED, "all objects are as the spec says".into())),
        };
        let ready = match self.not_ready {
            None => condition("Ready", Some(true), ("Ready", "slurmctld has started".into())),
            // A problem leaves a running slurmctld alone, but it does explain a missing one.
            Some(why @ ("NoPod", _)) => condition("Ready", Some(false), problem.unwrap_or(why)),
            Some(why) => condition("Ready", Some(false), why),
        };
        SlurmControllerStatus {
            observed_generation: generation,
            node_name: self.node,
            ready_placeholders: self.ready_placeholders,
            conditions: vec![condition(RECONCILED, is_reconciled, why), ready],
        }
    }
}

impl Pods {
    /// Whether no placeholder is ready, but one is new or was ready until a moment ago.
    pub fn await_a_spare(&self, now: DateTime<Utc>) -> bool {
        let is_recent = |pod: &Pod| {
            let changed = ready_condition(pod).and_then(|it| it.last_transition_time.as_ref());
            let since = changed.or(pod.metadata.creation_timestamp.as_ref());
            since.is_some_and(|it| now.timestamp() - it.0.as_second() < SPARE_PATIENCE_SECONDS)
        };
        let placeholders = || self.with_role(Role::Placeholder);
        !placeholders().any(is_ready) && placeholders().any(is_recent)
    }
}

fn describe(stage: TrialStage) -> &'static str {
    match stage {
        TrialStage::Start => "slurmctld is being restarted on the new config or key",
        TrialStage::Reconfigure => "slurmctld is about to be reconfigured",
        TrialStage::Load => "slurmctld is loading the new config",
    }
}

fn why_not_ready(stateful_set: Option<&StatefulSet>, pod: Option<&Pod>) -> Option<Explanation> {
    if stateful_set.is_some_and(|set| set.spec.as_ref().and_then(|spec| spec.replicas) == Some(0)) {
        return Some(("Stopped", "spec.size is 0".to_owned()));
    }
    let Some((set, pod)) = stateful_set.zip(pod) else {
        let message = "there is no slurmctld pod: if this lasts, see the StatefulSet's Events";
        return Some(("NoPod", message.to_owned()));
    };
    let slurmctld = Slurmctld::from(pod);
    let is_rolling = !spares_its_pod(set) && (!is_observed(set) || is_outdated(&slurmctld, set));
    if is_rolling || slurmctld.terminating {
        return Some(("Replacing", "the slurmctld pod is being replaced".to_owned()));
    }
    if is_ready(pod) {
        return None;
    }
    if pod.spec.as_ref().and_then(|spec| spec.security_context.as_ref()?.run_as_user).is_none() {
        return Some(("NoUser", "set spec.runAsUser: this cluster assigns none".to_owned()));
    }
    if let Some(failure) = slurmctld.failure.filter(|_| !slurmctld.started) {
        return Some((EXITED, format!("slurmctld does not start: {}", failure.words)));
    }
    let status = pod.status.clone().unwrap_or_default();
    let containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
    let unmet = status.conditions.into_iter().flatten().filter(|it| it.status != "True");
    let complaint = (containers.flatten())
        .filter_map(|container| container.state?.waiting?.message)
        .chain(unmet.filter_map(|condition| condition.message))
        .next();
    Some(("PodNotReady", complaint.unwrap_or_else(|| "the slurmctld pod is not Ready".to_owned())))
}

fn is_observed(set: &StatefulSet) -> bool {
    set.status.as_ref().and_then(|status| status.observed_generation) == set.metadata.generation
}

fn is_outdated(pod: &Slurmctld, set: &StatefulSet) -> bool {
    let wanted = set.status.as_ref().and_then(|status| status.update_revision.as_ref());
    is_observed(set) && wanted != Some(&pod.template)
}

fn node_of(pod: &Pod) -> Option<&String> {
    pod.spec.as_ref()?.node_name.as_ref()
}

fn ready_condition(pod: &Pod) -> Option<&PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|each| each.type_ == "Ready")
}

fn is_ready(pod: &Pod) -> bool {
    ready_condition(pod).is_some_and(|condition| condition.status == "True")
}
