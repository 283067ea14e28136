//! What real sites have and a bare Slurm lacks. Each trait is in every cluster of the lab.

use std::fs;

use crate::builder::{Hosts, add_to_list, append};
use crate::script::{must, quote, write_file};
use crate::{Cluster, Host, Lab, LabBuilder, Section, wait_until};

/// The Comment of every node under [`LabBuilder::site_notes`].
pub const SITE_COMMENT: &str = "rack 12, asset 4711";
/// The Extra of every node under [`LabBuilder::site_notes`].
pub const SITE_EXTRA: &str = r#"{"rack":12,"row":"b"}"#;

const SLURM_CONF: &str = "/etc/slurm/slurm.conf";
const DOMAIN: &str = "example.org";
/// A `SuspendTime` that no scenario outlasts.
const A_DAY: u32 = 86_400;

/// The traits that take more than files on the disks.
#[derive(Debug, Default)]
pub(crate) struct Site {
    pub(crate) accounting: bool,
    notes: bool,
    suspend_time: Option<u32>,
}

impl LabBuilder {
    /// Every trait below at once. Nodes sleep only when told to, unless a later
    /// [`Self::power_saving`] sets a time. It needs Slurm 23.11 or later.
    pub fn site(self) -> Self {
        self.accounting()
            .full_host_names()
            .topology()
            .power_saving(A_DAY)
            .reboot_program()
            .health_check()
            .gpus()
            .extra_constraints()
            .site_notes()
    }

    /// Slurm cuts the power of a node that has been idle for `seconds`, and switches it on for a
    /// job, or resets it if it is on. The time counts only once the nodes are enrolled.
    pub fn power_saving(mut self, seconds: u32) -> Self {
        if self.site.suspend_time.replace(seconds).is_some() {
            return self;
        }
        let program = include_str!("../lab/site/power");
        self.in_slurm_conf(&format!(
            "SuspendProgram=/opt/site/power-off\nResumeProgram=/opt/site/power-on\n\
             SuspendTime={A_DAY}\nSuspendTimeout=5\nResumeTimeout=170"
        ))
        .on_controllers(add_to_list("SlurmctldParameters", "power_save_interval=1"))
        .on_controllers(write_file("/opt/site/power-off", program))
        .on_controllers(write_file("/opt/site/power-on", program))
    }

    /// A `RebootProgram`, for `scontrol reboot` and `sbatch --reboot`.
    pub fn reboot_program(self) -> Self {
        self.in_slurm_conf("RebootProgram=/opt/site/reboot")
            .file_everywhere("/opt/site/reboot", include_str!("../lab/site/reboot"))
    }

    /// A health check every 5 s that drains and resumes as NHC does. See [`Host::fall_ill`].
    pub fn health_check(self) -> Self {
        self.in_slurm_conf("HealthCheckProgram=/opt/site/health-check\nHealthCheckInterval=5")
            .file_everywhere("/opt/site/health-check", include_str!("../lab/site/health-check"))
    }

    /// topology/tree, with every node under a switch.
    pub fn topology(self) -> Self {
        self.in_slurm_conf("TopologyPlugin=topology/tree").on_controllers(switches("n[1-99]"))
    }

    /// topology/tree in one cluster, with only the nodes of this hostlist under a switch.
    pub fn topology_in(self, section: Section, nodes: &str) -> Self {
        self.slurm_conf(section, "TopologyPlugin=topology/tree")
            .on_disk(section.controller(), &switches(nodes))
    }

    /// Every node has `gpu:a100:2`, with device files.
    pub fn gpus(self) -> Self {
        let devices = "c /dev/nvidia0 0666 - - - 1:3\nc /dev/nvidia1 0666 - - - 1:5\n";
        let gres = "Name=gpu Type=a100 File=/dev/nvidia[0-1]";
        self.on_controllers(add_to_list("GresTypes", "gpu"))
            .on_controllers(append("/etc/slurm/gres.conf", gres))
            .file_on_nodes("/etc/tmpfiles.d/gpus.conf", devices)
            .slurmd_conf("Gres=gpu:a100:2")
    }

