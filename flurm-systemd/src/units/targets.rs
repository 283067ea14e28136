//! One target for each cluster and one for each feature. A site's own get a drop-in instead.

use flurm_core::config::{Cluster, Config, Place};

use super::{Generated, mounts, place_service};

pub(crate) fn cluster_target(config: &Config, cluster: &Cluster) -> String {
    let shares_name = config.place(cluster.id.as_str()).is_some();
    match config.site_target(&cluster.id) {
        Some(target) => target.to_owned(),
        None if shares_name => format!("flurm-{}:cluster.target", cluster.id),
        None => format!("flurm-{}.target", cluster.id),
    }
}

pub(super) fn of_cluster(config: &Config, cluster: &Cluster, base: &str) -> Generated {
    let name = cluster_target(config, cluster);
    let others = config.clusters().iter().filter(|other| other.id != cluster.id);
    let conflicts = line("Conflicts", others.map(|other| cluster_target(config, other)));
    if config.site_target(&cluster.id).is_some() {
        return drop_in(&name, &conflicts);
    }
    let body = format!("Requires={base}\nAfter={base}\n{conflicts}");
    target(&name, &format!("cluster {}", cluster.id), &body)
}

/// The target of a place, and its mount units.
pub(crate) fn of_place(config: &Config, place: Place<'_>) -> Vec<Generated> {
    let (name, parent) = (config.target(place), cluster_target(config, place.cluster));
    let siblings = config
        .places()
        .filter(|other| other.cluster.id == place.cluster.id && other.feature != place.feature);
    let service = place_service(place.feature);
    let body = [
        format!("Requires={parent}\nWants={service}\nAfter={parent} {service}\n"),
        line("Wants", wanted_units(place)),
        line("Conflicts", siblings.map(|sibling| config.target(sibling))),
    ];
    let mut files = mounts::of_place(&name, place);
    files.push(match place.profile.target {
        Some(_) => drop_in(&name, &body.concat()),
        None => {
            target(&name, &format!("{} in {}", place.feature, place.cluster.id), &body.concat())
        }
    });
    files
}

/// They are wanted and not required: a node whose mount fails must still boot, to go home.
pub(crate) fn wanted_units(place: Place<'_>) -> impl Iterator<Item = String> {
    mounts::present(place).chain(place.profile.units.iter().cloned())
}

fn target(name: &str, what: &str, body: &str) -> Generated {
    Generated::unit(name, &format!("[Unit]\nDescription=Flurm: {what}\n{body}AllowIsolate=yes\n"))
}

fn drop_in(name: &str, body: &str) -> Generated {
    Generated::unit(&format!("{name}.d/flurm.conf"), &format!("[Unit]\n{body}AllowIsolate=yes\n"))
}

fn line(key: &str, units: impl Iterator<Item = String>) -> String {
    let units: Vec<_> = units.collect();
    if units.is_empty() { String::new() } else { format!("{key}={}\n", units.join(" ")) }
}
