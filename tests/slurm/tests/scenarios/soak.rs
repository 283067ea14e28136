//! Runs that take too long for every change: `tests/slurm/run --long soak`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use slurm_lab::{Cluster, Host, Lab, Section, now, wait_until};

use crate::stepping;
use crate::steps::runs_a_job;

#[test]
#[ignore = "needs the lab"]
fn the_home_controller_may_be_down_for_the_whole_of_each_step() {
    down_for_each_step(Section::Offline);
}

#[test]
#[ignore = "needs the lab"]
fn the_borrowers_controller_may_be_down_for_the_whole_of_each_step() {
    down_for_each_step(Section::Online);
}

fn down_for_each_step(section: Section) {
    let lab = stepping::builder().nodes(2).start();
    let bystander = lab.offline().occupy("-w n2 --time=60");
    let (n1, cluster) = (lab.host("n1"), lab.cluster(section));
    let which_check = "systemctl show --value -p MainPID -p ExecMainStartTimestamp flurm-check";
    stepping::round_trip(&lab, |go_on| {
        cluster.stop_controller();
        let check = n1.ok(which_check);
        go_on();
        wait_until(
            "the agent to reach its next step without the controller, or to give up",
            || lab.shared_directory().join("held").exists() || n1.run(which_check).stdout != check,
        );
        cluster.start_controller();
    });
    bystander.release().completes();
}

const NODES: usize = 10;
const MOVES: usize = 200;
const FEATURES: [&str; 3] = ["beamline1", "beamline2", "xyz"];
/// The run fails if no node gets anywhere for this long.
const LONGEST_STALL: Duration = Duration::from_secs(300);

const TOML: &str = r#"
    [agent]
    interval = "10s"
    [profile.offline]
    after_arrive = [["/bin/sh", "-c", "echo $FLURM_NODE >>/shared/moves"]]
    [profile.online]
    after_arrive = [["/bin/sh", "-c", "echo $FLURM_NODE >>/shared/moves"]]"#;

/// Leaves a file while it runs, so a killed job leaves one for good. It also looks where it is.
const JOB: &str = r#"#!/bin/sh
own=$(mktemp "/shared/running/$(hostname).$SLURM_CLUSTER_NAME.XXXXXX")
ls /shared/running | grep "^$(hostname)\." | grep -v "\.$SLURM_CLUSTER_NAME\." >>/shared/mixed
sleep "$1"
[ "$(cat /run/flurm/place)" = "$SLURM_JOB_PARTITION" ] || echo "$own" >>/shared/mixed
echo >>/shared/finished
rm "$own""#;

#[test]
#[ignore = "needs the lab"]
fn two_hundred_moves_under_random_faults_and_steady_load_harm_nothing() {
    let lab = Lab::builder()
        .nodes(NODES)
        .flurm_toml(TOML)
        .slurm_conf(Section::Offline, "ReturnToService=2")
        .file_everywhere("/usr/local/bin/job", JOB)
        .start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    login.ok("cd /shared; umask 0; mkdir running; touch moves mixed finished");
    let count = |file: &str| login.ok(&format!("wc -l </shared/{file}")).parse::<usize>().unwrap();
    let seed = std::env::var("FLURM_SEED").map_or(now(), |seed| seed.parse().unwrap());
    eprintln!("FLURM_SEED={seed}");
    let mut soak =
        Soak { lab: &lab, random: fastrand::Rng::with_seed(seed), faults: BTreeMap::new() };

    let mut progress = (0, Instant::now());
    while progress.0 < MOVES {
        soak.keep_queues_full();
        soak.ask_for_a_move();
        soak.break_something();
        assert_nobody_is_open_twice(&offline, &online);
        if count("moves") > progress.0 {
            progress = (count("moves"), Instant::now());
        }
        assert!(progress.1.elapsed() < LONGEST_STALL, "stuck after {} moves", progress.0);
    }

    for cluster in lab.clusters() {
        cluster.controller().ok("scancel --state=pending");
    }
    for node in lab.nodes() {
        wait_until(&format!("{} to come home", node.name()), || {
            login.run(&format!("flurm-reserve return -w {}", node.name()));
            online.find_node(node.name()).is_none() && offline.node(node.name()).is_open()
        });
    }
    lab.clusters().iter().for_each(Cluster::wait_no_reservations);
    lab.nodes().iter().for_each(|node| runs_a_job(&offline, "main", node.name()));
    offline.controller().wait_ok("test -z \"$(squeue -h)\"");
    assert_eq!(login.ok("ls /shared/running"), "", "these jobs were killed");
    assert_eq!(login.read("/shared/mixed"), "", "these jobs ran in the wrong place");
    eprintln!("{} moves, {} jobs, faults: {:?}", count("moves"), count("finished"), soak.faults);
}

