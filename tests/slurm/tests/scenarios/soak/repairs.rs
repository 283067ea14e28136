//! The site's own drains during a soak: an administrator's, and the health check's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use slurm_lab::{Cluster, Host, Lab, NodeRecord};

use super::faults::while_no_job_starts;

const REPAIR_TIME: Duration = Duration::from_secs(45);
/// How the reason of each of these drains ends, before its number.
const MARK: &str = "repair no. ";

struct Repair {
    reason: String,
    began: Instant,
    /// Whether the drain is known to have been set. The health check takes its time.
    is_set: bool,
}

/// The repairs that are going on, by node.
#[derive(Default)]
pub struct Repairs {
    open: BTreeMap<String, Repair>,
    reasons: BTreeSet<String>,
}

impl Repairs {
    /// Drains the node where it is, unless Slurm would kill a job for it or lift the drain itself.
    pub fn drain(&mut self, lab: &Lab, node: &Host, prefix: &str) -> bool {
        let name = node.name();
        let Some(cluster) = lab.clusters().into_iter().find(|it| is_live(it, name)) else {
            return false;
        };
        if self.open.contains_key(name) {
            return false;
        }
        let reason = format!("{prefix}{MARK}{}", self.reasons.len());
        // Slurm has no compare-and-set, so a drain in the middle of a check may rightly be lost.
        let drain = format!(
            "flock -w 10 /run/flurm/agent.lock sh -ec 'systemctl is-active slurmd
                grep -q ^SlurmctldHost={} /run/slurm/conf/slurm.conf
                scontrol show node {name} | grep \" State=\" | grep -vE \"POWER|REBOOT|FUTURE|DOWN\"
                scontrol update nodename={name} state=drain reason=\"{reason}\"'",
            cluster.controller().name()
        );
        self.reasons.insert(reason.clone());
        let is_set = while_no_job_starts(&cluster, || node.run(&drain).succeeded());
        if is_set {
            self.open.insert(name.to_owned(), Repair { reason, began: Instant::now(), is_set });
        }
        is_set
    }

    /// Makes the node's health check fail.
    pub fn break_hardware(&mut self, lab: &Lab, node: &str) -> bool {
        if self.open.contains_key(node) {
            return false;
        }
        let fault = format!("{MARK}{}", self.reasons.len());
        lab.login().write(&format!("/shared/fault-{node}"), &fault);
        let reason = format!("NHC: {fault}");
        self.reasons.insert(reason.clone());
        self.open.insert(node.to_owned(), Repair { reason, began: Instant::now(), is_set: false });
        true
    }

    pub fn has(&self, node: &str) -> bool {
        self.open.contains_key(node)
    }

    /// Says what is wrong with a record that was read just now.
    pub fn judge(&mut self, record: &NodeRecord) -> Option<String> {
        let (node, reason) = (record.field("NodeName"), reason(record));
        if reason.contains(MARK) && !self.reasons.contains(reason) {
            self.reasons.insert(reason.to_owned());
            return Some(format!("the site's reason was altered to '{reason}'"));
        }
        if record.is("POWERED_DOWN") && record.is("DRAIN") && !reason.contains(MARK) {
            return Some("it sleeps under a drain of Flurm's, where nothing wakes it".into());
        }
        let repair = self.open.get_mut(node)?;
        if repair.is_set && record.is_open() {
            repair.is_set = false;
            return Some(format!("the site's drain '{}' was lifted", repair.reason));
        }
        repair.is_set |= record.is("DRAIN") && reason == repair.reason;
        None
    }

    /// Ends the repairs whose time is up, and resumes their nodes wherever the drain has gone.
    pub fn finish(&mut self, lab: &Lab, cluster: &Cluster, records: &[NodeRecord]) {
        self.open.retain(|node, repair| {
            let is_over = repair.began.elapsed() > REPAIR_TIME;
            if is_over {
                lab.login().ok(&format!("rm -f /shared/fault-{node}"));
            }
            !is_over
        });
        for record in records.iter().filter(|it| it.is("DRAIN") && reason(it).contains(MARK)) {
            let node = record.field("NodeName");
            if !self.has(node) {
                let resume = format!("scontrol update nodename={node} state=resume");
                cluster.controller().run(&resume);
            }
        }
    }
}

/// Whether the cluster has a record of the node that is not parked.
pub fn is_live(cluster: &Cluster, node: &str) -> bool {
    cluster.find_node(node).is_some_and(|record| !record.is("FUTURE"))
}

/// Without the author and time, and what Slurm appends by itself.
fn reason(record: &NodeRecord) -> &str {
    let reason = record.field("Reason");
    let reason = reason.rsplit_once(" [").map_or(reason, |(text, _)| text);
    reason.split_once(" : ").map_or(reason, |(text, _)| text)
}
