//! From the command to a job running in the other cluster.

use std::fs;

use benchmarks::{Row, Samples, Target};
use slurm_lab::{Lab, LabBuilder, Section, wait_until};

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

    /// Seconds until a job runs on every node. Then the nodes go home.
    fn lap(&self, before: &str) -> f64 {
        let (lab, login) = (&self.lab, self.lab.login());
        if self.by_flurm {
            lab.nodes().iter().for_each(slurm_lab::Host::wait_idle);
        }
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
        login.ok(&self.command(&format!("return -w {}", self.nodes), "main ctla"));
        for node in lab.nodes() {
            lab.online().wait_gone(node.name());
            lab.offline().wait_open(node.name());
        }
        lab.offline().wait_no_reservations();
        seconds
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

    /// Slurm works in ticks of a second, so each lap starts at another point of one.
    fn laps(&self, runs: usize, period: f64) -> Samples {
        let offset = |run| (run as f64 + 0.5) / runs as f64 * period;
        Samples::seconds((0..runs).map(|run| self.lap(&format!("sleep {}", offset(run)))).collect())
    }
}

fn own_port() -> LabBuilder {
    Lab::builder().slurm_conf(Section::Online, "SlurmdPort=6828")
}

fn beside_the_script(work: &str, count: usize, runs: usize, target: Target) -> Vec<Row> {
    let floor = Track::of_script(count).laps(runs, 1.0);
    let ports = [("a SlurmdPort per cluster", own_port()), ("one SlurmdPort", Lab::builder())];
    let row = |(ports, builder)| {
        let flurm = Track::of_flurm(builder, count).laps(runs, 1.0);
        Row::beside(format!("{work}, {ports}"), flurm, ("a bare script", floor.clone()), target)
    };
    ports.map(row).into()
}

pub fn one_node(runs: usize) -> Vec<Row> {
    beside_the_script("one idle node to its first job", 1, runs, Target::TimesAtMost(2.0))
}

pub fn forty_nodes(runs: usize) -> Vec<Row> {
    beside_the_script("40 nodes to their first jobs", 40, runs.min(2), Target::TimesAtMost(1.5))
}

/// The timer is measured at a short interval. A longer one adds half of the difference.
pub fn timer_alone(runs: usize) -> Vec<Row> {
    let toml = format!("[agent]\ninterval = '{SHORT_INTERVAL_SECONDS}s'\nwake_port = 0");
    let timer =
        Track::of_flurm(Lab::builder().flurm_toml(&toml), 1).laps(runs, SHORT_INTERVAL_SECONDS);
    let woken = Track::of_flurm(Lab::builder(), 1).laps(runs, 1.0);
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