/// Two clusters cannot be read at one instant, so the first is read before and after the second.
fn assert_nobody_is_open_twice(one: &Cluster, other: &Cluster) {
    let open = |cluster: &Cluster| {
        let records = cluster.nodes().into_iter().filter(|record| record.is_open());
        let since =
            records.map(|it| (it.field("NodeName").to_owned(), it.field("BootTime").to_owned()));
        since.collect::<BTreeMap<_, _>>()
    };
    let (before, between, after) = (open(one), open(other), open(one));
    for (node, boot) in before {
        assert!(
            !(between.contains_key(&node) && after.get(&node) == Some(&boot)),
            "{node} is open twice"
        );
    }
}

struct Soak<'a> {
    lab: &'a Lab,
    random: fastrand::Rng,
    faults: BTreeMap<&'static str, u32>,
}

impl Soak<'_> {
    fn any_node(&mut self) -> Host {
        self.lab.host(&format!("n{}", self.random.usize(1..=NODES)))
    }

    fn keep_queues_full(&mut self) {
        for (cluster, partitions) in
            [(self.lab.offline(), "main"), (self.lab.online(), &FEATURES.join(" "))]
        {
            let seconds = self.random.u32(2..8);
            // Slurm refuses a job for a partition that has no node just now.
            cluster.controller().user("alice").ok(&format!(
                "for p in {partitions}; do [ -n \"$(squeue -h -t pending -p $p)\" ] ||
                    sbatch -p $p -a 1-4 -t 1 --no-requeue -D /tmp -o /dev/null /usr/local/bin/job {seconds}
                done; true"
            ));
        }
    }

    /// Whatever the node is in the middle of. Many of these are rightly refused.
    fn ask_for_a_move(&mut self) {
        let (node, feature) = (self.any_node(), FEATURES[self.random.usize(..FEATURES.len())]);
        let is_lent = self.lab.online().find_node(node.name()).is_some();
        let request = match self.random.u32(..10) {
            0 => "cancel".into(),
            1 => "extend -d 1h".into(),
            3.. if is_lent => "return".into(),
            _ => format!("-p {feature} -d 1h"),
        };
        self.lab.login().run(&format!("flurm-reserve {request} -w {}", node.name()));
    }

    fn break_something(&mut self) {
        let node = self.any_node();
        let cluster = self.lab.clusters().swap_remove(self.random.usize(..2));
        let (fault, struck) = match self.random.u32(..100) {
            0..30 => ("power loss in transit", cut_power_in_transit(&node)),
            30..40 => ("agent killed", node.run("systemctl kill -s KILL flurm-check").succeeded()),
            40..46 => ("slurmd restarted", node.run("systemctl restart slurmd").succeeded()),
            46..50 => ("return trigger deleted", delete_a_return_trigger(&self.lab.online())),
            50..53 => {
                cluster.stop_controller();
                self.ask_in_vain(&node);
                cluster.start_controller();
                ("controller down", true)
            }
            53..55 => {
                crash(&cluster);
                ("controller killed", true)
            }
            _ => return,
        };
        *self.faults.entry(fault).or_default() += u32::from(struck);
    }

    /// Takes as long as a client needs to give up on the controller that is down.
    fn ask_in_vain(&self, node: &Host) {
        self.lab.login().run(&format!("flurm-reserve -p xyz -d 1h -w {}", node.name()));
    }
}

/// A power loss kills any job, so it strikes only where the agent, frozen, has none and can get none.
fn cut_power_in_transit(node: &Host) -> bool {
    let frozen = node.run(
        r#"systemctl kill -s STOP flurm-check || exit
        grep -q '"committed_in": null\|"greeted": false' /var/lib/flurm/state.json &&
            ! grep -q '"kind": "restart"' /var/lib/flurm/state.json &&
            ! ps -C slurmstepd && exit
        systemctl kill -s CONT flurm-check; false"#,
    );
    if frozen.succeeded() {
        node.power_off();
        node.switch_on();
    }
    frozen.succeeded()
}

fn delete_a_return_trigger(online: &Cluster) -> bool {
    let back =
        online.reservations().into_iter().find(|it| it.name.starts_with("flurm_online_main_"));
    let delete = |name| online.controller().run(&format!("scontrol delete reservationname={name}"));
    back.is_some_and(|back| delete(back.name).succeeded())
}

/// Slurm itself kills the jobs that it started and had not saved, so none may have just started.
fn crash(cluster: &Cluster) {
    cluster.controller().ok(
        "for p in $(sinfo -h -o %R); do scontrol update partitionname=$p state=down; done
        touch /run/closed
        until [ /var/lib/slurm/slurmctld/job_state -nt /run/closed ]; do
            sbatch --hold -o /dev/null --wrap=true 2>/dev/null && scancel --state=pending --user=root
            [ -n \"$(squeue -h -t running)\" ] || break
            sleep 0.5
        done",
    );
    cluster.kill_controller();
    cluster.start_controller();
    let open = "for p in $(sinfo -h -o %R); do scontrol update partitionname=$p state=up; done";
    cluster.controller().ok(open);
}
