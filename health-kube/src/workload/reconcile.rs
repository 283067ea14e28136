//! One pass: makes the objects as the spec says.
//!
//! Nothing is created until all is in order. From then on, a change that cannot be made holds up no
//! other.

use serde_json::{Value, json};

use super::intake::Intake;
use super::objects::{Kind, Mode, name_of};
use super::pass::{Pass, Pods};
use super::problem::Problem;
use super::progress::Progress;
use super::render::{CONTROLLER_LABEL, Workload, applied_spec, claim_in_use};
use super::resource::{Spec, Storage};
use super::rollout::Step;
use super::slurmctld::Slurmctld;
use super::store::Store;
use crate::context::now;

#[derive(Default)]
pub struct Outcome {
    pub problems: Vec<Problem>,
    /// Of a change to the config, which a first start is not.
    pub trial: Option<Step>,
    /// Whether something may happen of which no watch would tell us.
    pub is_waiting: bool,
    /// Whether the disruption budget waits for a placeholder.
    pub awaits_a_spare: bool,
}

impl Outcome {
    fn note<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }
}

pub async fn converge(pass: &Pass<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let result = converge_into(pass, &mut outcome).await;
    outcome.note(result);
    outcome
}

async fn converge_into(pass: &Pass<'_>, outcome: &mut Outcome) -> Result<(), Problem> {
    let Pass { objects, options, owner, spec, .. } = *pass;
    let set = pass.find_own(Kind::StatefulSet, owner.name).await?;
    let service = objects.get(Kind::Service, owner.name).await?.filter(|it| owner.owns(it));
    let address = service.as_ref().and_then(|service| service["spec"]["clusterIP"].as_str());
    let pods = pass.pods().await?;
    let pod = pods.slurmctld();

    let intake = Intake::read(pass, pod.as_ref(), address).await?;
    let mut store = Store::open(pass).await?;
    let mut rollout = store.rollout(set.as_ref()).map_or_else(|| intake.begin(), Ok)?;
    if spec.size == 0 {
        rollout.suspend();
    }
    rollout.judge(pod.as_ref(), &intake.surroundings(), now().wall);
    outcome.problems = intake.update(&mut rollout).await;

    for class in [&options.priority_class, &options.placeholder_priority_class] {
        let found = objects.get(Kind::PriorityClass, class).await?;
        found.ok_or_else(|| Problem::PriorityClassMissing(class.clone()))?;
    }
    let (config, start) = (intake.config(&rollout.live.files)?, rollout.record.start.clone());
    let claim_name = owner.claim_name(&spec.storage);
    let mut workload = Workload { owner, spec, options, config, start, claim_name };
    let writer = Writer { pass, set: set.as_ref(), pod: pod.as_ref(), pods: &pods, address };
    if set.is_none() {
        let mut trial_run = Outcome::default();
        writer.write(&mut workload, Mode::Try, &mut trial_run).await;
        trial_run.problems.into_iter().next().map_or(Ok(()), Err)?;
    }
    // Before the StatefulSet, so that no new pod finds the old files.
    store.save(&rollout).await?;
    writer.write(&mut workload, Mode::Write, outcome).await;

    let was_reached = outcome.note(intake.reconfigure(&mut rollout).await).is_some();
    outcome.trial = rollout.step().filter(|_| rollout.good.is_some() && spec.size > 0);
    outcome.is_waiting =
        was_reached && rollout.step().is_some() && pod.as_ref().is_some_and(|pod| pod.started);
    store.save(&rollout).await
}

/// Also removes the pods that are in the way.
pub async fn survey(pass: &Pass<'_>) -> Result<Progress, Problem> {
    let set = pass.objects.get(Kind::StatefulSet, pass.owner.name).await?;
    let pods = pass.pods().await?;
    let progress = Progress::of(set.filter(|set| pass.owner.owns(set)).as_ref(), &pods);
    for pod in &progress.in_the_way {
        // It may be gone already, and the next pass looks again.
        _ = pass.objects.delete_pod(pod).await;
    }
    Ok(progress)
}

struct Writer<'a> {
    pass: &'a Pass<'a>,
    set: Option<&'a Value>,
    pod: Option<&'a Slurmctld>,
    pods: &'a Pods,
    address: Option<&'a str>,
}

