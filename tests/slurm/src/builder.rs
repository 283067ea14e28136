//! Says what a lab looks like at first boot.

use std::collections::BTreeSet;

use crate::host::machine;
use crate::script::{must, quote, write_file};
use crate::site_setup::Site;
use crate::{Lab, Section};

/// The hosts that a change to the disk is for.
#[derive(Debug)]
pub(crate) enum Hosts {
    One(String),
    Controllers,
    Nodes,
    All,
}

impl Hosts {
    fn contains(&self, host: &str) -> bool {
        match self {
            Self::One(name) => name == host,
            Self::Controllers => host.starts_with("ctl"),
            Self::Nodes => host.starts_with('n'),
            Self::All => true,
        }
    }
}

/// By default: `offline`, `online`, the login host, and `n1` enrolled with its home in `main`.
#[derive(Debug)]
#[must_use]
pub struct LabBuilder {
    sections: Vec<Section>,
    node_count: usize,
    enrolled_count: usize,
    static_nodes: Vec<String>,
    diskless_nodes: Vec<String>,
    own_munge_keys: bool,
    slurmd_conf: Vec<String>,
    pub(crate) slurmd_options: Vec<&'static str>,
    packages: BTreeSet<String>,
    disk_scripts: Vec<(Hosts, String)>,
    pub(crate) site: Site,
}

impl Lab {
    /// Describes a lab. `FLURM_LAB_SUITE` chooses its Slurm version.
    pub fn builder() -> LabBuilder {
        LabBuilder::new()
    }
}

impl LabBuilder {
    fn new() -> Self {
        Self {
            sections: vec![Section::Offline, Section::Online],
            node_count: 1,
            enrolled_count: usize::MAX,
            static_nodes: Vec::new(),
            diskless_nodes: Vec::new(),
            own_munge_keys: false,
            slurmd_conf: Vec::new(),
            slurmd_options: Vec::new(),
            packages: BTreeSet::new(),
            disk_scripts: Vec::new(),
            site: Site::default(),
        }
    }

    /// Has the nodes `n1` to `n<count>`.
    pub fn nodes(mut self, count: usize) -> Self {
        self.node_count = count;
        self
    }

    /// Gives a node the line `NodeName=NODE Port=6900 Feature=main,flurm` in `offline`, and a copy
    /// of that slurm.conf.
    pub fn static_node(mut self, node: &str) -> Self {
        self.static_nodes.push(node.into());
        self
    }

    /// Has a node boot the same enrolled image each time. [`Self::on_disk`] changes the image.
    pub fn diskless_node(mut self, node: &str) -> Self {
        self.diskless_nodes.push(node.into());
        self
    }

    /// Has each reboot of a node take this much longer, as firmware would.
    pub fn firmware_seconds(self, seconds: u32) -> Self {
        self.file_on_nodes("/etc/firmware-seconds", &seconds.to_string())
    }

    /// Adds the cluster `spare`.
    pub fn third_cluster(mut self) -> Self {
        self.sections.push(Section::Spare);
        self
    }

    /// Enrols only the first `count` nodes.
    pub fn enrolled(mut self, count: usize) -> Self {
        self.enrolled_count = count;
        self
    }

    /// Enrols no node.
    pub fn not_enrolled(self) -> Self {
        self.enrolled(0)
    }

    /// Gives each cluster its own munge key, which every host has as `/etc/munge/<section>.key`.
    /// The stock munged of the nodes and the login host has `offline`'s. The unit
    /// `lab-munge@<section>` serves a key on `/run/munge-<section>/socket`, and is enabled for the
    /// other two on the login host.
    pub fn own_munge_keys(mut self) -> Self {
        self.own_munge_keys = true;
        self
    }

    /// Installs more Debian packages on every host, with their services not enabled.
    /// Each distinct set is installed once, and cached.
    pub fn packages(mut self, names: &[&str]) -> Self {
        self.packages.extend(names.iter().map(|&name| name.to_owned()));
        self
    }

    /// Sets the text of flurm.toml on every host.
    pub fn flurm_toml(self, text: &str) -> Self {
        self.file_everywhere("/opt/flurm/etc/flurm.toml", text)
    }

    /// Adds lines to a cluster's slurm.conf.
    pub fn slurm_conf(self, section: Section, lines: &str) -> Self {
        self.on_disk(section.controller(), &append("/etc/slurm/slurm.conf", lines))
    }

    /// Adds settings such as `RealMemory=500` to every node's `slurmd --conf`.
    /// A `Feature=` among them replaces `Feature=main`.
    pub fn slurmd_conf(mut self, settings: &str) -> Self {
        self.slurmd_conf.extend(settings.split_whitespace().map(str::to_owned));
        self
    }

