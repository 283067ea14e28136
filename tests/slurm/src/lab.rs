//! A running lab, which ends with the value that stands for it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, thread};

use crate::host::machine;
use crate::script::lab_sh;
use crate::{Cluster, Host, Section, now};

/// Slurm clusters, a login host and nodes, on a network of their own.
#[derive(Debug)]
pub struct Lab {
    name: String,
    directory: PathBuf,
    sections: Vec<Section>,
    nodes: Vec<String>,
    /// `lab.sh own`, which deletes the lab when its standard input closes.
    owner: Child,
}

impl Lab {
    #[track_caller]
    pub(crate) fn create(
        sections: &[Section],
        nodes: &[String],
        hosts: &[&str],
        variables: &[(&str, String)],
    ) -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
        assert!(is_root, "the lab needs root: run this scenario with tests/slurm/run");

        let serial = CREATED.fetch_add(1, Ordering::Relaxed);
        let name = format!("t{}-{:x}-{serial}", process::id(), now() % 0x10000);
        let mut owner = lab_sh("own", &name)
            .args(hosts)
            .envs(variables.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A signal to the test's process group must leave the owner to clean up.
            .process_group(0)
            .spawn()
            .expect("lab.sh should be executable");
        let stdout = owner.stdout.take().expect("stdout is piped");
        let directory = BufReader::new(stdout).lines().next().and_then(Result::ok);
        let Some(directory) = directory else {
            panic!("lab.sh could not create the lab, and said why above: {:?}", owner.wait());
        };
        let (sections, nodes) = (sections.to_vec(), nodes.to_vec());
        Self { name, directory: directory.into(), sections, nodes, owner }
    }

    /// The name that `lab.sh` knows it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A host by name: `n1`, `login`, `ctla`. A node's domain may be left out.
    #[track_caller]
    pub fn host(&self, name: &str) -> Host {
        let exists = self.directory.join("hosts").join(machine(name)).is_dir();
        assert!(exists, "the lab has no host {name}");
        let node = self.nodes.iter().find(|node| machine(node) == name);
        Host::new(&self.name, node.map_or(name, String::as_str))
    }

    /// The login host. It has Flurm's configuration and no Slurm configuration.
    pub fn login(&self) -> Host {
        self.host("login")
    }

    /// Every compute node.
    pub fn nodes(&self) -> Vec<Host> {
        self.nodes.iter().map(|node| self.host(node)).collect()
    }

    /// A cluster that the lab must have.
    #[track_caller]
    pub fn cluster(&self, section: Section) -> Cluster {
        assert!(self.sections.contains(&section), "the lab has no cluster {section:?}");
        Cluster::new(&self.name, section)
    }

    /// Every cluster.
    pub fn clusters(&self) -> Vec<Cluster> {
        self.sections.iter().map(|&section| self.cluster(section)).collect()
    }

    /// The cluster where nodes start.
    pub fn offline(&self) -> Cluster {
        self.cluster(Section::Offline)
    }

    /// The cluster that borrows.
    pub fn online(&self) -> Cluster {
        self.cluster(Section::Online)
    }

    /// The third cluster.
    #[track_caller]
    pub fn spare(&self) -> Cluster {
        self.cluster(Section::Spare)
    }

    /// Where this machine sees the directory that every host has as `/shared`.
    pub fn shared_directory(&self) -> PathBuf {
        self.directory.join("shared")
    }

    /// How often a host has been through its firmware since it was first switched on.
    pub fn power_cycles(&self, host: &str) -> usize {
        let log = fs::read(self.directory.join("hosts").join(host).join("console.log"));
        String::from_utf8_lossy(&log.unwrap_or_default()).matches(" went down").count()
    }

    /// An executable on this machine that behaves as `scontrol` on the login host. It passes on
    /// `TZ` and the `SLURM_*` variables, and reads `SLURM_CONF` on this side. Other clients are beside it.
    pub fn scontrol_executable(&self) -> PathBuf {
        self.directory.join("scontrol")
    }

    /// Prints what the nodes logged and what the controllers hold. It must not panic.
    pub fn dump(&self) {
        if let Ok(log) = fs::read_to_string(self.shared_directory().join("bmc.log")) {
            eprintln!("The BMC was asked:\n{log}");
        }
        for node in &self.nodes {
            let node = Host::new(&self.name, node);
            let journal = "journalctl --no-pager -o short-precise -n 150 -u 'flurm-*' -u slurmd";
            eprintln!("{}", node.run(journal));
            eprintln!("{}", node.run("systemctl get-default; systemctl --failed -q; flurm-status"));
        }
        for cluster in self.clusters() {
            let records =
                "scontrol ping && scontrol -F -o show nodes; scontrol -o show res; squeue";
            eprintln!("{}", cluster.controller().run(records));
            eprintln!("{}", cluster.controller().run("tail -n 25 /var/log/slurm/slurmctld.log"));
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if thread::panicking() {
            self.dump();
            if env::var_os("FLURM_LAB_KEEP").is_some()
                && let Some(stdin) = &mut self.owner.stdin
                && writeln!(stdin, "keep").is_ok()
            {
                eprintln!(
                    "kept: tests/slurm/lab.sh shell {0} n1; tests/slurm/lab.sh down {0}",
                    self.name
                );
            }
        }
        // Waiting closes the owner's standard input first.
        let deleted = self.owner.wait().is_ok_and(|status| status.success());
        assert!(deleted || thread::panicking(), "lab {} was not deleted", self.name);
    }
}
