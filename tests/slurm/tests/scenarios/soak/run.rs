//! Random moves and random faults under a load of jobs. A broken promise is told at once, with its
//! evidence, and fails the run at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use slurm_lab::{Cluster, Host, Lab, LabBuilder, NodeRecord, now, wait_until};

use super::faults::{crash, cut_power_in_transit, delete_a_return_trigger, stop_for_a_while};
use super::repairs::{Repairs, is_live};
use crate::site;
use crate::steps::runs_a_job;

const FEATURES: [&str; 3] = ["beamline1", "beamline2", "xyz"];
const REQUESTS_AT_ONCE: usize = 2;
/// The run fails if no node gets anywhere for this long.
const LONGEST_STALL: Duration = Duration::from_secs(300);
/// On a site, jobs come for this many seconds and then stay away as long, so that nodes sleep.
const TIDE: u64 = 60;
/// On a site, one node in this many is left alone for a whole tide, or none would ever be idle.
const RESTING_ONE_IN: u64 = 3;

const TOML: &str = r#"
    [agent]
    interval = "10s"
    [profile.offline]
    after_arrive = [["/bin/sh", "-c", "echo $FLURM_NODE >>/shared/moves"]]
    [profile.online]
    after_arrive = [["/bin/sh", "-c", "echo $FLURM_NODE >>/shared/moves"]]"#;

/// Leaves a file while it runs, so a killed job leaves one for good. It also looks where it is.
const JOB: &str = r#"#!/bin/sh
node=$(hostname -s)
own=$(mktemp "/shared/running/$node.$SLURM_CLUSTER_NAME.$SLURM_JOB_ID.XXXXXX")
ls /shared/running | grep "^$node\." | grep -v "\.$SLURM_CLUSTER_NAME\." >>/shared/mixed
sleep "$1"
while [ -e /shared/linger ]; do sleep 0.2; done
[ "$(cat /run/flurm/place)" = "$SLURM_JOB_PARTITION" ] || echo "$own" >>/shared/mixed
echo $SLURM_JOB_NAME >>/shared/finished
rm "$own""#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    Plain,
    Site,
}

pub struct Soak {
    lab: Lab,
    flavour: Flavour,
    random: fastrand::Rng,
    faults: BTreeMap<&'static str, u32>,
    repairs: Repairs,
    violations: BTreeSet<String>,
    booked_asleep: u32,
}

impl Soak {
    pub fn start(builder: LabBuilder, flavour: Flavour) -> Self {
        let of_site = if flavour == Flavour::Site { site::TOML } else { "" };
        let toml = format!("{of_site}{TOML}");
        let lab = builder.flurm_toml(&toml).file_everywhere("/usr/local/bin/job", JOB).start();
        lab.login().ok("cd /shared; umask 0; mkdir running; touch moves mixed finished bmc.log");
        let seed = std::env::var("FLURM_SEED").map_or(now(), |seed| seed.parse().unwrap());
        eprintln!("FLURM_SEED={seed}, in the lab {}", lab.name());
        let random = fastrand::Rng::with_seed(seed);
        let (faults, repairs, violations) = Default::default();
        Self { lab, flavour, random, faults, repairs, violations, booked_asleep: 0 }
    }

    pub fn run(mut self, moves: usize) {
        let mut progress = (0, Instant::now());
        while progress.0 < moves {
            self.submit_jobs();
            self.ask_for_moves();
            if self.flavour == Flavour::Site {
                self.book_a_sleeper();
            }
            self.break_something();
            self.inspect();
            let made = self.count("moves", "");
            if made > progress.0 {
                if made / 20 > progress.0 / 20 {
                    eprintln!("{made} moves, faults: {:?}", self.faults);
                }
                progress = (made, Instant::now());
            }
            assert!(progress.1.elapsed() < LONGEST_STALL, "stuck after {made} moves");
        }
        let (reboots, sleeps) = (self.count("finished", "reboot"), self.count("bmc.log", " off "));
        eprintln!(
            "{} moves, {} jobs, of which {reboots} rebooted their node, {sleeps} sleeps, \
             {} bookings of a sleeping node, faults: {:?}",
            progress.0,
            self.count("finished", ""),
            self.booked_asleep,
            self.faults
        );

        self.bring_everyone_home();
        let login = self.lab.login();
        assert!(self.violations.is_empty(), "{:#?}", self.violations);
        assert_eq!(login.ok("ls /shared/running"), "", "these jobs were killed");
        assert_eq!(login.read("/shared/mixed"), "", "these jobs ran in the wrong place");
        let was_lively = reboots > 0 && self.booked_asleep > 0;
        assert!(self.flavour == Flavour::Plain || was_lively, "the site was too calm");
    }

