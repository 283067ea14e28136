//! From API objects to an [`Observation`].

pub(crate) mod node;
mod permissions;
mod pod;
mod scheduling;
mod service;
mod volume;
mod watch;
mod webhook;

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use health_core::{
    Failover, FailoverFacts, FenceFacts, History, JobState, Observation, Obstacle, SlurmConfig,
    Spec, Surroundings, Target,
};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{EphemeralContainer, Node, NodeSelector, PodSpec};
use kube::ResourceExt;
use tokio::sync::Notify;

use self::pod::SlurmctldContainer;
use self::watch::Watch;
use crate::api::{Result, call};
use crate::context::Context;
use crate::crd::{RESET_ANNOTATION, SWITCHOVER_ANNOTATION, SlurmControllerHealth};
use crate::probe::ProbeTarget;
use crate::{ledger, volumes};

/// How old the facts that seldom change may be.
const CALM_MAX_AGE: Duration = Duration::from_secs(30);
const ALERT_MAX_AGE: Duration = Duration::from_secs(5);

pub(crate) struct Look {
    pub(crate) observation: Observation,
    pub(crate) probe_target: Option<ProbeTarget>,
    pub(crate) mender: Option<EphemeralContainer>,
    pub(crate) ledger_version: Option<String>,
}

/// Looks at the cluster for one resource.
#[derive(Default)]
pub(crate) struct Observer {
    survey: Option<Survey>,
    permissions: permissions::Audit,
    watch: Option<Watch>,
    /// Told when the pod or its node's Lease changes.
    pub(crate) changed: Arc<Notify>,
    /// Whether the usual sample of other nodes has not shown that any is heard.
    pub(crate) needs_witness: bool,
}

/// The facts that seldom change.
struct Survey {
    basis: Basis,
    taken_at: Instant,
    surroundings: Surroundings,
    service: Option<SocketAddr>,
    pod: PodSpec,
    /// The nodes that can mount the state, unless all can.
    reach: Option<NodeSelector>,
}

/// A change to any of these calls for a new survey.
#[derive(PartialEq)]
struct Basis {
    generation: Option<i64>,
    pod_version: String,
    config: Option<SlurmConfig>,
}

impl Survey {
    /// Some node that would take the pod, and its address.
    fn spare(&self, context: &Context) -> Option<Option<IpAddr>> {
        context.roster.find_map(|name, node| {
            scheduling::is_spare(name, node, &self.pod, self.reach.as_ref()).then_some(node.address)
        })
    }
}

impl Observer {
    /// Brings the last look up to date from the watches, unless they show that a new one is needed.
    pub(crate) fn update(
        &self,
        mut look: Look,
        context: &Context,
        history: &History,
    ) -> Option<Look> {
        let (watch, survey) = self.watch.as_ref().zip(self.survey.as_ref())?;
        let [node] = &mut *look.observation.nodes else { return None };
        node.lease = Some(watch.fresh_lease()?);
        let spare = survey.spare(context);
        let probed_spare = look.probe_target.as_ref()?.machines.map(|machines| machines.spare);
        let holds = watch.pod_is_at(&survey.basis.pod_version)
            && survey.basis.config.as_ref() == history.config()
            && context.roster.is_current()
            && spare.is_some() == look.observation.surroundings.spare_node
            && spare.flatten() == probed_spare;
        holds.then_some(look)
    }

    pub(crate) async fn look(
        &mut self,
        context: &Context,
        resource: &SlurmControllerHealth,
        history: &History,
    ) -> std::result::Result<Look, Obstacle> {
        let (spec, namespace) = (&resource.spec.0, resource.namespace().unwrap_or_default());
        let failover = resource.status.as_ref().and_then(|status| status.journal.failover.as_ref());
        let asks_for = |annotation| {
            let value = resource.annotations().get(annotation);
            value.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
        };
        let (ledger, ledger_version) = ledger::read(context).await?;
        let mut observation = Observation {
            resource: format!("{namespace}/{}", resource.name_any()),
            reset_requested: asks_for(RESET_ANNOTATION),
            switchover_requested: asks_for(SWITCHOVER_ANNOTATION),
            ledger,
            ..Observation::default()
        };

        let (mut probe_target, mut mender) = (None, None);
        match &*pod::find(context, &namespace, spec).await? {
            [] => {}
            [only] => {
                let slurmctld = SlurmctldContainer::new(only, spec)?;
                let survey = self.survey(context, resource, &slurmctld, history).await?;
                observation.surroundings = survey.surroundings.clone();
                observation.target = Target::Found(slurmctld.describe());
                let spare = survey.spare(context);
                observation.surroundings.spare_node = spare.is_some();
                probe_target = slurmctld.probe_target(survey.service, spare.flatten());
                mender = history.config().and_then(|config| slurmctld.mender(config));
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
        if let Some(host) = &host {
            let (old, subject) = (self.watch.take(), (pod::selector(spec), host.clone()));
            self.watch = Some(Watch::of(old, subject, &namespace, context, &self.changed));
        }
        if !history.is_calm() {
            observation.other_leases =
                node::other_leases(context, host.as_deref(), self.needs_witness).await?;
        }
        let involved = observation.ledger.open_nodes(&observation.resource);
        let involved = involved.chain(failover.map(|failover| &failover.node));
        let names: BTreeSet<_> = involved.map(|node| node.name.clone()).chain(host).collect();
        for name in names {
            observation.nodes.extend(node::find(context, &name).await?);
        }
        Ok(Look { observation, probe_target, mender, ledger_version })
    }

    async fn survey(
        &mut self,
        context: &Context,
        resource: &SlurmControllerHealth,
        slurmctld: &SlurmctldContainer<'_>,
        history: &History,
    ) -> Result<&Survey> {
        let config = history.config();
        let basis = Basis {
            generation: resource.metadata.generation,
            pod_version: slurmctld.pod.resource_version().unwrap_or_default(),
            config: config.cloned(),
        };
        let max_age = if history.is_healthy() { CALM_MAX_AGE } else { ALERT_MAX_AGE };
        let fresh = |old: &Survey| old.basis == basis && old.taken_at.elapsed() < max_age;
        if let Some(survey) = self.survey.take().filter(fresh) {
            return Ok(self.survey.insert(survey));
        }

        let state = volume::find(context, slurmctld, config).await?;
        let services = service::find(context, slurmctld, config).await?;
        let surroundings = Surroundings {
            state_volume: state.volume,
            fences: FenceFacts {
                many_writers: state.many_writers,
                ..fences(context, &slurmctld.namespace(), &resource.spec.0).await?
            },
            services_need_ready: services.need_ready,
            webhook_only_here: webhook::runs_only_on(context, slurmctld.spec.node_name.as_deref())
                .await,
            ..Surroundings::default()
        };
        let (taken_at, service) = (Instant::now(), services.address);
        let (pod, reach) = (slurmctld.spec.clone(), state.reach);
        Ok(self.survey.insert(Survey { basis, taken_at, surroundings, service, pod, reach }))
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
    if let Some(name) = &failover.attachment
        && let Some(attachment) = volume::attachment(context, name).await?
    {
        let nodes = context.cluster::<Node>();
        let node = call("get nodes", nodes.get_opt(&failover.node.name)).await?;
        facts.still_attached = true;
        facts.listed_in_use = node.is_some_and(|node| volumes::is_in_use(&node, name));
        facts.fences_by_taint = health_core::fences_by_taint(&attachment.spec.attacher);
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
