//! Kubernetes Events, each also logged. A lost Event never holds anything up.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};

use crate::api::call;
use crate::context::Context;
use crate::options::CONTROLLER;

const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

/// kube's own recorder would merge Events that differ only in their note, and lose the later note.
pub(crate) fn publish(
    context: &Context,
    about: ObjectReference,
    severity: Severity,
    reason: &str,
    note: &str,
) {
    match severity {
        Severity::Normal => tracing::info!(reason, "{note}"),
        Severity::Warning => tracing::warn!(reason, "{note}"),
    }
    let events = context.within::<Event>(about.namespace.as_deref().unwrap_or("default"));
    let end = (0..=note.len().min(MAX_NOTE_BYTES)).rfind(|&end| note.is_char_boundary(end));
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{CONTROLLER}-")),
            ..ObjectMeta::default()
        },
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(format!("{severity:?}")),
        reason: Some(reason.to_owned()),
        action: Some(reason.to_owned()),
        note: end.map(|end| note[..end].to_owned()),
        regarding: Some(about),
        reporting_controller: Some(format!("health.slurm.io/{CONTROLLER}")),
        reporting_instance: Some(context.identity.clone()),
        ..Event::default()
    };
    tokio::spawn(async move {
        let params = PostParams::default();
        if let Err(error) = call("create events", events.create(&params, &event)).await {
            tracing::warn!("{error}");
        }
    });
}
