//! The loop of one resource: observe, decide, execute, report.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use health_core::{
    Action, ConditionStatus, Decision, History, Obstacle, Situation, Spec, Status, Step, Wait,
    decide, report, report_obstacle,
};
use kube::Resource;
use tokio::sync::Notify;
use tokio::time::sleep_until;

use crate::api::{ApiError, call};
use crate::context::{Context, now};
use crate::crd::SlurmControllerHealth;
use crate::events::{self, Severity};
use crate::execute::{Executor, write_status};
use crate::observe::{Look, Observer};
use crate::probe::Prober;

/// Time between turns while all is well. Bad news from a probe cuts it short.
const CALM_PACE: Duration = Duration::from_secs(5);
const ALERT_PACE: Duration = Duration::from_secs(1);
/// Lets the results of one check arrive together, and the scheduler see a taint before a delete.
const BRISK_PACE: Duration = Duration::from_millis(100);

/// How long a healthy resource may go by its watches alone. They do not show its Service or volume.
const LEADER_REST: Duration = Duration::from_secs(5 * 60);
const STANDBY_REST: Duration = Duration::from_secs(15 * 60);

/// A resource. One that is deleted and created again is another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ResourceId {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub(crate) struct Monitor {
    context: Arc<Context>,
    id: ResourceId,
    spec: Spec,
    history: History,
    observer: Observer,
    prober: Option<Prober>,
    /// The action of the previous turn, and its error if it failed.
    last_attempt: Option<(Action, Option<String>)>,
    rest: Option<Rest>,
}

/// A look at a healthy resource, which serves again for as long as nothing changes.
struct Rest {
    /// With the status that this replica last gave it, whatever the API server has kept of that.
    resource: SlurmControllerHealth,
    look: Look,
    looked_at: Instant,
    as_leader: bool,
}

impl Monitor {
    pub(crate) fn new(context: Arc<Context>, id: ResourceId) -> Self {
        Self {
            context,
            id,
            spec: Spec::default(),
            history: History::default(),
            observer: Observer::default(),
            prober: None,
            last_attempt: None,
            rest: None,
        }
    }

    pub(crate) async fn run(mut self, edited: Arc<Notify>) {
        loop {
            let pause = self.turn().await;
            self.probe_until(Instant::now() + pause, &edited).await;
        }
    }

