//! The loop of one resource: observe, decide, execute, report.

use std::sync::Arc;
use std::time::{Duration, Instant};

use health_core::{
    Action, Decision, History, Obstacle, Situation, Spec, Status, Step, Wait, decide, report,
    report_obstacle,
};
use tokio::sync::Notify;
use tokio::time::sleep_until;

use crate::announce::Announcer;
use crate::api::{ApiError, call};
use crate::clock::now;
use crate::context::Context;
use crate::crd::SlurmControllerHealth;
use crate::execute::{Executor, write_status};
use crate::observe::{Look, Observer};
use crate::probe::Prober;
use crate::resource_id::ResourceId;

/// Time between turns while all is well. Bad news from a probe cuts it short.
const CALM_PACE: Duration = Duration::from_secs(5);
const ALERT_PACE: Duration = Duration::from_secs(1);
/// Lets the results of one check arrive together, and the scheduler see a taint before a delete.
const BRISK_PACE: Duration = Duration::from_millis(100);

/// How long a healthy resource may go by its watches alone. They do not show its Service or volume.
const LEADER_REST: Duration = Duration::from_secs(5 * 60);
const STANDBY_REST: Duration = Duration::from_secs(15 * 60);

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
        let Look { observation, probe_target, .. } = look;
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
        self.prober = probe_target.clone().map(|probe_target| {
            Prober::for_target(self.prober.take(), probe_target, &self.context)
        });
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
            let announcer = Announcer { context: &self.context, resource };
            if error.is_none() && matches!(action, Action::WriteJournal(..)) {
                announcer.losses(&status);
            }
            let attempt = (action.clone(), error);
            let repeated = last_attempt.as_ref() == Some(&attempt);
            self.context.metrics.count_action(&self.id, action.note().reason, attempt.1.is_none());
            if !repeated {
                announcer.attempt(action, attempt.1.as_deref());
            }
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
        Announcer { context: &self.context, resource }.changes(&status);
        Some(SlurmControllerHealth { status: Some(status), ..stored })
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.context.metrics.forget(&self.id);
    }
}
