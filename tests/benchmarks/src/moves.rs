//! From the command to a job running in the other cluster.

use std::fs;

use benchmarks::{Row, Samples, Target};
use slurm_lab::{Lab, LabBuilder, wait_until};

use crate::timed;

/// One lap takes from one to three of Slurm's ticks, so a median needs many.
const LAPS_PER_RUN: usize = 5;
const SHORT_INTERVAL_SECONDS: f64 = 10.0;
const DEFAULT_INTERVAL_SECONDS: f64 = 600.0;

/// The least that moves a node, with no care for failures, the site's data or the way back.
/// It listens on a port, so that it starts as soon as Flurm's agent can.
const BARE_MOVE: &str = r#"#!/bin/sh
set -e
read -r feature server
node=$(hostname)
scontrol update nodename=$node state=drain reason=moving
[ -z "$(squeue -h -w $node)" ]
scontrol delete nodename=$node
echo "SLURMD_OPTIONS='-Z --conf Feature=$feature --conf-server $server'" >/etc/default/slurmd
systemctl --no-block reboot"#;

/// A lab whose last node holds the partition open, since Slurm takes no job for an empty one.
struct Track {
    lab: Lab,
    nodes: String,
    count: usize,
    by_flurm: bool,
}

impl Track {
    fn of_flurm(builder: LabBuilder, count: usize) -> Self {
        Self::new(builder.enrolled(count), count, true)
    }

    fn of_script(count: usize) -> Self {
        let units = "/etc/systemd/system";
        let service = "[Service]\nStandardInput=socket\nExecStart=/usr/local/bin/move\n";
        let builder = Lab::builder()
            .not_enrolled()
            .file_on_nodes("/usr/local/bin/move", BARE_MOVE)
            .file_on_nodes(&format!("{units}/move@.service"), service)
            .file_on_nodes(
                &format!("{units}/move.socket"),
                "[Socket]\nListenStream=7000\nAccept=yes\n",
            )
            .file_on_nodes(
                &format!("{units}/sockets.target.d/move.conf"),
                "[Unit]\nWants=move.socket\n",
            );
        Self::new(builder, count, false)
    }

    fn new(builder: LabBuilder, count: usize, by_flurm: bool) -> Self {
        let lab = builder.nodes(count).start();
        lab.online().scontrol("create nodename=keeper features=xyz cpus=2 state=future");
        Self { lab, nodes: format!("n[1-{count}]"), count, by_flurm }
    }

    /// Seconds until a job runs on every node.
    fn lend(&self, before: &str) -> f64 {
        let (lab, login) = (&self.lab, self.lab.login());
        let [starts, began] = ["starts", "began"].map(|name| lab.shared_directory().join(name));
        login.ok("rm -f /shared/over; install -m 666 /dev/null /shared/starts");
        let job = "date +%s.%N >>/shared/starts; until [ -e /shared/over ]; do sleep 1; done";
        lab.online().submit(&format!("-p xyz --exclusive --array=1-{}", self.count), job);

        let go = self.command(&format!("-p xyz -w {} -d 2h", self.nodes), "xyz ctlb");
        login.ok(&format!("{before}\ndate +%s.%N >/shared/began; {go}"));
        let times = |path| -> Vec<f64> {
            fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect()
        };
        wait_until("a job on every node", || times(&starts).len() == self.count);
        let seconds = times(&starts).into_iter().fold(0.0, f64::max) - times(&began)[0];

        login.ok("touch /shared/over");
        lab.online().controller().wait_ok("test -z \"$(squeue -h)\"");
        seconds
    }

    fn take_back(&self) {
        let lab = &self.lab;
        lab.login().ok(&self.command(&format!("return -w {}", self.nodes), "main ctla"));
        for node in lab.nodes() {
            lab.online().wait_gone(node.name());
            lab.offline().wait_open(node.name());
        }
        lab.offline().wait_no_reservations();
        self.settle();
    }

    fn settle(&self) {
        self.lab.nodes().iter().filter(|_| self.by_flurm).for_each(slurm_lab::Host::wait_idle);
    }

    fn command(&self, flurm: &str, script: &str) -> String {
        match self.by_flurm {
            true => format!("flurm-reserve {flurm}"),
            false => format!(
                "bash -c 'for n in {{1..{}}}; do echo {script} >/dev/tcp/n$n/7000; done'",
                self.count
            ),
        }
    }
}

/// The tracks take turns, so that each meets the same machine. Slurm works in ticks, so each round
/// starts at another point of the `period`.
fn race<const N: usize>(tracks: [Track; N], rounds: usize, period: f64) -> [Samples; N] {
    let mut seconds = [const { Vec::new() }; N];
    tracks.iter().for_each(Track::settle);
    for round in 0..rounds {
        let offset = format!("sleep {}", (round as f64 + 0.5) / rounds as f64 * period);
        for (track, seconds) in tracks.iter().zip(&mut seconds) {
            seconds.push(track.lend(&offset));
        }
        if round + 1 < rounds {
            std::thread::scope(|all| {
                tracks.iter().for_each(|it| drop(all.spawn(|| it.take_back())))
            });
        }
    }
    seconds.map(Samples::seconds)
}