    /// Gives every node `count` of a generic resource that every cluster knows.
    pub fn gres(self, name: &str, count: u32) -> Self {
        let types = add_to_list("GresTypes", name);
        let gres = format!("Name={name} Count={count} Flags=CountOnly");
        self.script(Hosts::Controllers, types)
            .script(Hosts::Controllers, append("/etc/slurm/gres.conf", &gres))
            .slurmd_conf(&format!("Gres={name}:{count}"))
    }

    /// Puts a file on a host. A text that starts with `#!` is made executable.
    pub fn file(self, host: &str, path: &str, text: &str) -> Self {
        self.on_disk(host, &write_file(path, text))
    }

    /// Puts a file on every node.
    pub fn file_on_nodes(self, path: &str, text: &str) -> Self {
        self.script(Hosts::Nodes, write_file(path, text))
    }

    /// Puts a file on every host.
    pub fn file_everywhere(self, path: &str, text: &str) -> Self {
        self.script(Hosts::All, write_file(path, text))
    }

    /// Runs a shell command on a host's disk before its first boot.
    pub fn on_disk(self, host: &str, script: &str) -> Self {
        self.script(Hosts::One(host.to_owned()), script.to_owned())
    }

    pub(crate) fn script(mut self, hosts: Hosts, script: String) -> Self {
        self.disk_scripts.push((hosts, script));
        self
    }

    /// Boots the lab, and returns when every node is open in `offline` and enrolled.
    #[track_caller]
    pub fn start(mut self) -> Lab {
        if !self.slurmd_conf.is_empty() || !self.slurmd_options.is_empty() {
            let defaults = slurmd_defaults(&self.slurmd_conf, &self.slurmd_options);
            self.disk_scripts.insert(0, (Hosts::Nodes, defaults));
        }
        let nodes: Vec<_> = (1..=self.node_count).map(|it| self.site.node_name(it)).collect();
        let mut hosts: Vec<_> = self.sections.iter().map(|section| section.controller()).collect();
        hosts.push("login");
        hosts.extend(self.site.accounting.then_some("db"));
        hosts.extend(nodes.iter().map(|node| machine(node)));

        let variables = [
            ("FLURM_LAB_OWN_MUNGE_KEYS", if self.own_munge_keys { "1" } else { "" }.to_owned()),
            ("FLURM_LAB_PACKAGES", Vec::from_iter(self.packages).join(" ")),
        ];
        let lab = Lab::create(&self.sections, &nodes, &hosts, &variables);
        for (chosen, script) in &self.disk_scripts {
            assert!(hosts.iter().any(|host| chosen.contains(host)), "the lab lacks {chosen:?}");
            for host in hosts.iter().filter(|host| chosen.contains(host)) {
                must("disk", lab.name(), &[host, "sh", "-c", script]);
            }
        }
        self.site.before_boot(&lab);
        self.static_nodes.iter().for_each(|node| drop(must("static", lab.name(), &[node])));
        for node in &self.diskless_nodes {
            let arguments = [node, "unenrolled"];
            must(
                "diskless",
                lab.name(),
                &arguments[..if self.enrolled_count == 0 { 2 } else { 1 }],
            );
        }
        must("boot", lab.name(), &[]);
        for node in &nodes {
            lab.offline().wait_open(node);
        }
        self.site.before_enrolment(&lab);
        for node in
            nodes.iter().take(self.enrolled_count).filter(|it| !self.diskless_nodes.contains(it))
        {
            lab.host(node).ok("flurm-agent install --home main");
        }
        self.site.after_enrolment(&lab);
        lab
    }
}

/// A shell command that adds to a list in slurm.conf, where a second line would replace the first.
pub(crate) fn add_to_list(key: &str, item: &str) -> String {
    format!(
        "cd /etc/slurm; if grep -q ^{key}= slurm.conf; then sed -i '/^{key}=/s|$|,{item}|' slurm.conf; \
         else echo {key}={item} >>slurm.conf; fi"
    )
}

pub(crate) fn append(path: &str, lines: &str) -> String {
    format!("printf '%s\\n' {} >>{path}", quote(lines))
}

fn slurmd_defaults(settings: &[String], more_options: &[&str]) -> String {
    let has_features = settings.iter().any(|setting| setting.starts_with("Feature="));
    let features = if has_features { "" } else { "Feature=main " };
    let options = format!("-Z --conf '{features}{}' --conf-server ctla", settings.join(" "));
    let options = [&[options.as_str()], more_options].concat().join(" ");
    write_file("/etc/default/slurmd", &format!("SLURMD_OPTIONS=\"{options}\"\n"))
}