    fn bring_everyone_home(&mut self) {
        let (login, offline, online) = (self.lab.login(), self.lab.offline(), self.lab.online());
        for cluster in self.lab.clusters() {
            cluster
                .controller()
                .ok("for name in job reboot; do scancel --state=pending -n $name; done");
        }
        let ask_back = |node: &Host| login.run(&format!("flurm-reserve return -w {}", node.name()));
        for node in self.lab.nodes() {
            ask_back(&node);
        }
        for node in self.lab.nodes() {
            let name = node.name();
            wait_until(&format!("{name} to come home"), || {
                ask_back(&node);
                self.inspect();
                !is_live(&online, name) && offline.node(name).is_open()
            });
        }
        self.lab.clusters().iter().for_each(Cluster::wait_no_reservations);
        self.lab.nodes().iter().for_each(|node| runs_a_job(&offline, "main", node.name()));
        offline.controller().wait_ok("test -z \"$(squeue -h)\"");
        self.inspect();
    }

    /// How many lines of a file in `/shared` hold this text.
    fn count(&self, file: &str, text: &str) -> usize {
        let all = std::fs::read_to_string(self.lab.shared_directory().join(file)).unwrap();
        all.lines().filter(|line| line.contains(text)).count()
    }

    fn any_node(&mut self) -> Host {
        self.random.choice(self.lab.nodes()).unwrap()
    }

    fn submit_jobs(&mut self) {
        let is_site = self.flavour == Flavour::Site;
        if is_site && now() / TIDE % 2 == 1 {
            return;
        }
        for (cluster, partitions) in
            [(self.lab.offline(), "main"), (self.lab.online(), &FEATURES.join(" "))]
        {
            let seconds = self.random.u32(2..8);
            let (user, options) = match is_site && self.random.u32(..4) == 0 {
                true => ("root", "--reboot -J reboot"),
                false => ("alice", "-a 1-4"),
            };
            // Slurm refuses a job for a partition that has no node just now.
            cluster.controller().user(user).ok(&format!(
                "for p in {partitions}; do [ -n \"$(squeue -h -t pending -n job,reboot -p $p)\" ] ||
                    sbatch -p $p {options} -t 5 --no-requeue -D /tmp -o /dev/null /usr/local/bin/job {seconds}
                done; true"
            ));
        }
    }

    /// Whatever the nodes are in the middle of. Many of these are rightly refused.
    fn ask_for_moves(&mut self) {
        let lent = self.lab.online().nodes();
        let mut requests = String::new();
        for node in self.random.choose_multiple(self.lab.nodes(), REQUESTS_AT_ONCE) {
            let is_lent = lent.iter().any(|record| record.field("NodeName") == node.name());
            let request = match self.random.u32(..10) {
                0 => "cancel".into(),
                1 => "extend -d 1h".into(),
                3.. if is_lent => "return".into(),
                _ if self.is_resting(&node) => continue,
                _ => format!(
                    "-p {} -d 1h --cut-short",
                    FEATURES[self.random.usize(..FEATURES.len())]
                ),
            };
            requests += &format!("flurm-reserve {request} -w {} & ", node.name());
        }
        self.lab.login().run(&format!("{requests} wait"));
    }

    fn is_resting(&self, node: &Host) -> bool {
        let place = self.lab.nodes().iter().position(|it| it.name() == node.name()).unwrap();
        let turn = place as u64 + now() / (2 * TIDE);
        self.flavour == Flavour::Site && turn.is_multiple_of(RESTING_ONE_IN)
    }