fn own_port() -> LabBuilder {
    Lab::builder().flurm_toml("[agent]\nvisit_port = 6819")
}

pub fn one_node(runs: usize) -> Vec<Row> {
    let of_flurm = |builder| Track::of_flurm(builder, 1);
    let tracks = [
        Track::of_script(1),
        of_flurm(own_port()),
        of_flurm(own_port().static_node("n1")),
        of_flurm(own_port().diskless_node("n1")),
    ];
    let [script, dynamic, listed, diskless] = race(tracks, runs * LAPS_PER_RUN, 1.0);
    let like_dynamic = |work, samples| {
        Row::beside(work, samples, ("a dynamic node", dynamic.clone()), Target::TimesAtMost(1.2))
    };
    let work = "one node to its first job, separate ports";
    vec![
        Row::beside(work, dynamic.clone(), ("a bare script", script), Target::TimesAtMost(1.5)),
        like_dynamic("the same, a static node", listed),
        like_dynamic("the same, a diskless node", diskless),
    ]
}

pub fn shared_port(runs: usize) -> Vec<Row> {
    let tracks = [Lab::builder(), own_port()].map(|it| Track::of_flurm(it.firmware_seconds(10), 1));
    let [shared, separate] = race(tracks, runs, 1.0);
    let work = "one node whose boot takes 10 s, one shared port";
    vec![Row::beside(work, shared, ("separate ports", separate), Target::AtMostMore(1.0))]
}

/// Each side has the machine to itself, since even idle nodes would load it.
pub fn forty_nodes(runs: usize) -> Vec<Row> {
    let [script] = race([Track::of_script(40)], runs.min(3), 1.0);
    let row = |(ports, builder)| {
        let [flurm] = race([Track::of_flurm(builder, 40)], runs.min(3), 1.0);
        let work = format!("40 nodes to their first jobs, {ports}");
        Row::beside(work, flurm, ("a bare script", script.clone()), Target::TimesAtMost(1.25))
    };
    [("separate ports", own_port()), ("one shared port", Lab::builder())].map(row).into()
}

/// Each round trip of the virtual machine gives two figures.
pub fn reboots(runs: usize) -> Vec<Row> {
    let lab = own_port().virtual_machine().start();
    let moves = ["flurm-reserve -p xyz -w n1 -d 2h --wait", "flurm-reserve return -w n1 --wait"];
    let [full, kexec, soft] = ["full", "kexec", "soft-reboot"].map(|kind| {
        let profiles =
            ["offline", "online"].map(|it| format!("[profile.{it}]\nreboot = '{kind}'\n"));
        let toml = format!("[agent]\nvisit_port = 6819\n{}", profiles.concat());
        lab.host("n1").write("/opt/flurm/etc/flurm.toml", &toml);
        let power_cycles = lab.power_cycles("n1");
        let seconds = moves.iter().cycle().take(runs.div_ceil(4) * 2).map(|command| {
            lab.host("n1").wait_idle();
            timed(&lab.login(), command)
        });
        let seconds = Samples::seconds(seconds.collect());
        assert_eq!(lab.power_cycles("n1") > power_cycles, kind == "full", "{kind}");
        seconds
    });
    let row = |(kind, samples)| {
        let work = format!("the virtual machine is ready after {kind}");
        Row::beside(work, samples, ("a full reboot", full.clone()), Target::None)
    };
    [("kexec", kexec), ("soft-reboot", soft)].map(row).into()
}

/// The timer is measured at a short interval. A longer one adds half of the difference.
pub fn timer_alone(runs: usize) -> Vec<Row> {
    let toml = format!("[agent]\ninterval = '{SHORT_INTERVAL_SECONDS}s'\nwake_port = 0");
    let tracks =
        [Lab::builder().flurm_toml(&toml), Lab::builder()].map(|it| Track::of_flurm(it, 1));
    let [timer, woken] = race(tracks, runs, SHORT_INTERVAL_SECONDS);
    let longer_wait = (DEFAULT_INTERVAL_SECONDS - SHORT_INTERVAL_SECONDS) / 2.0;
    let projected = Samples::seconds(vec![timer.median + longer_wait]);
    let work = "one idle node, one SlurmdPort";
    vec![
        Row::beside(work, woken.clone(), ("the timer alone at 10 s", timer), Target::None),
        Row::beside(
            work,
            woken,
            ("the timer at 10 min, projected", projected),
            Target::TimesFaster(30.0),
        ),
    ]
}