impl Writer<'_> {
    async fn write(&self, workload: &mut Workload<'_>, mode: Mode, outcome: &mut Outcome) {
        if outcome.note(self.write_claim(workload, mode).await).is_none()
            && let Some(name) = self.set.and_then(claim_in_use)
        {
            name.clone_into(&mut workload.claim_name);
        }

        let address = workload.spec.cluster_ip.as_deref();
        let service = match (address, self.address) {
            (Some(wanted), Some(actual)) if wanted != actual => {
                let (name, actual) = (workload.owner.name.to_owned(), actual.to_owned());
                outcome.problems.push(Problem::AddressDiffers { name, actual });
                workload.service(self.address)
            }
            _ => workload.service(address),
        };
        outcome.note(self.apply(Kind::Service, service, mode).await);

        match (self.write_set(workload, mode).await, self.set.and_then(applied_spec)) {
            (Ok(guard_image), _) => {
                let placeholders = workload.placeholders(&guard_image);
                outcome.note(self.apply(Kind::Deployment, placeholders, mode).await);
            }
            // The config or a key may need a new pod all the same.
            (Err(problem @ Problem::Refused { .. }), Some(applied)) => {
                outcome.problems.push(problem);
                let spec = Spec { size: workload.spec.size, ..applied };
                _ = self.write_set(&Workload { spec: &spec, ..workload.clone() }, mode).await;
            }
            (Err(problem), _) => outcome.problems.push(problem),
        }
        outcome.note(self.apply(Kind::SlurmControllerHealth, workload.health(), mode).await);
        outcome.awaits_a_spare = self.pods.await_a_spare(now().wall);
        let budget = workload.disruption_budget(outcome.awaits_a_spare);
        outcome.note(self.apply(Kind::PodDisruptionBudget, budget, mode).await);
    }

    /// Gives the guard's image.
    async fn write_set(&self, workload: &Workload<'_>, mode: Mode) -> Result<String, Problem> {
        let guard_image = workload.guard_image(self.set);
        let spared = self.pod.is_some_and(|pod| workload.spares(pod, self.set));
        let set = workload.stateful_set(&guard_image, spared);
        self.pass.objects.apply(Kind::StatefulSet, set, self.set, mode).await?;
        Ok(guard_image)
    }

    async fn write_claim(&self, workload: &Workload<'_>, mode: Mode) -> Result<(), Problem> {
        let (objects, storage, name) =
            (self.pass.objects, &workload.spec.storage, &workload.claim_name);
        let claim = objects.get(Kind::PersistentVolumeClaim, name).await?;
        match (&storage.class_name, &claim) {
            (None, None) => return Err(Problem::ClaimMissing(name.clone())),
            (None, Some(_)) => return Ok(()),
            (Some(class), None) => {
                let found = objects.get(Kind::StorageClass, class).await?;
                found.ok_or_else(|| Problem::StorageClassMissing(class.clone()))?;
            }
            // The label, unlike an owner, lets a later resource of this name find the state again.
            (Some(_), Some(claim))
                if claim["metadata"]["labels"][CONTROLLER_LABEL] == workload.owner.name =>
            {
                check_unchanged(claim, storage)?;
            }
            (Some(_), Some(_)) => return Err(Problem::ClaimNotOwned(name.clone())),
        }
        let written =
            objects.apply(Kind::PersistentVolumeClaim, workload.claim(), claim.as_ref(), mode);
        let size =
            claim.as_ref().and_then(|it| it["spec"]["resources"]["requests"]["storage"].as_str());
        match (written.await, size) {
            (Err(Problem::Refused { message, .. }), Some(size)) if size != storage.size => {
                Err(Problem::SizeRefused { name: name.clone(), size: size.to_owned(), message })
            }
            (written, _) => written.map(drop),
        }
    }

    async fn apply(&self, kind: Kind, wanted: Value, mode: Mode) -> Result<(), Problem> {
        let existing = self.pass.find_own(kind, name_of(&wanted)).await?;
        self.pass.objects.apply(kind, wanted, existing.as_ref(), mode).await.map(drop)
    }
}

fn check_unchanged(claim: &Value, storage: &Storage) -> Result<(), Problem> {
    for (field, actual, wanted) in [
        ("className", &claim["spec"]["storageClassName"], json!(storage.class_name)),
        ("accessMode", &claim["spec"]["accessModes"][0], json!(storage.access_mode)),
    ] {
        if *actual != wanted {
            let (name, actual) = (name_of(claim).to_owned(), actual.to_string());
            return Err(Problem::ClaimDiffers { name, field, actual });
        }
    }
    Ok(())
}
