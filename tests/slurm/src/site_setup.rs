//! What a site's traits need done while its lab starts.

use crate::script::{must, quote, write_file};
use crate::{Cluster, Lab};

/// The Comment of every node under [`crate::LabBuilder::site_notes`].
pub const SITE_COMMENT: &str = "rack 12, asset 4711";
/// The Extra of every node under [`crate::LabBuilder::site_notes`].
pub const SITE_EXTRA: &str = r#"{"rack":12,"row":"b"}"#;

pub(crate) const SLURM_CONF: &str = "/etc/slurm/slurm.conf";
pub(crate) const DOMAIN: &str = "example.org";
/// A `SuspendTime` that no scenario outlasts.
pub(crate) const A_DAY: u32 = 86_400;

/// The traits that take more than files on the disks.
#[derive(Debug, Default)]
pub(crate) struct Site {
    pub(crate) accounting: bool,
    pub(crate) full_host_names: bool,
    pub(crate) topology: bool,
    pub(crate) has_switches_at_home: bool,
    pub(crate) tls: bool,
    pub(crate) notes: bool,
    pub(crate) suspend_time: Option<u32>,
}

pub(crate) fn switches(nodes: &str) -> String {
    let text = format!("SwitchName=leaf Nodes={nodes}\nSwitchName=spine Switches=leaf\n");
    write_file("/etc/slurm/topology.conf", &text)
}

impl Site {
    pub(crate) fn node_name(&self, number: usize) -> String {
        if self.full_host_names { format!("n{number}.{DOMAIN}") } else { format!("n{number}") }
    }

    #[track_caller]
    pub(crate) fn before_boot(&self, lab: &Lab) {
        if self.suspend_time.is_some() {
            must("bmc", lab.name(), &[]);
        }
        for cluster in lab.clusters().iter().filter(|_| self.topology) {
            let nodes: Vec<_> = lab.nodes().iter().map(|node| node.name().to_owned()).collect();
            let script = switches(&nodes.join(","));
            must("disk", lab.name(), &[cluster.controller().name(), "sh", "-c", &script]);
        }
        if self.tls {
            share_certificate_authorities(lab);
        }
        if self.accounting {
            let db = lab.host("db");
            db.power_on();
            db.wait_ok("sacctmgr show cluster");
            let clusters = lab.clusters().into_iter();
            let names = clusters.map(|it| it.controller().name().replace("ctl", "cluster-"));
            db.ok(&format!(
                "sacctmgr -i add cluster {} && sacctmgr -i add account physics &&
                 sacctmgr -i add user alice account=physics",
                Vec::from_iter(names).join(",")
            ));
        }
    }

    #[track_caller]
    pub(crate) fn before_enrolment(&self, lab: &Lab) {
        if self.has_switches_at_home {
            // Slurm puts a dynamic node under its switch only when it reads topology.conf again.
            lab.offline().scontrol("reconfigure");
        }
        for node in lab.nodes().iter().filter(|_| self.notes) {
            let (node, comment, extra) = (node.name(), quote(SITE_COMMENT), quote(SITE_EXTRA));
            lab.offline()
                .scontrol(&format!("update nodename={node} comment={comment} extra={extra}"));
        }
    }

    #[track_caller]
    pub(crate) fn after_enrolment(&self, lab: &Lab) {
        if let Some(seconds) = self.suspend_time.filter(|&seconds| seconds != A_DAY) {
            lab.clusters().iter().for_each(|cluster| cluster.set_suspend_time(seconds));
        }
    }
}

#[track_caller]
fn share_certificate_authorities(lab: &Lab) {
    for cluster in lab.clusters() {
        let controller = cluster.controller().name();
        let ca = must("disk", lab.name(), &[controller, "cat", "/etc/slurm/ca_cert.pem"]);
        let write = write_file(&format!("/etc/slurm/{controller}-ca.pem"), &format!("{ca}\n"));
        for host in lab.nodes().iter().chain([&lab.login()]) {
            must("disk", lab.name(), &[host.machine(), "sh", "-c", &write]);
        }
    }
}

impl Cluster {
    /// Changes `SuspendTime` in slurm.conf, and reconfigures.
    #[track_caller]
    fn set_suspend_time(&self, seconds: u32) {
        self.controller().ok(&format!(
            "sed -i 's/^SuspendTime=.*/SuspendTime={seconds}/' {SLURM_CONF} && scontrol reconfigure"
        ));
    }
}
