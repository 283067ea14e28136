//! Asks ahead for the permissions that only an outage would exercise.

use std::time::{Duration, Instant};

use health_core::{Remediation, Removal, Spec};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::ResourceExt;
use kube::api::PostParams;

use crate::api::{Result, call};
use crate::context::Context;
use crate::crd::SlurmControllerHealth;

const MAX_AGE: Duration = Duration::from_secs(15 * 60);
/// Somebody is about to grant what is missing.
const MAX_AGE_OF_A_LACK: Duration = Duration::from_secs(30);

/// The latest answers.
#[derive(Default)]
pub(super) struct Audit {
    made: Option<(Option<i64>, Instant)>,
    missing: Vec<String>,
}

impl Audit {
    pub(super) async fn missing(
        &mut self,
        context: &Context,
        resource: &SlurmControllerHealth,
    ) -> Result<Vec<String>> {
        let generation = resource.metadata.generation;
        let max_age = if self.missing.is_empty() { MAX_AGE } else { MAX_AGE_OF_A_LACK };
        if self.made.is_none_or(|(old, time)| old != generation || time.elapsed() > max_age) {
            let namespace = resource.namespace().unwrap_or_default();
            let mut missing = Vec::new();
            for need in needs(&resource.spec.0, &namespace, &context.home) {
                if !is_allowed(context, &need).await? {
                    missing.push(format!("{} {}", need.verb, need.resource));
                }
            }
            *self = Self { made: Some((generation, Instant::now())), missing };
        }
        Ok(self.missing.clone())
    }
}

struct Need<'a> {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    namespace: Option<&'a str>,
}

fn needs<'a>(spec: &Spec, namespace: &'a str, home: &'a str) -> Vec<Need<'a>> {
    let nodes = spec.remediation == Remediation::Node;
    let job = nodes && spec.fencing.power_off_cron_job.is_some();
    let removal = nodes.then_some(spec.nodes.removal);
    [
        (spec.remediation != Remediation::Observe, "delete", "", "pods", Some(namespace)),
        (nodes, "watch", "", "nodes", None),
        (nodes, "patch", "", "nodes", None),
        (nodes, "create", "", "configmaps", Some(home)),
        (job, "create", "batch", "jobs", Some(namespace)),
        (job, "get", "batch", "jobs", Some(namespace)),
        (removal == Some(Removal::Delete), "delete", "", "nodes", None),
        (nodes, "patch", "", "nodes/status", None),
    ]
    .into_iter()
    .filter_map(|(needed, verb, group, resource, namespace)| {
        needed.then_some(Need { verb, group, resource, namespace })
    })
    .collect()
}

async fn is_allowed(context: &Context, need: &Need<'_>) -> Result<bool> {
    let mut path = need.resource.split('/').map(str::to_owned);
    let attributes = ResourceAttributes {
        verb: Some(need.verb.to_owned()),
        group: Some(need.group.to_owned()),
        resource: path.next(),
        subresource: path.next(),
        namespace: need.namespace.map(str::to_owned),
        ..ResourceAttributes::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let (reviews, params) = (context.cluster(), PostParams::default());
    let answer = call("create selfsubjectaccessreviews", reviews.create(&params, &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
