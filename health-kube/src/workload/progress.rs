//! From the StatefulSet and the pods to the status.

use chrono::{DateTime, SubsecRound, Utc};
use health_core::{Condition, ConditionStatus};
use serde_json::Value;

use super::problem::Problem;
use super::render::{ROLE_LABEL, Role};
use super::resource::Status;

/// A reason and a message.
type Why = (&'static str, String);

pub struct Progress {
    node: Option<String>,
    ready_placeholders: u64,
    not_ready: Option<Why>,
    /// A placeholder on slurmctld's own node.
    pub misplaced: Option<Value>,
}

impl Progress {
    pub fn of(stateful_set: Option<&Value>, pods: &[Value]) -> Self {
        let with_role = |role: Role| {
            pods.iter().filter(move |pod| pod["metadata"]["labels"][ROLE_LABEL] == role.label())
        };
        let slurmctld = with_role(Role::Slurmctld).next();
        let node = slurmctld.and_then(|pod| pod["spec"]["nodeName"].as_str());
        let (misplaced, apart): (Vec<_>, Vec<_>) = with_role(Role::Placeholder)
            .filter(|pod| !is_terminating(pod))
            .partition(|pod| node.is_some_and(|node| pod["spec"]["nodeName"] == node));
        Self {
            node: node.map(str::to_owned),
            ready_placeholders: apart.into_iter().filter(|pod| is_ready(pod)).count() as u64,
            not_ready: why_not_ready(stateful_set, slurmctld),
            misplaced: misplaced.first().copied().cloned(),
        }
    }

    /// Whether a pod is on its way, of which no watch would tell us.
    pub fn is_moving(&self) -> bool {
        self.not_ready.as_ref().is_some_and(|(reason, _)| *reason != "Stopped")
    }

    pub fn status(
        self,
        problem: Option<Problem>,
        previous: Option<&Status>,
        generation: Option<i64>,
        now: DateTime<Utc>,
    ) -> Status {
        let condition = |kind: &str, against: Option<Why>, message: &str| {
            let status = ConditionStatus::from(Some(against.is_none()));
            let mut earlier = previous.iter().flat_map(|status| &status.conditions);
            let same = earlier.find(|old| old.kind == kind && old.status == status);
            let since = same.map_or(now.trunc_subsecs(0), |old| old.last_transition_time);
            let (reason, message) = against.unwrap_or((kind, message.to_owned()));
            Condition::new(kind, status, reason, message, since, generation)
        };
        let problem = problem.map(|problem| (problem.reason(), problem.to_string()));
        // A problem leaves a running slurmctld alone, but it does explain a missing one.
        let not_ready = self.not_ready.map(|why| problem.clone().unwrap_or(why));
        Status {
            observed_generation: generation,
            node_name: self.node,
            ready_placeholders: self.ready_placeholders,
            conditions: vec![
                condition("Reconciled", problem, "all objects are as the spec says"),
                condition("Ready", not_ready, "slurmctld has started"),
            ],
        }
    }
}

fn why_not_ready(stateful_set: Option<&Value>, pod: Option<&Value>) -> Option<Why> {
    if stateful_set.is_some_and(|set| set["spec"]["replicas"] == 0) {
        return Some(("Stopped", "spec.size is 0".to_owned()));
    }
    let Some((set, pod)) = stateful_set.zip(pod) else {
        let message = "there is no slurmctld pod: if this lasts, see the StatefulSet's Events";
        return Some(("NoPod", message.to_owned()));
    };
    let is_current = set["status"]["observedGeneration"] == set["metadata"]["generation"]
        && pod["metadata"]["labels"]["controller-revision-hash"] == set["status"]["updateRevision"];
    if !is_current || is_terminating(pod) {
        return Some(("Replacing", "the slurmctld pod is being replaced".to_owned()));
    }
    if is_ready(pod) {
        return None;
    }
    let status = &pod["status"];
    let containers =
        items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let mut complaints = containers
        .map(|container| &container["state"]["waiting"])
        .chain(items(&status["conditions"]).filter(|condition| condition["status"] != "True"));
    let complaint = complaints.find_map(|complaint| complaint["message"].as_str());
    Some(("PodNotReady", complaint.unwrap_or("the slurmctld pod is not Ready").to_owned()))
}

fn is_ready(pod: &Value) -> bool {
    items(&pod["status"]["conditions"])
        .any(|each| each["type"] == "Ready" && each["status"] == "True")
}

fn is_terminating(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
