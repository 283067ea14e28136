//! Which changes to a `SlurmControllerHealth` are worth an Event.

use health_core::{Action, ConditionStatus, Status, Wait};
use kube::Resource;

use crate::context::Context;
use crate::crd::SlurmControllerHealth;
use crate::events::{self, Severity};

/// Speaks of one resource, as it was before the change.
pub(crate) struct Announcer<'a> {
    pub(crate) context: &'a Context,
    pub(crate) resource: &'a SlurmControllerHealth,
}

impl Announcer<'_> {
    pub(crate) fn attempt(&self, action: &Action, error: Option<&str>) {
        let note = action.note();
        match error {
            None => self.event(Severity::Normal, note.reason, &note.message),
            Some(error) => {
                let message = format!("could not {}: {error}", note.message);
                self.event(Severity::Warning, "ActionFailed", &message);
            }
        }
    }

    /// Call it once `status` has replaced that of the resource.
    pub(crate) fn changes(&self, status: &Status) {
        self.losses(status);
        for new in &status.conditions {
            let old = self.resource.status.as_ref().and_then(|old| old.condition(&new.kind));
            if old.is_some_and(|old| old.reason == new.reason) {
                continue;
            }
            let alarming = match &*new.kind {
                "Healthy" => matches!(&*new.reason, "NotAnswering" | "ServiceUnreachable"),
                "Monitoring" => new.reason == Wait::StaleCrd.reason(),
                "NodeRemovalBlocked" => new.status == ConditionStatus::True,
                "Remediating" => Wait::NEEDS_A_PERSON.contains(&&*new.reason),
                _ => false,
            };
            if alarming {
                self.event(Severity::Warning, &new.reason, &new.message);
            } else {
                tracing::info!(condition = new.kind, reason = new.reason, "{}", new.message);
            }
        }
    }

    /// Call it once `written` has replaced the status of the resource.
    pub(crate) fn losses(&self, written: &Status) {
        for (reason, note) in written.losses_since(self.resource.status.as_ref()) {
            self.event(Severity::Warning, reason, &note);
        }
    }

    fn event(&self, severity: Severity, reason: &str, note: &str) {
        events::publish(self.context, self.resource.object_ref(&()), severity, reason, note);
    }
}