    /// Books one of the nodes that power saving has switched off, for now or for a little later.
    fn book_a_sleeper(&mut self) {
        let records = self.lab.offline().nodes();
        let sleepers: Vec<_> = records.iter().filter(|it| it.is("POWERED_DOWN")).collect();
        let Some(node) = self.random.choice(sleepers).map(|it| it.field("NodeName")) else {
            return;
        };
        let start = self.random.choice(["now", "now+15s"]).unwrap();
        let book = format!("flurm-reserve -p xyz -d 1h --start {start} -w {node}");
        self.booked_asleep += u32::from(self.lab.login().run(&book).succeeded());
    }

    fn break_something(&mut self) {
        let node = self.any_node();
        let cluster = self.random.choice(self.lab.clusters()).unwrap();
        let is_site = self.flavour == Flavour::Site;
        let (fault, struck) = match self.random.u32(..100) {
            0..30 => ("power loss in transit", cut_power_in_transit(&node)),
            30..40 => ("agent killed", node.run("systemctl kill -s KILL flurm-check").succeeded()),
            40..46 => ("slurmd restarted", node.run("systemctl restart slurmd").succeeded()),
            46..50 => ("return trigger deleted", delete_a_return_trigger(&self.lab.online())),
            50..53 => ("controller down", stop_for_a_while(&cluster, &self.lab.login(), &node)),
            // Under power saving, a crash can make Slurm forget that it has switched a node off.
            53..55 if !is_site => {
                crash(&cluster);
                ("controller killed", true)
            }
            _ if !is_site => return,
            53..55 => ("reconfigure", cluster.controller().run("scontrol reconfigure").succeeded()),
            55..60 => ("site drain", self.repairs.drain(&self.lab, &node, "")),
            60..62 => ("site drain as flurm:", self.repairs.drain(&self.lab, &node, "flurm: ")),
            62..65 => ("health check fails", self.repairs.break_hardware(&self.lab, node.name())),
            _ => return,
        };
        *self.faults.entry(fault).or_default() += u32::from(struck);
    }

    fn inspect(&mut self) {
        let (offline, online) = (self.lab.offline(), self.lab.online());
        // Two clusters cannot be read at one instant, so one is read before and after the other.
        let (before, between, after) = (offline.nodes(), online.nodes(), offline.nodes());
        let (open_between, open_after) = (open_since(&between), open_since(&after));
        for (node, boot) in open_since(&before) {
            if open_between.contains_key(node) && open_after.get(node) == Some(&boot) {
                self.report(node, "it is open twice");
            }
        }
        for record in between.iter().chain(&after) {
            if let Some(violation) = self.repairs.judge(record) {
                self.report(record.field("NodeName"), &violation);
            }
        }
        for (cluster, records) in [(online, between), (offline, after)] {
            self.repairs.finish(&self.lab, &cluster, &records);
            let killed =
                "squeue -h -t NODE_FAIL,BOOT_FAIL,FAILED,TIMEOUT -o '%N job %i (%j) ended %T'";
            for line in cluster.controller().ok(killed).lines() {
                let (node, job) = line.split_once(' ').unwrap();
                // That is how Slurm lists a job that it refused to take.
                if !(node.is_empty() && job.ends_with("FAILED")) {
                    self.report(node, &format!("{job} on {}", cluster.controller().name()));
                }
            }
        }
    }

    fn report(&mut self, node: &str, violation: &str) {
        if !self.violations.insert(format!("{node}: {violation}")) {
            return;
        }
        eprintln!("VIOLATION at {}: {node}: {violation}", now());
        eprintln!("{}", self.lab.login().run("tail /shared/bmc.log"));
        for host in self.lab.nodes().iter().filter(|host| host.name() == node) {
            eprintln!("{}", host.run("journalctl -o short-precise -n 60 -u 'flurm-*'"));
        }
        for cluster in self.lab.clusters() {
            let log = format!("grep -F '{node}' /var/log/slurm/slurmctld.log | tail -n 25");
            eprintln!("{}", cluster.controller().run(&log));
        }
    }
}

/// The boot time of each open node.
fn open_since(records: &[NodeRecord]) -> BTreeMap<&str, &str> {
    let open = records.iter().filter(|record| record.is_open());
    open.map(|record| (record.field("NodeName"), record.field("BootTime"))).collect()
}
