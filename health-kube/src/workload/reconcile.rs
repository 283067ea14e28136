//! One pass: check all that a `SlurmController` refers to, and only then write.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::WorkloadOptions;
use super::config::Config;
use super::objects::{Kind, Mode, Objects, name_of};
use super::problem::Problem;
use super::progress::Progress;
use super::render::{CONTROLLER_LABEL, Workload, hash};
use super::resource::{Spec, Storage};

pub struct Pass<'a> {
    pub objects: &'a Objects<'a>,
    pub options: &'a WorkloadOptions,
    pub name: &'a str,
    pub uid: &'a str,
    pub spec: &'a Spec,
}

impl Pass<'_> {
    pub async fn converge(&self) -> Result<(), Problem> {
        let Self { objects, name, .. } = *self;
        let workload = self.read_inputs().await?;
        let claim = self.find_claim(&workload.claim_name()).await?;
        let service = self.find_own(Kind::Service, name).await?;
        let set = self.find_own(Kind::StatefulSet, name).await?;
        let placeholders = self.find_own(Kind::Deployment, &workload.placeholders_name()).await?;
        let health = self.find_own(Kind::SlurmControllerHealth, name).await?;

        let guard_image = workload.guard_image(set.as_ref());
        let mut writes = vec![
            (Kind::Service, workload.service(), service),
            (Kind::StatefulSet, workload.stateful_set(&guard_image), set),
            (Kind::Deployment, workload.placeholders(&guard_image), placeholders),
            (Kind::SlurmControllerHealth, workload.health(), health),
        ];
        if self.spec.storage.existing_claim.is_none() {
            writes.insert(0, (Kind::PersistentVolumeClaim, workload.claim(), claim));
        }
        // All are tried first, so that a refused object does not leave the others half changed.
        for mode in [Mode::Try, Mode::Write] {
            for (kind, wanted, existing) in &writes {
                objects.apply(*kind, wanted.clone(), existing.as_ref(), mode).await?;
            }
        }
        Ok(())
    }

    /// Also moves a placeholder that slurmctld has joined, since it holds no room there.
    pub async fn survey(&self) -> Result<Progress, Problem> {
        let set = self.objects.get(Kind::StatefulSet, self.name).await?;
        let pods = self.objects.pods(&format!("{CONTROLLER_LABEL}={}", self.name)).await?;
        let progress = Progress::of(set.filter(|set| self.owns(set)).as_ref(), &pods);
        if let Some(placeholder) = &progress.misplaced {
            tracing::info!(pod = name_of(placeholder), "moving a placeholder away from slurmctld");
            // It may be gone already, and the next pass looks again.
            _ = self.objects.delete_pod(placeholder).await;
        }
        Ok(progress)
    }

    async fn read_inputs(&self) -> Result<Workload<'_>, Problem> {
        let Self { objects, options, name, uid, spec } = *self;
        let map_name = &spec.config.config_map_name;
        let map = objects.get(Kind::ConfigMap, map_name).await?;
        let map = map.ok_or_else(|| Problem::ConfigMissing(map_name.clone()))?;
        let files: BTreeMap<String, String> =
            serde_json::from_value(map["data"].clone()).unwrap_or_default();
        let config = Config::read(&files, name)
            .map_err(|why| Problem::ConfigInvalid { name: map_name.clone(), why })?;

        let (secret_name, key_file) = (&spec.auth.secret_name, config.auth.key_file());
        let secret = objects.get(Kind::Secret, secret_name).await?.unwrap_or_default();
        let key = secret["data"][key_file].as_str().filter(|key| !key.is_empty());
        let key =
            key.ok_or_else(|| Problem::SecretMissing { name: secret_name.clone(), key: key_file })?;

        for class in [&options.priority_class, &options.placeholder_priority_class] {
            let found = objects.get(Kind::PriorityClass, class).await?;
            found.ok_or_else(|| Problem::PriorityClassMissing(class.clone()))?;
        }
        let config_hash = hash(json!([files, map["binaryData"], key]));
        Ok(Workload { name, uid, spec, options, config, config_hash })
    }

    async fn find_claim(&self, name: &str) -> Result<Option<Value>, Problem> {
        let storage = &self.spec.storage;
        let claim = self.objects.get(Kind::PersistentVolumeClaim, name).await?;
        match (&storage.class_name, &claim) {
            (None, None) => return Err(Problem::ClaimMissing(name.to_owned())),
            (None, Some(_)) => {}
            (Some(class), None) => {
                let found = self.objects.get(Kind::StorageClass, class).await?;
                found.ok_or_else(|| Problem::StorageClassMissing(class.clone()))?;
            }
            // The label, unlike an owner, lets a later resource of this name find the state again.
            (Some(_), Some(claim))
                if claim["metadata"]["labels"][CONTROLLER_LABEL] == self.name =>
            {
                check_unchanged(claim, storage)?;
            }
            (Some(_), Some(_)) => return Err(Problem::ClaimNotOwned(name.to_owned())),
        }
        Ok(claim)
    }

    async fn find_own(&self, kind: Kind, name: &str) -> Result<Option<Value>, Problem> {
        match self.objects.get(kind, name).await? {
            Some(object) if !self.owns(&object) => {
                Err(Problem::NotOwned { kind: format!("{kind:?}"), name: name.to_owned() })
            }
            found => Ok(found),
        }
    }

    fn owns(&self, object: &Value) -> bool {
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        owners.any(|owner| owner["uid"] == self.uid)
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
