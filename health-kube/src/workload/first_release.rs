//! Recognises a StatefulSet that release 0.1.0 made, so that an upgrade need not restart its pod.

use serde_json::{Value, json};

use super::config::AuthType;
use super::desired::Workload;
use super::json::hash;
use super::pods::{PROBE_CONFIG, START};
use super::slurmctld::DIRECT_CONFIG_HASH;

impl Workload<'_> {
    /// The revision that release gives this spec: today's pod, with every later change undone.
    pub(super) fn revision_in_first_release(&self) -> String {
        let mut pod = self.slurmctld_pod("");
        let annotations = &mut pod["metadata"]["annotations"];
        annotations[DIRECT_CONFIG_HASH] = remove(annotations, START);
        annotations[PROBE_CONFIG] =
            json!(self.config.loopback.replace("(localhost)", "(127.0.0.1)"));

        let spec = &mut pod["spec"];
        remove(&mut spec["containers"][0], "terminationMessagePolicy");
        spec["containers"][0]["livenessProbe"]["failureThreshold"] = json!(6);
        if let Some(munge) = spec["initContainers"].get_mut(1) {
            remove(munge, "terminationMessagePolicy");
            munge["volumeMounts"][1]["name"] = json!("key");
        }
        if let Some(volumes) = spec["volumes"].as_array_mut()
            && let Some(copy) = volumes.iter().position(|volume| volume["name"] == "config")
        {
            volumes.splice(copy..=copy, self.volumes_of_the_originals());
        }
        hash(json!([pod, self.spec.guard_image, self.spec.size > 0]))
    }

    fn volumes_of_the_originals(&self) -> Vec<Value> {
        let key_file = self.config.auth.key_file();
        let key = json!({"secret": {
            "name": self.spec.auth.secret_name,
            "items": [{"key": key_file, "path": key_file, "mode": 0o400}],
        }});
        let files = json!({"configMap": {"name": self.spec.config.config_map_name}});
        let projected = |name, sources| json!({"name": name, "projected": {"sources": sources}});
        match self.config.auth {
            AuthType::Munge => vec![projected("config", vec![files]), projected("key", vec![key])],
            AuthType::Slurm => vec![projected("config", vec![files, key])],
        }
    }
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}
