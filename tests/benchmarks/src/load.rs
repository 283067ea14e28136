//! What agents cost the controller of a very large cluster.

use benchmarks::{Row, Samples, Target};
use slurm_lab::{Host, Lab, Section};

use crate::timed;

const NODES: usize = 10_000;
const JOBS: usize = 50_000;
const AGENTS: usize = 1000;
/// The calls that download everything are too slow to make a thousand times.
const DOWNLOADS: usize = 20;
const CHECKS_PER_RUN: u32 = 50;

/// One real agent stands for them all, a thousand times in a row.
pub fn of_a_thousand_agents(runs: usize) -> Vec<Row> {
    let (small, large) = (cluster_of(10), cluster_of(NODES));
    let checks = format!("for _ in {{1..{CHECKS_PER_RUN}}}; do flurm-agent check; done");
    let check = |lab: &Lab| timed(&lab.host("n1"), &checks) * 1000.0 / f64::from(CHECKS_PER_RUN);
    let (few, many) = (0..runs).map(|_| (check(&small), check(&large))).unzip();
    let few = ("among 10", Samples::new("ms", few));
    let work = "an idle check among 10,000 nodes";
    let mut rows = vec![Row::beside(work, Samples::new("ms", many), few, Target::TimesAtMost(1.5))];
    drop(small);

    let (n1, n2, offline) = (large.host("n1"), large.host("n2"), large.offline());
    let job = offline.occupy("-w n1");
    // Slurm gives a task of an array a record of its own once it is changed.
    offline.controller().ok(&format!(
        "array=$(sbatch --parsable --hold --array=1-{JOBS} -o /dev/null --wrap=true)
         scontrol update jobid=${{array}}_[2-{JOBS}] comment=apart
         test $(squeue -h -t pending -o %A | wc -l) -ge {JOBS}"
    ));
    let mut measure = |work: &str, node: &Host, ours: &str, theirs: &str| {
        let whole = serving_time(&large, node, theirs, DOWNLOADS);
        let work =
            format!("the controller's time for 1,000 {work}, among 10,000 nodes and 50,000 jobs");
        let ours = serving_time(&large, node, ours, AGENTS);
        rows.push(Row::beside(
            work,
            ours,
            (&format!("`{theirs}`, projected"), whole),
            Target::None,
        ));
    };
    measure("idle checks", &n1, "flurm-agent check", "scontrol show node n1");
    let boot = "rm /run/flurm/state.json; flurm-agent boot; flurm-agent check";
    measure("diskless boots", &n2, boot, "scontrol show node n2");
    large.login().ok("flurm-reserve -p xyz -w n1 -d 2h");
    n1.wait_ok("flurm-status | grep '^Waiting: jobs'");
    measure("checks that wait for a job", &n1, "flurm-agent check", "squeue -w n1");
    job.release();
    rows
}

fn cluster_of(nodes: usize) -> Lab {
    let settings =
        format!("MaxNodeCount={}\nMaxArraySize={0}1\nMaxJobCount={}", JOBS / 4, 2 * JOBS);
    let builder =
        Lab::builder().nodes(2).diskless_node("n2").slurm_conf(Section::Offline, &settings);
    let lab = builder.flurm_toml("[agent]\ninterval = '12h'").start();
    lab.offline().scontrol(&format!("create nodename=idle[3-{nodes}] features=main state=cloud"));
    lab.nodes().iter().for_each(Host::wait_idle);
    lab
}

/// The seconds that slurmctld would spend on requests if each agent ran `script` once.
fn serving_time(lab: &Lab, node: &Host, script: &str, times: usize) -> Samples {
    let controller = lab.offline().controller().clone();
    controller.ok("sdiag --reset");
    for _ in 0..times / DOWNLOADS {
        node.ok(&format!("for _ in $(seq {DOWNLOADS}); do {script}; done >/dev/null"));
    }
    let spent = r"sdiag | grep -P '^\s+REQUEST_' | grep -v STATS | grep -oP 'total_time:\K\d+'";
    let micros: f64 = controller.ok(spent).lines().map(|it| it.parse::<f64>().unwrap()).sum();
    Samples::seconds(vec![micros / 1e6 * AGENTS as f64 / times as f64])
}
