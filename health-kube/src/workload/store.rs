//! The two Secrets that hold a [`Rollout`].

use serde_json::{Value, json};

use super::bundle::Bundle;
use super::objects::{Kind, Mode};
use super::pass::Pass;
use super::pods::START;
use super::problem::Problem;
use super::render::Role;
use super::rollout::{Record, Rollout};

const RECORD: &str = "health.slurm.io/rollout";
const KEY_NAMES: &str = "health.slurm.io/keys";

pub struct Store<'a> {
    pass: &'a Pass<'a>,
    live: Option<Value>,
    good: Option<Value>,
}

impl<'a> Store<'a> {
    pub async fn open(pass: &'a Pass<'a>) -> Result<Self, Problem> {
        let live = pass.find_own(Kind::Secret, &pass.owner.live_config_name()).await?;
        let good = pass.find_own(Kind::Secret, &pass.owner.good_config_name()).await?;
        Ok(Self { pass, live, good })
    }

    /// Either Secret is made again from the other, with no restart.
    pub fn rollout(&self, stateful_set: Option<&Value>) -> Option<Rollout> {
        let good = self.good.as_ref().and_then(bundle);
        let live = self.live.as_ref().and_then(|live| {
            let record: Record = serde_json::from_str(annotation(live, RECORD)?).ok()?;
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
                let start = annotation(&stateful_set?["spec"]["template"], START)?;
                Some(Rollout::settled(good?, start.to_owned()))
            }
        }
    }

    /// The good copy goes first: the record says that a trial is over only once it is safe.
    pub async fn save(&mut self, rollout: &Rollout) -> Result<(), Problem> {
        let owner = &self.pass.owner;
        if let Some(good) = &rollout.good {
            let wanted = self.secret(&owner.good_config_name(), good);
            write(self.pass, &mut self.good, wanted).await?;
        }
        let mut wanted = self.secret(&owner.live_config_name(), &rollout.live);
        wanted["metadata"]["annotations"][RECORD] = json!(json!(rollout.record).to_string());
        write(self.pass, &mut self.live, wanted).await
    }

    fn secret(&self, name: &str, bundle: &Bundle) -> Value {
        let mut metadata = self.pass.owner.metadata(name, Role::Slurmctld);
        let key_names: Vec<_> = bundle.keys.keys().map(String::as_str).collect();
        metadata["annotations"] = json!({KEY_NAMES: key_names.join(",")});
        json!({"metadata": metadata, "data": bundle.to_data()})
    }
}

async fn write(pass: &Pass<'_>, stored: &mut Option<Value>, wanted: Value) -> Result<(), Problem> {
    let is_current = stored.as_ref().is_some_and(|stored| {
        stored["data"] == wanted["data"]
            && annotation(stored, RECORD) == annotation(&wanted, RECORD)
    });
    if !is_current {
        *stored =
            Some(pass.objects.apply(Kind::Secret, wanted, stored.as_ref(), Mode::Write).await?);
    }
    Ok(())
}

fn bundle(secret: &Value) -> Option<Bundle> {
    let key_names: Vec<_> = annotation(secret, KEY_NAMES)?.split(',').map(str::to_owned).collect();
    Bundle::from_data(&secret["data"], &key_names)
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
