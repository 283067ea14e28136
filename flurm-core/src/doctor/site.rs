//! Settings that sites have for reasons of their own, and that get in the way of lending.

use std::collections::BTreeMap;

use super::{ClusterFacts, Finding};
use crate::config::{Cluster, Config};
use crate::fleet::{Fleet, Misfit};
use crate::hostlist;

pub(super) fn settings(cluster: &Cluster, facts: &ClusterFacts) -> Vec<Finding> {
    let checks = [
        tls,
        root_jobs,
        blocks,
        message_timeout,
        private_data,
        part_limits,
        node_features,
        reservation_scripts,
    ];
    checks.into_iter().filter_map(|check| check(cluster, facts)).collect()
}

/// The enrolled nodes that could run no job at some place of the cluster.
pub(super) fn nodes(config: &Config, cluster: &Cluster, fleet: &Fleet<'_>) -> Vec<Finding> {
    let Ok(view) = fleet.view(&cluster.id) else { return Vec::new() };
    let mut misfits: BTreeMap<Misfit, Vec<_>> = BTreeMap::new();
    for place in config.places().filter(|place| place.cluster.id == cluster.id) {
        for node in fleet.nodes() {
            for misfit in view.misfits(place, &node.record) {
                misfits.entry(misfit).or_default().push(&node.name);
            }
        }
    }
    let finding = |(misfit, nodes): (Misfit, Vec<_>)| {
        let check = if matches!(misfit, Misfit::UnknownGres { .. }) { "gres" } else { "topology" };
        Finding::error(check, format!("{}: {misfit}", hostlist::fold(nodes)), misfit.fix())
    };
    misfits.into_iter().map(finding).collect()
}

/// The static nodes of `home` that could not safely visit some cluster.
pub(super) fn static_ports(config: &Config, home: &Cluster, fleet: &Fleet<'_>) -> Vec<Finding> {
    let Ok(view) = fleet.view(&home.id) else { return Vec::new() };
    let mut faults: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for record in view.records.iter().filter(|it| it.is_enrolled() && !it.is_dynamic()) {
        for fault in config.clusters().iter().filter_map(|it| fleet.shared_port(record, home, it)) {
            faults.entry(fault.to_string()).or_default().push(&record.name);
        }
    }
    let finding = |(fault, nodes): (String, Vec<_>)| {
        Finding::of_sentence("slurmd-port", &format!("{}: {fault}", hostlist::fold(nodes)))
    };
    faults.into_iter().map(finding).collect()
}

pub(super) fn power_saving(
    cluster: &Cluster,
    facts: &ClusterFacts,
    fleet: &Fleet<'_>,
) -> Option<Finding> {
    let (id, settings) = (&cluster.id, &facts.settings);
    let sleepers = fleet.nodes().map(|node| &node.name).filter(|it| !settings.keeps_awake(it));
    let sleepers = hostlist::fold(sleepers);
    // A reconfigure forgets the exemption that a node sets for itself, and no job wakes a drained one.
    if !settings.saves_power() || settings.lists("SuspendExcStates", "DRAIN") || sleepers.is_empty()
    {
        return None;
    }
    let problem =
        format!("in {id}, a drained node can be switched off, and sleep through its move");
    let fix = match settings.is_at_least(23, 2) {
        true => "add DRAIN to SuspendExcStates in its slurm.conf".into(),
        false => format!("add {sleepers} to SuspendExcNodes in its slurm.conf"),
    };
    Some(Finding::error("power-saving", problem, fix))
}

fn tls(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let is_on = |key| facts.settings.get(key).is_some_and(|it| !it.ends_with("none"));
    let id = &cluster.id;
    if !is_on("TLSType") {
        return None;
    }
    if cluster.access.tls_ca.is_none() {
        let problem = format!("{id} uses TLS, and a node that comes there would lack its CA");
        let fix = format!("set tls_ca under [cluster.{id}] in flurm.toml");
        return Some(Finding::error("tls", problem, fix));
    }
    (!is_on("CertmgrType")).then(|| {
        Finding::warning(
            "tls",
            format!("{id} uses TLS, and gives no certificate to a node that comes there"),
            "set CertmgrType in its slurm.conf, or put each node's certificate among the files of \
             its profile",
        )
    })
}

fn root_jobs(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let settings = &facts.settings;
    (settings.saves_power() && settings.lists("DisableRootJobs", "yes")).then(|| {
        Finding::warning(
            "power-saving",
            format!(
                "{} has DisableRootJobs, so no job can wake a node for its loan, and one that is \
                 asleep cannot be booked",
                cluster.id
            ),
            "set DisableRootJobs=NO on one partition of the nodes that move",
        )
    })
}

fn blocks(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    facts.settings.get("TopologyPlugin").filter(|plugin| plugin.ends_with("block"))?;
    Some(Finding::warning(
        "topology",
        format!(
            "{} uses topology/block, where a node in no block gets no job that could have one in a \
             block",
            cluster.id
        ),
        "give the features that borrow partitions with no nodes in blocks, or name each node's \
         block with Topology= in slurmd_conf (Slurm 25.05)",
    ))
}

fn message_timeout(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let theirs = facts.settings.seconds("MessageTimeout")?;
    let seconds = theirs.secs();
    let (id, ours) = (&cluster.id, cluster.access.message_timeout());
    (theirs > ours).then(|| {
        Finding::warning(
            "message-timeout",
            format!("{id} may take {seconds} s to answer, and Flurm gives up after {ours}"),
            format!("set message_timeout = \"{seconds}s\" under [cluster.{id}] in flurm.toml"),
        )
    })
}

fn private_data(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let needed = ["nodes", "partitions", "reservations"].into_iter();
    let hidden: Vec<_> = needed.filter(|it| facts.settings.lists("PrivateData", it)).collect();
    (!hidden.is_empty()).then(|| {
        Finding::warning(
            "private-data",
            format!(
                "{} hides its {} from users, and so its loans",
                cluster.id,
                hidden.join(" and ")
            ),
            "run flurm-status as root or through sudo, or take that out of PrivateData",
        )
    })
}

fn part_limits(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let value =
        facts.settings.get("EnforcePartLimits").filter(|it| matches!(*it, "ALL" | "ANY"))?;
    Some(Finding::warning(
        "part-limits",
        format!(
            "{} has EnforcePartLimits={value}, so it rejects jobs for nodes that have yet to come",
            cluster.id
        ),
        "run flurm-agent install --login --balance on one login host, or submit after \
         flurm-reserve wait",
    ))
}

fn node_features(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    facts.settings.get("NodeFeaturesPlugins").filter(|_| cluster.features.len() > 1)?;
    Some(Finding::warning(
        "node-features",
        format!(
            "{} has NodeFeaturesPlugins={}, under which a node that moves inside it keeps its old \
             feature active",
            cluster.id,
            facts.setting("NodeFeaturesPlugins")
        ),
        "have jobs choose by partition, not by --constraint, and keep the features of clusters.ini \
         out of helpers.conf",
    ))
}

fn reservation_scripts(cluster: &Cluster, facts: &ClusterFacts) -> Option<Finding> {
    let key =
        ["ResvProlog", "ResvEpilog"].into_iter().find(|it| facts.settings.get(it).is_some())?;
    Some(Finding::warning(
        "reservation-script",
        format!("{} runs its {key} for Flurm's reservations too", cluster.id),
        "have the script pass over names that begin with flurm_ or flurm-",
    ))
}
