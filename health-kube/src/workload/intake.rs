//! Takes the user's ConfigMap and Secrets into a [`Rollout`], and has slurmctld load it.

use std::net::Ipv6Addr;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::json;

use super::bundle::{Bundle, Files, JWT_KEY_FILE, files_of_config_map, texts};
use super::config::{AuthType, Config, ConfigError};
use super::in_pod::{InPod, Parsed, Reconfigured};
use super::json::hash;
use super::pass::Pass;
use super::problem::Problem;
use super::rollout::{Rollout, StartConditions, TrialStage};
use super::slurmctld::Slurmctld;
use crate::clock::now;

const MIN_MUNGE_KEY_BYTES: usize = 32;

/// The user's objects, as they were at the start of the pass.
pub struct Intake<'a> {
    pass: &'a Pass<'a>,
    pod: Option<&'a Slurmctld>,
    map: Option<ConfigMap>,
    secret: Option<Secret>,
    jwt_secret: Option<Secret>,
    /// The Service's, once it has one.
    address: Option<&'a str>,
}

impl<'a> Intake<'a> {
    pub async fn read(
        pass: &'a Pass<'a>,
        pod: Option<&'a Slurmctld>,
        address: Option<&'a str>,
    ) -> Result<Self, Problem> {
        let (objects, auth) = (pass.objects, &pass.spec.auth);
        let map = objects.get(&pass.spec.config.config_map_name).await?;
        let secret = objects.get(&auth.secret_name).await?;
        let jwt_secret = match &auth.jwt_secret_name {
            Some(name) => objects.get(name).await?,
            None => None,
        };
        Ok(Self { pass, pod, map, secret, jwt_secret, address })
    }

    /// For a resource that has no copy yet.
    pub fn begin(&self) -> Result<Rollout, Problem> {
        let files = self.files(None)?;
        let bundle = self.with_keys(files)?;
        let map = self.map.clone().unwrap_or_default();
        let key = key_in(self.secret.as_ref(), self.config(&bundle.files)?.auth.key_file());
        let direct_hash = hash(json!([map.data, map.binary_data, key]));
        let runs_on_it = |pod: &&Slurmctld| pod.started && pod.start == direct_hash;
        Ok(match self.pod.filter(runs_on_it) {
            Some(pod) => Rollout::settled(bundle, pod.start.clone()),
            None => Rollout::first(bundle),
        })
    }

    pub fn start_conditions(&self) -> StartConditions {
        let spec = self.pass.spec;
        StartConditions(hash(json!([
            spec.image,
            spec.env,
            spec.volumes,
            spec.volume_mounts,
            spec.auth
        ])))
    }

    /// Whether an edit has to wait for the first config to settle. Without a good config, it could
    /// be neither checked against that nor taken back.
    pub fn holds_an_edit(&self, rollout: &Rollout) -> bool {
        rollout.is_settling_first(self.pod, now().wall) && self.choose(rollout).0 != rollout.live
    }

    /// Puts on trial whatever is new and acceptable. Gives what is wrong with the rest.
    pub async fn update(&self, rollout: &mut Rollout) -> Vec<Problem> {
        let (mut wanted, mut problems) = self.choose(rollout);
        if wanted == rollout.live || self.holds_an_edit(rollout) {
            return problems;
        }
        let mut stage = TrialStage::Start;
        // Another image may know other settings.
        let parser = self.pod.filter(|pod| {
            pod.running_since.is_some() && !pod.terminating && pod.image == self.pass.spec.image
        });
        if let Some(pod) = parser.filter(|_| wanted.files != rollout.live.files) {
            match self.in_pod(pod).parse(&wanted.files).await {
                Ok(Parsed::Fine { can_reconfigure }) => {
                    if can_reconfigure && self.needs_no_new_pod(pod, rollout, &wanted) {
                        stage = TrialStage::Reconfigure;
                    }
                }
                Ok(Parsed::Fatal(words)) => {
                    rollout.reject(&wanted.files, words, &self.start_conditions());
                    (wanted, problems) = self.choose(rollout);
                }
                // A slurmctld that serves is worth the wait. One that does not may need this config.
                Err(problem) if pod.started => return [vec![problem], problems].concat(),
                Err(_) => {}
            }
        }
        if wanted != rollout.live {
            let cluster = |it: &Bundle| self.config(&it.files).map(|config| config.cluster);
            if rollout.good.as_ref().is_some_and(|good| cluster(good) != cluster(&wanted)) {
                rollout.forget_good();
            }
            rollout.try_out(wanted, stage, self.pod);
        }
        problems
    }

    /// Takes a trial in the running pod one step on.
    pub async fn reconfigure(&self, rollout: &mut Rollout) -> Result<(), Problem> {
        let pod = self.pod.filter(|pod| rollout.is_for(pod) && pod.running_since.is_some());
        let Some(pod) = pod else { return Ok(()) };
        match rollout.stage() {
            Some(TrialStage::Reconfigure) => {
                let revision = rollout.live.revision();
                self.pass.objects.have_volumes_renewed(pod, &revision).await?;
                match self.in_pod(pod).reconfigure(&revision).await? {
                    Reconfigured::NotYet => {}
                    Reconfigured::Yes => rollout.advance_to(TrialStage::Load),
                    Reconfigured::Refused => {
                        rollout.try_out(rollout.live.clone(), TrialStage::Start, self.pod)
                    }
                }
            }
            // A script that fails has most likely ended with the container, as the pod will show.
            Some(TrialStage::Load) if self.in_pod(pod).answers().await.unwrap_or(false) => {
                rollout.accept()
            }
            _ => {}
        }
        Ok(())
    }

