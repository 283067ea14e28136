//! Writes a config out again, with defaults filled in and profiles merged.

use std::path::Path;

use serde_json::{Value, json};

use super::slurmd::NodeGroup;
use super::{CommandLine, Config, Mount, MountSource, Policy, Profile};
use crate::{Feature, Span, hostlist};

impl Config {
    /// The texts of a clusters.ini and a flurm.toml that mean the same, and leave nothing to guess.
    pub fn describe(&self) -> (String, String) {
        let section = |it: &super::Cluster| {
            let features: Vec<_> = it.features.iter().map(Feature::as_str).collect();
            let (id, name, servers) = (&it.id, &it.slurm_name, it.server_list());
            format!("[{id}]\ncluster={name}\nserver={servers}\nfeatures={}\n", features.join(","))
        };
        let sections: Vec<_> = self.clusters.iter().map(section).collect();
        (sections.join("\n"), self.tables().into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }

    fn tables(&self) -> Vec<Option<String>> {
        let agent = &self.agent;
        let mut tables = vec![
            table(
                "agent",
                [
                    ("interval", span(Some(agent.interval))),
                    ("arrival_timeout", span(Some(agent.arrival_timeout))),
                    ("save_window", span(Some(agent.save_window))),
                    ("wake_port", json!(agent.wake_port)),
                    ("live_switch", json!(agent.live_switch)),
                    ("notify", json!(agent.notify.as_ref().map(command))),
                    ("metrics_file", path(agent.metrics_file.as_deref())),
                ],
            ),
            table("booking", [("admin_groups", list(&self.admin_groups, |it| json!(it)))]),
        ];
        for cluster in &self.clusters {
            let access = &cluster.access;
            tables.push(table(
                &head("cluster", cluster.id.as_str()),
                [
                    ("scontrol", path(access.scontrol.as_deref())),
                    ("munge_key", path(access.munge_key.as_deref())),
                    ("munge_socket", path(access.munge_socket.as_deref())),
                    ("slurm_key", path(access.slurm_key.as_deref())),
                    ("slurm_jwks", path(access.slurm_jwks.as_deref())),
                    ("slurm_user", json!(access.slurm_user)),
                    ("tls_ca", path(access.tls_ca.as_deref())),
                    ("message_timeout", span(access.message_timeout)),
                    ("slurmd_options", list(&access.slurmd_options, |it| json!(it))),
                    ("slurmd_conf", filled(access.slurmd_conf.to_string())),
                    ("nodes", list(&access.nodes, node_group)),
                ],
            ));
            let target = json!(self.site_target(&cluster.id));
            tables.push(table(&head("profile", cluster.id.as_str()), [("target", target)]));
        }
        tables.extend(self.profiles.iter().map(|(feature, it)| profile(feature, it)));
        tables.extend(self.policies.iter().map(|(name, it)| policy(name, it)));
        tables
    }
}

fn profile(feature: &Feature, profile: &Profile) -> Option<String> {
    let timeout = Some(profile.timeout()).filter(|it| *it != Profile::default().timeout());
    let file = |it: &super::FileOverride| json!({ "path": path(Some(&it.path)), "source": path(Some(&it.source)), "owner": it.owner });
    table(
        &head("profile", feature.as_str()),
        [
            ("motd", json!(profile.motd)),
            ("nftables", path(profile.nftables.as_deref())),
            ("firewalld_zone", json!(profile.firewalld_zone)),
            ("firewalld_except", list(&profile.firewalld_except, |it| json!(it))),
            ("mounts", list(&profile.mounts, mount)),
            ("files", list(&profile.files, file)),
            ("units", list(&profile.units, |it| json!(it))),
            ("verify", list(&profile.verify, command)),
            ("before_leave", list(&profile.before_leave, command)),
            ("after_arrive", list(&profile.after_arrive, command)),
            ("timeout", span(timeout)),
            ("target", json!(profile.target)),
            ("partition", json!(profile.partition)),
        ],
    )
}

fn policy(name: &str, policy: &Policy) -> Option<String> {
    table(
        &head("policy", name),
        [
            ("groups", json!(policy.groups)),
            ("max_nodes", json!(policy.max_nodes)),
            ("max_duration", span(policy.max_duration)),
            ("requeue_after", span(policy.requeue_after)),
            ("lead_time", span(policy.lead_time)),
            ("min_nodes", json!(policy.min_nodes)),
            ("max_rebooting", json!(policy.max_rebooting)),
        ],
    )
}

fn node_group(group: &NodeGroup) -> Value {
    json!({ "names": hostlist::fold(&group.names), "slurmd_conf": group.slurmd_conf.to_string() })
}

fn filled(text: String) -> Value {
    json!(Some(text).filter(|text| !text.is_empty()))
}

fn mount(mount: &Mount) -> Value {
    let mut object = match &mount.source {
        MountSource::Gpfs(device) => json!({ "gpfs": device }),
        MountSource::Systemd { what, kind, options } => {
            json!({ "what": filled(what.clone()), "type": kind, "options": filled(options.join(",")) })
        }
    };
    object["path"] = path(Some(&mount.path));
    object["mode"] = json!(mount.mode.option().unwrap_or("absent"));
    object
}

fn command(line: &CommandLine) -> Value {
    [path(Some(&line.program))]
        .into_iter()
        .chain(line.arguments.iter().map(|it| json!(it)))
        .collect()
}

fn path(path: Option<&Path>) -> Value {
    json!(path.map(Path::to_string_lossy))
}

fn span(span: Option<Span>) -> Value {
    json!(span.map(|span| span.to_string()))
}

fn list<T>(items: &[T], item: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(item).collect() }
}

fn head(kind: &str, name: &str) -> String {
    if name.contains('.') { format!("{kind}.\"{name}\"") } else { format!("{kind}.{name}") }
}

/// Nothing, if no key has a value.
fn table<const N: usize>(head: &str, entries: [(&str, Value); N]) -> Option<String> {
    let lines = assignments(entries.iter().map(|(key, value)| (*key, value)));
    (!lines.is_empty()).then(|| format!("[{head}]\n{}\n", lines.join("\n")))
}

fn assignments<'a>(entries: impl Iterator<Item = (&'a str, &'a Value)>) -> Vec<String> {
    entries
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| format!("{key} = {}", toml(value)))
        .collect()
}

/// TOML writes texts, numbers and truth as JSON does.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            format!(
                "{{ {} }}",
                assignments(entries.iter().map(|(key, value)| (key.as_str(), value))).join(", ")
            )
        }
        plain => plain.to_string(),
    }
}