    /// Hosts are called `n1.example.org` and so on, also in clusters.ini. Slurm still says `n1`.
    pub fn full_host_names(self) -> Self {
        let script = format!(
            r"sed -i 's/$/.{DOMAIN}/' /etc/hostname &&
              sed -i -E '/^10\./s/ (.*)/ \1.{DOMAIN} \1/' /etc/hosts &&
              sed -i '/^server=/s/$/.{DOMAIN}/' /opt/flurm/etc/clusters.ini"
        );
        self.script(Hosts::All, script)
    }

    /// Slurm takes nothing but JSON in a node's Extra.
    pub fn extra_constraints(self) -> Self {
        self.on_controllers(add_to_list("SchedulerParameters", "extra_constraints"))
    }

    /// Every node has [`SITE_COMMENT`] and [`SITE_EXTRA`] at home.
    pub fn site_notes(mut self) -> Self {
        self.site.notes = true;
        self
    }

    /// One slurmdbd on MariaDB, on the host `db`, with accounts enforced. alice has the account
    /// `physics` in every cluster, and bob has none.
    pub fn accounting(mut self) -> Self {
        self.site.accounting = true;
        self.packages(&["mariadb-server", "slurmdbd"])
            .on_disk("db", include_str!("../lab/site/accounting"))
            .in_slurm_conf(
                "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=db\n\
                 AccountingStorageEnforce=associations,limits,qos",
            )
    }

    fn on_controllers(self, script: String) -> Self {
        self.script(Hosts::Controllers, script)
    }

    fn in_slurm_conf(self, lines: &str) -> Self {
        self.on_controllers(append(SLURM_CONF, lines))
    }
}

fn switches(nodes: &str) -> String {
    let text = format!("SwitchName=leaf Nodes={nodes}\nSwitchName=spine Switches=leaf\n");
    write_file("/etc/slurm/topology.conf", &text)
}

impl Site {
    #[track_caller]
    pub(crate) fn before_boot(&self, lab: &Lab) {
        if self.suspend_time.is_some() {
            must("bmc", lab.name(), &[]);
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

impl Lab {
    /// Keeps `ResumeProgram` and `RebootProgram` waiting until [`Lab::release_boots`], as slow
    /// firmware would.
    pub fn hold_boots(&self) {
        fs::write(self.shared_directory().join("hold-boots"), "").expect("/shared is writable");
    }

    /// Ends [`Lab::hold_boots`].
    pub fn release_boots(&self) {
        fs::remove_file(self.shared_directory().join("hold-boots")).expect("boots were held");
    }
}

impl Cluster {
    /// Changes `SuspendTime` in slurm.conf, and reconfigures.
    #[track_caller]
    pub fn set_suspend_time(&self, seconds: u32) {
        self.controller().ok(&format!(
            "sed -i 's/^SuspendTime=.*/SuspendTime={seconds}/' {SLURM_CONF} && scontrol reconfigure"
        ));
    }

    /// Has power saving switch an idle node off now, and waits until it could be woken.
    #[track_caller]
    pub fn put_to_sleep(&self, node: &str) {
        self.scontrol(&format!("update nodename={node} state=power_down"));
        self.wait_asleep(node);
    }

    /// Waits until power saving has switched the node off, and could wake it.
    #[track_caller]
    pub fn wait_asleep(&self, node: &str) {
        self.wait_node(node, "asleep", |record| record.is("POWERED_DOWN"));
    }
}

impl Host {
    /// Makes the health check fail, also after a reboot. It drains with `NHC: <fault>`.
    #[track_caller]
    pub fn fall_ill(&self, fault: &str) {
        self.write("/etc/fault", fault);
    }

    /// Ends [`Host::fall_ill`].
    #[track_caller]
    pub fn recover(&self) {
        self.ok("rm /etc/fault");
    }

    /// Waits until a health check has both begun and ended after this call.
    #[track_caller]
    pub fn wait_health_check(&self) {
        let runs = || self.run("cat /var/log/health-check.log").stdout.lines().count();
        let before = runs();
        wait_until(&format!("a health check on {}", self.name()), || runs() >= before + 2);
    }
}
