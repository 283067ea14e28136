//! The two Secrets that hold a [`Rollout`].

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde_json::json;

use super::bundle::Bundle;
use super::json::without_nulls;
use super::objects::WriteMode;
use super::owner::Role;
use super::pass::Pass;
use super::pods::START;
use super::problem::Problem;
use super::rollout::{Record, Rollout};

const RECORD: &str = "health.slurm.io/rollout";
const KEY_NAMES: &str = "health.slurm.io/keys";

pub struct Store<'a> {
    pass: &'a Pass<'a>,
    live: Option<Secret>,
    good: Option<Secret>,
}

impl<'a> Store<'a> {
    pub async fn open(pass: &'a Pass<'a>) -> Result<Self, Problem> {
        let live = pass.find_own(&pass.owner.live_config_name()).await?;
        let good = pass.find_own(&pass.owner.good_config_name()).await?;
        Ok(Self { pass, live, good })
    }

    /// Either Secret is made again from the other, with no restart.
    pub fn rollout(&self, stateful_set: Option<&StatefulSet>) -> Option<Rollout> {
        let good = self.good.as_ref().and_then(bundle);
        let live = self.live.as_ref().and_then(|live| {
            let record: Record = serde_json::from_str(annotation(&live.metadata, RECORD)?).ok()?;
            Some((bundle(live)?, record))
        });
        match live {
            Some((live, record)) if record.trial.is_some() => {
                Some(Rollout { live, good: good.filter(|_| !record.good_is_void), record })
            }
            Some((live, record)) => {
                let good = good.unwrap_or(live);
                Some(Rollout { live: good.clone(), good: Some(good), record })
            }
            None => {
                let template = &stateful_set?.spec.as_ref()?.template;
                let start = annotation(template.metadata.as_ref()?, START)?;
                Some(Rollout::settled(good?, start.to_owned()))
            }
        }
    }

    /// The good copy goes first: the record says that a trial is over only once it is safe.
    pub async fn save(&mut self, rollout: &Rollout) -> Result<(), Problem> {
        let owner = &self.pass.owner;
        if let Some(good) = &rollout.good {
            write(self.pass, &mut self.good, &owner.good_config_name(), good, None).await?;
        }
        let record = Some(json!(rollout.record).to_string());
        write(self.pass, &mut self.live, &owner.live_config_name(), &rollout.live, record).await
    }
}

async fn write(
    pass: &Pass<'_>,
    stored: &mut Option<Secret>,
    name: &str,
    bundle: &Bundle,
    record: Option<String>,
) -> Result<(), Problem> {
    let data = bundle.to_data();
    let is_current = stored.as_ref().is_some_and(|stored| {
        stored.data.as_ref() == Some(&data)
            && annotation(&stored.metadata, RECORD) == record.as_deref()
    });
    if !is_current {
        let mut metadata = pass.owner.metadata(name, Role::Slurmctld);
        let key_names: Vec<_> = bundle.keys.keys().map(String::as_str).collect();
        metadata["annotations"] =
            without_nulls(json!({KEY_NAMES: key_names.join(","), RECORD: record}));
        let wanted = json!({"metadata": metadata, "data": data});
        *stored = Some(pass.objects.apply(wanted, stored.as_ref(), WriteMode::Store).await?);
    }
    Ok(())
}

fn bundle(secret: &Secret) -> Option<Bundle> {
    let key_names: Vec<_> =
        annotation(&secret.metadata, KEY_NAMES)?.split(',').map(str::to_owned).collect();
    Some(Bundle::from_data(secret.data.as_ref()?, &key_names))
}

fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}
