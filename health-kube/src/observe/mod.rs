//! From API objects to an [`Observation`].

pub(crate) mod node;
mod permissions;
mod pod;
mod scheduling;
mod service;
mod volume;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use health_core::{
    Failover, FailoverFacts, FenceFacts, History, JobState, Observation, Obstacle, SlurmConfig,
    Spec, Surroundings, Target,
};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::ResourceExt;

use self::pod::Slurmctld;
use crate::api::{Result, call};
use crate::context::Context;
use crate::crd::{RESET_ANNOTATION, SlurmControllerHealth};
use crate::ledger;
use crate::probe::Aim;

/// How old the facts that seldom change may be.
const CALM_MAX_AGE: Duration = Duration::from_secs(30);
const ALERT_MAX_AGE: Duration = Duration::from_secs(5);

pub(crate) struct Look {
    pub(crate) observation: Observation,
    pub(crate) aim: Option<Aim>,
    pub(crate) ledger_version: Option<String>,
}

/// Looks at the cluster for one resource.
#[derive(Default)]
pub(crate) struct Observer {
    survey: Option<Survey>,
    permissions: permissions::Audit,
}

/// The facts that seldom change.
struct Survey {
    /// The versions of the spec and the pod, the config, and whether the nodes had been listed.
    basis: (Option<i64>, Option<String>, Option<SlurmConfig>, bool),
    taken_at: Instant,
    surroundings: Surroundings,
    service: Option<SocketAddr>,
}

impl Observer {
    pub(crate) async fn look(
        &mut self,
        context: &Context,
        resource: &SlurmControllerHealth,
        history: &History,
    ) -> std::result::Result<Look, Obstacle> {
        let (spec, namespace) = (&resource.spec.0, resource.namespace().unwrap_or_default());
        let failover = resource.status.as_ref().and_then(|status| status.journal.failover.as_ref());
        let reset = resource.annotations().get(RESET_ANNOTATION);
        let (ledger, ledger_version) = ledger::read(context).await?;
        let mut observation = Observation {
            resource: format!("{namespace}/{}", resource.name_any()),
            reset_requested: reset.is_some_and(|value| value.trim().eq_ignore_ascii_case("true")),
            ledger,
            ..Observation::default()
        };

        let mut aim = None;
        match &*pod::find(context, &namespace, spec).await? {
            [] => {}
            [only] => {
                let slurmctld = Slurmctld::new(only, spec)?;
                let survey = self.survey(context, resource, &slurmctld, history).await?;
                observation.surroundings = survey.surroundings.clone();
                observation.target = Target::Found(slurmctld.describe());
                aim = slurmctld.aim(survey.service);
                observation.surroundings.missing_permissions =
                    self.permissions.missing(context, resource).await?;
            }
            several => {
                observation.target =
                    Target::Several(several.iter().map(|pod| pod.name_any()).collect());
            }
        }
        if let Some(failover) = failover {
            observation.failover = progress(context, &namespace, failover).await?;
        }

        // Last, so that a Lease is as fresh as can be when it is found stale.
        let host = observation.pod().and_then(|pod| pod.node.clone());
        observation.other_leases = node::other_leases(context, host.as_deref()).await?;
        let involved = observation.ledger.open_nodes(&observation.resource);
        let involved = involved.chain(failover.map(|failover| &failover.node));
        let names: BTreeSet<_> = involved.map(|node| node.name.clone()).chain(host).collect();
        for name in names {
            observation.nodes.extend(node::find(context, &name).await?);
        }
        Ok(Look { observation, aim, ledger_version })
    }

    async fn survey(
        &mut self,
        context: &Context,
        resource: &SlurmControllerHealth,
        slurmctld: &Slurmctld<'_>,
        history: &History,
    ) -> Result<&Survey> {
        let config = history.config();
        let versions = (resource.metadata.generation, slurmctld.pod.resource_version());
        let basis = (versions.0, versions.1, config.cloned(), context.roster.is_listed());
        let max_age = if history.is_healthy() { CALM_MAX_AGE } else { ALERT_MAX_AGE };
        let fresh = |old: &Survey| old.basis == basis && old.taken_at.elapsed() < max_age;
        if let Some(survey) = self.survey.take().filter(fresh) {
            return Ok(self.survey.insert(survey));
        }

        let state = volume::find(context, slurmctld, config).await?;
        let services = service::find(context, slurmctld, config).await?;
        let surroundings = Surroundings {
            spare_node: context.roster.any(|name, node| {
                scheduling::is_spare(name, node, slurmctld.spec, state.reach.as_ref())
            }),
            state_volume: state.volume,
            fences: FenceFacts {
                many_writers: state.many_writers,
                ..fences(context, &slurmctld.namespace(), &resource.spec.0).await?
            },
            services_need_ready: services.need_ready,
            missing_permissions: Vec::new(),
        };
        let (taken_at, service) = (Instant::now(), services.address);
        Ok(self.survey.insert(Survey { basis, taken_at, surroundings, service }))
    }
}

async fn fences(context: &Context, namespace: &str, spec: &Spec) -> Result<FenceFacts> {
    let cron_jobs = context.within::<CronJob>(namespace);
    let cron_job_exists = match &spec.fencing.power_off_cron_job {
        Some(name) => call("get cronjobs", cron_jobs.get_opt(name)).await?.is_some(),
        None => false,
    };
    Ok(FenceFacts {
        exclusive_drivers: context.options.exclusive_drivers.clone(),
        cron_job_exists,
        ..FenceFacts::default()
    })
}

async fn progress(
    context: &Context,
    namespace: &str,
    failover: &Failover,
) -> Result<FailoverFacts> {
    let mut facts = FailoverFacts::default();
    if let Some(name) = &failover.attachment {
        facts.still_attached = volume::attachment(context, name).await?.is_some();
    }
    if failover.fence == Some(health_core::Fence::PowerOffJob) {
        let jobs = context.within::<Job>(namespace);
        facts.job = call("get jobs", jobs.get_opt(&failover.job_name())).await?.map(job_state);
    }
    Ok(facts)
}

fn job_state(job: Job) -> JobState {
    let conditions = job.status.and_then(|status| status.conditions).unwrap_or_default();
    let is = |kind| conditions.iter().any(|each| each.type_ == kind && each.status == "True");
    match (is("Complete"), is("Failed")) {
        (true, _) => JobState::Succeeded,
        (_, true) => JobState::Failed,
        _ => JobState::Running,
    }
}