    async fn probe_until(&mut self, mut next_look: Instant, edited: &Notify) {
        let changed = self.observer.changed.clone();
        loop {
            let probing = async {
                match &mut self.prober {
                    Some(prober) => prober.await_news(&self.spec, &mut self.history).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = probing => next_look = next_look.min(Instant::now() + BRISK_PACE),
                () = changed.notified() => next_look = next_look.min(Instant::now() + BRISK_PACE),
                () = edited.notified() => return self.rest = None,
                () = sleep_until(next_look.into()) => return,
            }
        }
    }

    /// Gives the time until the next turn.
    async fn turn(&mut self) -> Duration {
        if let Some(prober) = &mut self.prober {
            prober.drain(&mut self.history);
        }
        if self.keep_resting().await.is_some() {
            return CALM_PACE;
        }
        let resources = self.context.within::<SlurmControllerHealth>(&self.id.namespace);
        // Never from a cache: what the journal records must be seen before the next step.
        let resource = match call("get slurmcontrollerhealths", resources.get(&self.id.name)).await
        {
            Ok(resource) => resource,
            Err(ApiError::Outdated { .. }) => return CALM_PACE,
            Err(error) => return self.obstructed(error.into(), None).await,
        };
        self.spec = resource.spec.0.clone();
        match self.observer.look(&self.context, &resource, &self.history).await {
            Ok(look) => self.respond(&resource, look).await,
            Err(obstacle) => self.obstructed(obstacle, Some(&resource)).await,
        }
    }

    /// A turn that reads nothing from the API server, if that finds all well. It never acts.
    async fn keep_resting(&mut self) -> Option<()> {
        let Rest { resource, look, looked_at, as_leader } = self.rest.take()?;
        let is_over = looked_at.elapsed() > if as_leader { LEADER_REST } else { STANDBY_REST };
        if is_over || as_leader != self.context.leadership.is_held() {
            return None;
        }
        let look = self.observer.update(look, &self.context, &self.history)?;
        let (decision, status) = self.assess(&resource, &look);
        if !self.may_rest(&decision, &look) {
            return None;
        }
        let resource = self.publish(&resource, status).await?;
        self.rest = Some(Rest { resource, look, looked_at, as_leader });
        Some(())
    }

    /// Whether all is well, and nothing is awaited that the watches would not show.
    fn may_rest(&self, decision: &Decision, look: &Look) -> bool {
        let around = &look.observation.surroundings;
        self.history.is_calm()
            && decision.recovery == Step::Wait(Wait::Healthy)
            && matches!(decision.removal, Step::Wait(_))
            && around.missing_permissions.is_empty()
            && around.fences.cron_job_exists == self.spec.fencing.power_off_cron_job.is_some()
    }

    /// Takes in a look, and gives what to do and what to say.
    fn assess(&mut self, resource: &SlurmControllerHealth, look: &Look) -> (Decision, Status) {
        let Look { observation, aim, .. } = look;
        let previous = resource.status.clone().unwrap_or_default();
        if let Some(prober) = &mut self.prober {
            // What came in during the look, such as a late answer, belongs to the old container.
            prober.drain(&mut self.history);
        }
        let now = now();
        self.history.observe(observation, now.instant);
        if let Some(memory) = &previous.probes {
            self.history.recall(memory);
        }
        self.prober = aim.clone().map(|aim| Prober::aimed(self.prober.take(), aim, &self.context));
        if let Some(prober) = &mut self.prober {
            prober.may_mend = self.spec.allows_changes() && self.context.leadership.is_held();
        }

        let situation = Situation {
            spec: &self.spec,
            journal: &previous.journal,
            observation,
            history: &self.history,
            now,
        };
        let decision = decide(&situation);
        let status = report(&situation, &decision, &previous, resource.metadata.generation);
        (decision, status)
    }

    async fn respond(&mut self, resource: &SlurmControllerHealth, look: Look) -> Duration {
        let (decision, mut status) = self.assess(resource, &look);
        self.observer.needs_witness = decision.recovery == Step::Wait(Wait::NoWitness);
        let last_attempt = self.last_attempt.take();
        let as_leader = self.context.leadership.is_held();

        if let Some(action) = decision.action().filter(|_| as_leader) {
            let executor = Executor {
                context: &self.context,
                resource,
                ledger_version: look.ledger_version.clone(),
                shell: self.prober.as_ref().map(Prober::shell),
                mender: look.mender.as_ref(),
            };
            let result = executor.execute(action, &status).await;
            let refused = !matches!(result, Ok(()) | Err(ApiError::Outdated { .. }));
            self.history.attempted(action, !refused, Instant::now());
            let error = match result {
                Ok(()) => None,
                Err(error @ ApiError::Outdated { .. }) => {
                    tracing::info!("{error}; deciding again");
                    return ALERT_PACE;
                }
                Err(error) => Some(error.to_string()),
            };
            if error.is_none() && matches!(action, Action::WriteJournal(..)) {
                self.announce_losses(resource, &status);
            }
            let attempt = (action.clone(), error);
            let repeated = last_attempt.as_ref() == Some(&attempt);
            self.announce(resource, &attempt, repeated);
            let (_, error) = self.last_attempt.insert(attempt);
            match error {
                None if repeated => return ALERT_PACE,
                None => return BRISK_PACE,
                Some(error) => status.report_failed_action(&action.note().message, error, now()),
            }
        }
        if let Some(resource) = self.publish(resource, status).await
            && self.may_rest(&decision, &look)
        {
            self.rest = Some(Rest { resource, look, looked_at: Instant::now(), as_leader });
        }
        match (&decision.recovery, &decision.removal) {
            (Step::Wait(Wait::Healthy | Wait::NoPod | Wait::SeveralPods(_)), Step::Wait(_)) => {
                CALM_PACE
            }
            _ => ALERT_PACE,
        }
    }

    fn announce(
        &self,
        resource: &SlurmControllerHealth,
        (action, error): &(Action, Option<String>),
        repeated: bool,
    ) {
        let note = action.note();
        self.context.metrics.count_action(&self.id, note.reason, error.is_none());
        match error {
            _ if repeated => {}
            None => self.event(resource, Severity::Normal, note.reason, &note.message),
            Some(error) => {
                let message = format!("could not {}: {error}", note.message);
                self.event(resource, Severity::Warning, "ActionFailed", &message);
            }
        }
    }

    async fn obstructed(
        &mut self,
        obstacle: Obstacle,
        resource: Option<&SlurmControllerHealth>,
    ) -> Duration {
        tracing::warn!("{obstacle}");
        let previous = resource.and_then(|resource| resource.status.clone()).unwrap_or_default();
        let generation = resource.and_then(|resource| resource.metadata.generation);
        let status = report_obstacle(&obstacle, &previous, generation, now());
        self.history.obstructed(obstacle, Instant::now());
        match resource {
            Some(resource) => drop(self.publish(resource, status).await),
            None => self.context.metrics.set_status(&self.id, &status),
        }
        CALM_PACE
    }

    /// Gives the resource with this status, unless it could not be written.
    async fn publish(
        &mut self,
        resource: &SlurmControllerHealth,
        status: Status,
    ) -> Option<SlurmControllerHealth> {
        self.context.metrics.set_status(&self.id, &status);
        if resource.status.as_ref() == Some(&status) || !self.context.leadership.is_held() {
            return Some(resource.clone());
        }
        let stored = match write_status(&self.context, resource, status.clone()).await {
            Ok(stored) => stored,
            Err(ApiError::Outdated { .. }) => return None,
            Err(error) => {
                tracing::warn!("{error}");
                return None;
            }
        };
        self.history.status_stored(stored.status.as_ref() == Some(&status));
        self.announce_changes(resource, &status);
        Some(SlurmControllerHealth { status: Some(status), ..stored })
    }

    /// Call it once `status` has replaced that of `resource`.
    fn announce_changes(&self, resource: &SlurmControllerHealth, status: &Status) {
        self.announce_losses(resource, status);
        for new in &status.conditions {
            let old = resource.status.as_ref().and_then(|old| old.condition(&new.kind));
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
                self.event(resource, Severity::Warning, &new.reason, &new.message);
            } else {
                tracing::info!(condition = new.kind, reason = new.reason, "{}", new.message);
            }
        }
    }

    /// Call it once `written` has replaced the status of `resource`.
    fn announce_losses(&self, resource: &SlurmControllerHealth, written: &Status) {
        for (reason, note) in written.losses_since(resource.status.as_ref()) {
            self.event(resource, Severity::Warning, reason, &note);
        }
    }

    fn event(&self, about: &SlurmControllerHealth, severity: Severity, reason: &str, note: &str) {
        events::publish(&self.context, about.object_ref(&()), severity, reason, note);
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.context.metrics.forget(&self.id);
    }
}
