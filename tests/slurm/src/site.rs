//! What real sites have and a bare Slurm lacks. Each trait is in every cluster of the lab.

use std::fs;

use crate::builder::{Hosts, add_to_list, append};
use crate::script::write_file;
use crate::site_setup::{A_DAY, DOMAIN, SLURM_CONF, switches};
use crate::{Cluster, Host, Lab, LabBuilder, Section, wait_until};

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
    /// job, or resets it if it is on. The time counts only once the nodes are enrolled. Drained
    /// nodes are exempt, except on Slurm 22.05, which has no such setting.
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
        .on_controllers(format!(
            "slurmctld -V | grep -q ' 22\\.' || {}",
            append(SLURM_CONF, "SuspendExcStates=DRAIN")
        ))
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
    pub fn topology(mut self) -> Self {
        self.site.topology = true;
        self.site.has_switches_at_home = true;
        self.in_slurm_conf("TopologyPlugin=topology/tree")
    }

    /// topology/tree in one cluster, with only the nodes of this hostlist under a switch.
    pub fn topology_in(mut self, section: Section, nodes: &str) -> Self {
        self.site.has_switches_at_home |= section == Section::Offline;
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

    /// Hosts are called `n1.example.org` and so on, also in clusters.ini. That is then a node's
    /// name in Slurm too, which [`Host::name`] gives.
    pub fn full_host_names(mut self) -> Self {
        self.site.full_host_names = true;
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

    /// Every node has [`crate::SITE_COMMENT`] and [`crate::SITE_EXTRA`] at home.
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

    /// tls/s2n with certmgr, and a CA for each cluster, which every host has as
    /// `/etc/slurm/<controller>-ca.pem`. It needs a Slurm of 25.05 or later that was built with s2n.
    pub fn tls(mut self) -> Self {
        self.site.tls = true;
        self.slurmd_options.push("--ca-cert-file /etc/slurm/ctla-ca.pem");
        for name in ["token", "validate", "key", "request", "sign"] {
            let path = format!("/opt/site/certmgr/{name}");
            self = self.file_everywhere(&path, include_str!("../lab/site/certmgr"));
        }
        let node_key = "openssl ecparam -name prime256v1 -genkey -out /etc/slurm/node_key.pem";
        self.packages(&["openssl"])
            .on_controllers(include_str!("../lab/site/tls").to_owned())
            .script(Hosts::Nodes, node_key.to_owned())
    }

    /// `n1` is a virtual machine with its own kernel, and Slurm tracks jobs with cgroup v2, so the
    /// lab can have no other node. [`Host::power_off`] loses what it has not synced. It also has
    /// firewalld, NFS and autofs.
    pub fn virtual_machine(self) -> Self {
        let cgroups = "sed -i 's,linuxproc,cgroup,; s,task/none,task/cgroup,' /etc/slurm/slurm.conf
            printf 'CgroupPlugin=cgroup/v2\nConstrainRAMSpace=yes\n' >/etc/slurm/cgroup.conf";
        self.packages(&["qemu-system-x86", "virtiofsd", "e2fsprogs"])
            .packages(&["linux-image-cloud-amd64", "tiny-initramfs", "kexec-tools"])
            .packages(&["autofs", "firewalld", "nfs-common", "nfs-ganesha", "nfs-ganesha-mem"])
            .on_disk("n1", include_str!("../lab/site/virtual-node"))
            .on_controllers(cgroups.to_owned())
    }

    fn on_controllers(self, script: String) -> Self {
        self.script(Hosts::Controllers, script)
    }

    fn in_slurm_conf(self, lines: &str) -> Self {
        self.on_controllers(append(SLURM_CONF, lines))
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
        self.write(&format!("/shared/fault-{}", self.name()), fault);
    }

    /// Ends [`Host::fall_ill`].
    #[track_caller]
    pub fn recover(&self) {
        self.ok(&format!("rm /shared/fault-{}", self.name()));
    }

    /// Waits until a health check has both begun and ended after this call.
    #[track_caller]
    pub fn wait_health_check(&self) {
        let runs = || self.run("cat /var/log/health-check.log").stdout.lines().count();
        let before = runs();
        wait_until(&format!("a health check on {}", self.name()), || runs() >= before + 2);
    }
}
