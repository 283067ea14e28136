//! Carries out one action. Each write names the UID or the version that was decided on.

use health_core::{Action, NodeRef, Status};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{EnvVar, EphemeralContainer, Node, Pod};
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::api::{ApiError, Result, call};
use crate::context::Context;
use crate::crd::{RESET_ANNOTATION, SWITCHOVER_ANNOTATION, SlurmControllerHealth};
use crate::shell::Shell;
use crate::{hand_over, ledger, mend, process, taints, volumes};

/// Tells the power-off Job which node is meant.
const NODE_VARIABLE: &str = "FLURM_NODE_NAME";
/// A Job that vanished before we had seen it succeed would be run again.
const JOB_TTL_SECONDS: i32 = 24 * 3600;

/// The objects as they were when the action was decided.
pub(crate) struct Executor<'a> {
    pub(crate) context: &'a Context,
    pub(crate) resource: &'a SlurmControllerHealth,
    pub(crate) ledger_version: Option<String>,
    pub(crate) shell: Option<&'a Shell>,
    pub(crate) mender: Option<&'a EphemeralContainer>,
}

impl Executor<'_> {
    /// `status` is what gets written along with a new journal.
    pub(crate) async fn execute(&self, action: &Action, status: &Status) -> Result<()> {
        let context = self.context;
        match action {
            Action::WriteJournal(journal, _) => {
                let mut status = status.clone();
                status.journal = journal.clone();
                write_status(context, self.resource, status).await.map(drop)
            }
            Action::WriteLedger(new, _) => {
                ledger::write(context, new, self.ledger_version.clone()).await
            }
            Action::ConsumeReset => self.remove_annotation(RESET_ANNOTATION).await,
            Action::ConsumeSwitchover(_) => self.remove_annotation(SWITCHOVER_ANNOTATION).await,
            Action::MendState(pod) => {
                let mender = self.mender.ok_or_else(|| ApiError::Invalid {
                    what: "mend the state",
                    why: "another container cannot mount StateSaveLocation".to_owned(),
                })?;
                mend::add(&context.within(&self.namespace()), pod, mender).await
            }
            Action::ReleaseVolume { node, attachment } => {
                volumes::release(context, &self.fetch(node).await?, attachment).await
            }
            Action::DeletePod { pod, grace_seconds } => {
                let params = only_if(&pod.uid).grace_period(*grace_seconds);
                let pods = context.within::<Pod>(&self.namespace());
                call("delete pods", pods.delete(&pod.name, &params))
                    .await
                    .map(drop)
                    .map_err(suspect_webhook)
            }
            Action::EndProcess { process, grace_seconds, .. } => {
                let shell = self.shell.ok_or(ApiError::Outdated { what: "end slurmctld" })?;
                process::end(shell, process, *grace_seconds).await
            }
            Action::Taint(node, taint) => {
                taints::add(context, self.fetch(node).await?, *taint).await
            }
            Action::Untaint(node, taint) => {
                taints::remove(context, self.fetch(node).await?, &[*taint]).await
            }
            Action::StartPowerOffJob { job, cron_job, node } => {
                self.start_job(job, cron_job, node).await
            }
            Action::HandOverNode(node, conditions) => {
                hand_over::set(&context.cluster(), &self.fetch(node).await?, conditions).await
            }
            Action::DeleteNode(node) => {
                let (nodes, params) = (context.cluster::<Node>(), only_if(&node.uid));
                call("delete nodes", nodes.delete(&node.name, &params)).await.map(drop)
            }
        }
    }

    fn namespace(&self) -> String {
        self.resource.namespace().unwrap_or_default()
    }

    async fn fetch(&self, node: &NodeRef) -> Result<Node> {
        let what = "get nodes";
        let found = call(what, self.context.cluster::<Node>().get(&node.name)).await?;
        let same = found.metadata.uid.as_ref() == Some(&node.uid);
        if same { Ok(found) } else { Err(ApiError::Outdated { what }) }
    }

    async fn remove_annotation(&self, annotation: &str) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": self.resource.resource_version(),
            "annotations": {annotation: null},
        }}));
        let resources = self.context.within::<SlurmControllerHealth>(&self.namespace());
        let (name, params) = (self.resource.name_any(), PatchParams::default());
        call("patch slurmcontrollerhealths", resources.patch(&name, &params, &patch)).await?;
        Ok(())
    }

    async fn start_job(&self, name: &str, cron_job: &str, node: &NodeRef) -> Result<()> {
        let cron_jobs = self.context.within::<CronJob>(&self.namespace());
        let cron_job = call("get cronjobs", cron_jobs.get(cron_job)).await?;
        let template = cron_job.spec.unwrap_or_default().job_template;
        let mut spec = template.spec.unwrap_or_default();
        spec.ttl_seconds_after_finished =
            spec.ttl_seconds_after_finished.max(Some(JOB_TTL_SECONDS));
        let pod = spec.template.spec.get_or_insert_default();
        for container in pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten()) {
            let env = container.env.get_or_insert_default();
            env.retain(|variable| variable.name != NODE_VARIABLE);
            // First, so that the other variables can refer to it.
            let value = Some(node.name.clone());
            env.insert(0, EnvVar { name: NODE_VARIABLE.to_owned(), value, value_from: None });
        }
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            owner_references: self.resource.owner_ref(&()).map(|owner| vec![owner]),
            ..template.metadata.unwrap_or_default()
        };
        let job = Job { metadata, spec: Some(spec), status: None };
        let jobs = self.context.within::<Job>(&self.namespace());
        call("create jobs", jobs.create(&PostParams::default(), &job)).await.map(drop)
    }
}

/// Fails if the resource has changed since it was read, so two leaders cannot both record.
pub(crate) async fn write_status(
    context: &Context,
    resource: &SlurmControllerHealth,
    status: Status,
) -> Result<SlurmControllerHealth> {
    let resources = context.within(&resource.namespace().unwrap_or_default());
    let new = SlurmControllerHealth { status: Some(status), ..resource.clone() };
    let (name, params) = (new.name_any(), PostParams::default());
    let request = resources.replace_status(&name, &params, &new);
    call("update slurmcontrollerhealths/status", request).await
}

/// The API server has just answered our look, so what does not answer is behind it.
fn suspect_webhook(error: ApiError) -> ApiError {
    let ApiError::Unavailable { what, why } = error else { return error };
    let why = format!("{why} (is an admission webhook down, such as OpenKruise's?)");
    ApiError::Unavailable { what, why }
}

fn only_if(uid: &str) -> DeleteParams {
    let preconditions = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
    DeleteParams::default().preconditions(preconditions)
}
