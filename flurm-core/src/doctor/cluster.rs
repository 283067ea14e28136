//! What a cluster needs in order to lend and borrow nodes.

use std::num::NonZeroU16;

use super::{ClusterFacts, Finding, Severity};
use crate::config::{Cluster, Config};
use crate::fleet::{Fleet, Misfit};
use crate::{Feature, printable};

/// Before this, parking a node makes it static.
const OLDEST_SLURM: [u32; 3] = [22, 5, 7];
/// Before this, messages are not forwarded through dynamic nodes.
const FIRST_WITH_FANOUT: [u32; 3] = [23, 11, 0];
/// The agent compares the controller's times with its own, to the second.
const MOST_SKEW_SECONDS: i64 = 2;

impl ClusterFacts {
    pub(super) fn setting(&self, key: &str) -> String {
        printable(self.settings.get(key).unwrap_or("unset"))
    }

    fn number(&self, key: &str) -> usize {
        self.setting(key).parse().unwrap_or(0)
    }

    fn version(&self) -> Option<[u32; 3]> {
        let mut parts = self.settings.get("SLURM_VERSION")?.split(['.', '-']);
        let mut next = || parts.next()?.parse().ok();
        Some([next()?, next()?, next()?])
    }
}

pub(super) fn alone(cluster: &Cluster, facts: &ClusterFacts) -> Vec<Finding> {
    let (id, settings) = (&cluster.id, &facts.settings);
    let mut found = Vec::new();
    if let Some(misfit) = Misfit::of_name(cluster, settings) {
        found.push(Finding::error("cluster-name", misfit.to_string(), misfit.fix()));
    }
    if facts.version().is_none_or(|version| version < OLDEST_SLURM) {
        let problem = format!("{id} runs Slurm {}", facts.setting("SLURM_VERSION"));
        found.push(Finding::error("version", problem, "upgrade it to 22.05.7 or later"));
    }
    if facts.refuses_changes {
        found.push(Finding::warning(
            "rights",
            format!("{id} does not let you make reservations"),
            "book through sudo, as root, or as a Slurm operator",
        ));
    }
    match &facts.clock_lead {
        Some(Ok(lead)) if lead.abs() > MOST_SKEW_SECONDS => found.push(Finding::error(
            "clock",
            format!(
                "the clock of {id} is {} s {} this host's",
                lead.abs(),
                if *lead > 0 { "ahead of" } else { "behind" }
            ),
            "synchronise both, with chrony or systemd-timesyncd",
        )),
        Some(Err(error)) => {
            let fix = "install sdiag beside scontrol, or compare the clocks by hand";
            found.push(Finding::warning("clock", error.to_string(), fix));
        }
        _ => {}
    }
    found
}

/// What a cluster needs for dynamic nodes. One that only lends static nodes can do without.
pub(super) fn dynamic_nodes(
    cluster: &Cluster,
    facts: &ClusterFacts,
    fleet: &Fleet<'_>,
) -> Vec<Finding> {
    let (id, settings) = (&cluster.id, &facts.settings);
    let in_slurm_conf = |line: &str| format!("set {line} in its slurm.conf, and restart slurmctld");
    let mut found = Vec::new();
    if !settings.lists("SlurmctldParameters", "enable_configless") {
        let fix = in_slurm_conf("SlurmctldParameters=enable_configless");
        found.push(Finding::error(
            "configless",
            format!("{id} does not serve its config to nodes"),
            fix,
        ));
    }
    if !settings.lists("SelectType", "select/cons_tres") {
        let problem =
            format!("{id} has SelectType={}, and so no dynamic nodes", facts.setting("SelectType"));
        found.push(Finding::error(
            "cons-tres",
            problem,
            in_slurm_conf("SelectType=select/cons_tres"),
        ));
    }
    let lacks_fanout = facts.version().is_some_and(|version| version < FIRST_WITH_FANOUT);
    if lacks_fanout && facts.number("TreeWidth") < facts.number("MaxNodeCount") {
        let problem =
            format!("{id} may forward messages through dynamic nodes, which its Slurm cannot");
        found.push(Finding::warning("tree-width", problem, in_slurm_conf("TreeWidth=65533")));
    }
    found.extend(room(cluster, facts, fleet));
    if only_lends_static_nodes(cluster, fleet) {
        for finding in &mut found {
            finding.severity = Severity::Warning;
            finding.fix = format!("only if it is to borrow nodes, {}", finding.fix);
        }
    }
    found
}

fn only_lends_static_nodes(cluster: &Cluster, fleet: &Fleet<'_>) -> bool {
    fleet.view(&cluster.id).is_ok_and(|view| {
        let is_a_home = |feature: &Feature| {
            view.records.iter().any(|it| it.is_enrolled() && it.has_feature(feature.as_str()))
        };
        cluster.features.iter().all(is_a_home) && !view.records.iter().any(|it| it.is_dynamic())
    })
}

fn room(cluster: &Cluster, facts: &ClusterFacts, fleet: &Fleet<'_>) -> Option<Finding> {
    let records = &fleet.view(&cluster.id).ok()?.records;
    let enrolled_here = records.iter().filter(|it| fleet.node(&it.name).is_some()).count();
    let elsewhere = fleet.nodes().count() - enrolled_here;
    // A move inside the cluster takes one more record for a moment.
    let (most, needed) = (facts.number("MaxNodeCount"), records.len() + elsewhere + 1);
    let free = most.saturating_sub(records.len());
    let finding = if free == 0 { Finding::error } else { Finding::warning };
    (most < needed).then(|| {
        finding(
            "max-node-count",
            format!("{} has room for {free} more nodes, and {elsewhere} could come", cluster.id),
            format!("set MaxNodeCount={needed} or more in its slurm.conf, and restart slurmctld"),
        )
    })
}

pub(super) fn together(
    (one, first): (&Cluster, &ClusterFacts),
    (other, second): (&Cluster, &ClusterFacts),
    config: &Config,
) -> Vec<Finding> {
    let both = format!("{} and {}", one.id, other.id);
    let mut found = Vec::new();
    let are_new_enough = [first, second].iter().all(|it| it.settings.takes_own_port(None));
    let visit_port = config.agent().visit_port.filter(|_| are_new_enough).map(NonZeroU16::get);
    let is_spared = visit_port.is_some() && visit_port != first.settings.slurmd_port();
    if first.setting("SlurmdPort") == second.setting("SlurmdPort") && !is_spared {
        found.push(Finding::warning(
            "slurmd-port",
            format!(
                "{both} share SlurmdPort={}, so a node cannot leave one while its controller is down",
                first.setting("SlurmdPort")
            ),
            match are_new_enough {
                true => "set visit_port under [agent] in flurm.toml to another port, and open it",
                false => "give each cluster its own SlurmdPort",
            },
        ));
    }
    let release = |facts: &ClusterFacts| facts.version().map(|[year, month, _]| (year, month));
    if release(first) != release(second) {
        let [first, second] = [first, second].map(|facts| facts.setting("SLURM_VERSION"));
        found.push(Finding::warning(
            "version",
            format!("{both} run Slurm {first} and {second}, and one slurmd must suit both"),
            "keep slurmd and the clients at the older release, and the newer within two of it",
        ));
    }
    found
}
