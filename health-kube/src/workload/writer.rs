//! Writes the objects of one `SlurmController`. One that is refused holds up no other.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::desired::Workload;
use super::objects::{Namespaced, WriteMode, name_of};
use super::outcome::Outcome;
use super::owner::CONTROLLER_LABEL;
use super::pass::{Pass, Pods};
use super::problem::Problem;
use super::render::{applied_spec, claim_in_use};
use super::slurmctld::Slurmctld;
use crate::clock::now;
use crate::crd::{SlurmControllerHealth, SlurmControllerSpec, Storage};

pub struct Writer<'a> {
    pub pass: &'a Pass<'a>,
    pub set: Option<&'a StatefulSet>,
    pub pod: Option<&'a Slurmctld>,
    pub pods: &'a Pods,
    pub address: Option<&'a str>,
}

impl Writer<'_> {
    pub async fn write(&self, workload: &mut Workload<'_>, mode: WriteMode, outcome: &mut Outcome) {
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
        outcome.note(self.apply::<Service>(service, mode).await);

        match (self.write_set(workload, mode).await, self.set.and_then(applied_spec)) {
            (Ok(guard_image), _) => {
                let placeholders = workload.placeholders(&guard_image);
                outcome.note(self.apply::<Deployment>(placeholders, mode).await);
            }
            // The config or a key may need a new pod all the same.
            (Err(problem @ Problem::Refused { .. }), Some(applied)) => {
                outcome.problems.push(problem);
                let spec = SlurmControllerSpec { size: workload.spec.size, ..applied };
                _ = self.write_set(&Workload { spec: &spec, ..workload.clone() }, mode).await;
            }
            (Err(problem), _) => outcome.problems.push(problem),
        }
        outcome.note(self.apply::<SlurmControllerHealth>(workload.health(), mode).await);
        outcome.awaits_a_spare = self.pods.await_a_spare(now().wall);
        let budget = workload.disruption_budget(outcome.awaits_a_spare);
        outcome.note(self.apply::<PodDisruptionBudget>(budget, mode).await);
    }

    /// Gives the guard's image.
    async fn write_set(&self, workload: &Workload<'_>, mode: WriteMode) -> Result<String, Problem> {
        let guard_image = workload.guard_image(self.set);
        let spared = self.pod.is_some_and(|pod| workload.spares(pod, self.set));
        let set = workload.stateful_set(&guard_image, spared);
        self.pass.objects.apply(set, self.set, mode).await?;
        Ok(guard_image)
    }

    async fn write_claim(&self, workload: &Workload<'_>, mode: WriteMode) -> Result<(), Problem> {
        let (objects, storage, name) =
            (self.pass.objects, &workload.spec.storage, &workload.claim_name);
        let claim = objects.get::<PersistentVolumeClaim>(name).await?;
        match (&storage.class_name, &claim) {
            (None, None) => return Err(Problem::ClaimMissing(name.clone())),
            (None, Some(_)) => return Ok(()),
            (Some(class), None) => {
                if !objects.is_in_cluster::<StorageClass>(class).await? {
                    return Err(Problem::StorageClassMissing(class.clone()));
                }
            }
            // The label, unlike an owner, lets a later resource of this name find the state again.
            (Some(_), Some(claim))
                if claim
                    .labels()
                    .get(CONTROLLER_LABEL)
                    .is_some_and(|it| it == workload.owner.name) =>
            {
                check_unchanged(claim, storage)?;
            }
            (Some(_), Some(_)) => return Err(Problem::ClaimNotOwned(name.clone())),
        }
        let written = objects.apply(workload.claim(), claim.as_ref(), mode);
        let size = claim.as_ref().and_then(requested_size);
        match (written.await, size) {
            (Err(Problem::Refused { message, .. }), Some(size)) if size != storage.size => {
                Err(Problem::SizeRefused { name: name.clone(), size: size.to_owned(), message })
            }
            (written, _) => written.map(drop),
        }
    }

    async fn apply<K: Namespaced>(&self, wanted: Value, mode: WriteMode) -> Result<(), Problem> {
        let existing = self.pass.find_own::<K>(name_of(&wanted)).await?;
        self.pass.objects.apply(wanted, existing.as_ref(), mode).await.map(drop)
    }
}

fn requested_size(claim: &PersistentVolumeClaim) -> Option<&str> {
    let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
    Some(&requests.get("storage")?.0)
}

fn check_unchanged(claim: &PersistentVolumeClaim, storage: &Storage) -> Result<(), Problem> {
    let spec = claim.spec.clone().unwrap_or_default();
    for (field, actual, wanted) in [
        ("className", json!(spec.storage_class_name), json!(storage.class_name)),
        (
            "accessMode",
            json!(spec.access_modes.iter().flatten().next()),
            json!(storage.access_mode),
        ),
    ] {
        if actual != wanted {
            let (name, actual) = (claim.name_any(), actual.to_string());
            return Err(Problem::ClaimDiffers { name, field, actual });
        }
    }
    Ok(())
}