    pub fn config(&self, files: &Files) -> Result<Config, Problem> {
        Config::read(&texts(files), self.pass.owner.name).map_err(|why| self.invalid(why))
    }

    /// The user's files and keys, with the live ones in place of those that will not do.
    /// So an edit that is refused does not take back an earlier one that is still on trial.
    fn choose(&self, rollout: &Rollout) -> (Bundle, Vec<Problem>) {
        let fallback = &rollout.live;
        let rejection =
            |part: &Files| rollout.rejection_of(part, &self.start_conditions()).map(str::to_owned);
        let mut problems = Vec::new();
        let files = self.files(rollout.good.as_ref()).and_then(|files| match rejection(&files) {
            Some(why) => Err(Problem::ConfigRejected { name: self.map_name(), why }),
            None => Ok(files),
        });
        let files = files.unwrap_or_else(|problem| {
            problems.push(problem);
            fallback.files.clone()
        });
        let bundle = self.with_keys(files.clone()).and_then(|it| match rejection(&it.keys) {
            Some(why) => Err(Problem::KeyRejected { why }),
            None => Ok(it),
        });
        let bundle = bundle.unwrap_or_else(|problem| {
            problems.push(problem);
            let has_key = |config: Config| fallback.keys.contains_key(config.auth.key_file());
            match self.config(&files).is_ok_and(has_key) {
                true => Bundle { files, keys: fallback.keys.clone() },
                false => fallback.clone(),
            }
        });
        (bundle, problems)
    }

    fn files(&self, good: Option<&Bundle>) -> Result<Files, Problem> {
        let map = self.map.as_ref().ok_or_else(|| Problem::ConfigMissing(self.map_name()))?;
        let files = files_of_config_map(map);
        let (config, spec) = (self.config(&files)?, self.pass.spec);
        let before = good.filter(|_| spec.size > 0).and_then(|good| self.config(&good.files).ok());
        if let Some(before) = before.filter(|before| before.cluster != config.cluster) {
            let (old, new) = (before.cluster, config.cluster);
            return Err(self.invalid(ConfigError::ClusterRenamed { old, new }));
        }
        let Some(address) = self.address.or(spec.cluster_ip.as_deref()) else { return Ok(files) };
        if address.parse::<Ipv6Addr>().is_ok() && !config.has_ipv6 {
            return Err(self.invalid(ConfigError::Ipv6Disabled(address.to_owned())));
        }
        match config.address {
            Some(named) if named != address && Some(&named) == spec.cluster_ip.as_ref() => {
                Err(self.invalid(ConfigError::AddressAhead { named, actual: address.to_owned() }))
            }
            _ => Ok(files),
        }
    }

    fn with_keys(&self, mut files: Files) -> Result<Bundle, Problem> {
        let (auth, names) = (self.config(&files)?.auth, &self.pass.spec.auth);
        let key = |secret: &Option<Secret>, name: &String, file: &'static str| {
            let bytes = key_in(secret.as_ref(), file).cloned();
            let missing = || Problem::SecretMissing { name: name.clone(), key: file };
            Ok((file.to_owned(), bytes.filter(|it| !it.0.is_empty()).ok_or_else(missing)?))
        };
        let (file, bytes) = key(&self.secret, &names.secret_name, auth.key_file())?;
        if auth == AuthType::Munge && bytes.0.len() < MIN_MUNGE_KEY_BYTES {
            let why = format!("munge.key has fewer than {MIN_MUNGE_KEY_BYTES} bytes");
            return Err(Problem::KeyRejected { why });
        }
        let mut keys = Files::from([(file, bytes)]);
        if let Some(name) = &names.jwt_secret_name {
            keys.extend([key(&self.jwt_secret, name, JWT_KEY_FILE)?]);
        }
        files.retain(|name, _| !keys.contains_key(name));
        Ok(Bundle { files, keys })
    }

    /// A reconfigure changes neither the port nor how clients are believed, and munged keeps its key.
    fn needs_no_new_pod(&self, pod: &Slurmctld, rollout: &Rollout, wanted: &Bundle) -> bool {
        let loopback = |bundle: &Bundle| self.config(&bundle.files).map(|config| config.loopback);
        pod.started
            && !pod.mounts_originals
            && rollout.is_for(pod)
            && wanted.keys == rollout.live.keys
            && loopback(wanted) == loopback(&rollout.live)
    }

    fn in_pod(&self, pod: &'a Slurmctld) -> InPod<'a> {
        InPod { objects: self.pass.objects, pod }
    }

    fn map_name(&self) -> String {
        self.pass.spec.config.config_map_name.clone()
    }

    fn invalid(&self, why: ConfigError) -> Problem {
        Problem::ConfigInvalid { name: self.map_name(), why }
    }
}

fn key_in<'a>(secret: Option<&'a Secret>, file: &str) -> Option<&'a ByteString> {
    secret?.data.as_ref()?.get(file)
}
