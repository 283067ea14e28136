//! Booking and looking, among ten times the nodes that a site has.

use benchmarks::{Row, Samples, Target};
use flurm_core::Timestamp;
use slurm_lab::{Lab, Section, now};

use crate::timed;

const BOOKED: usize = 100;
const RESERVATIONS: usize = 1000;

/// What any tool must read to know who is where.
const READS: &str = "for cluster in a b; do
    export SLURM_CONF=/run/$cluster.conf
    scontrol -a -F -o show nodes
    scontrol -o show reservations
done";

pub fn booking_and_status(runs: usize) -> Vec<Row> {
    [1000, 10_000].into_iter().flat_map(|records| among(records, runs)).collect()
}

fn among(records: usize, runs: usize) -> [Row; 2] {
    let lab = site(records);
    let login = lab.login();
    let book = format!("flurm-reserve -p xyz -n {BOOKED} -d 1");
    // The second look shows whether a rival has booked meanwhile.
    let create = format!(
        "{READS}
        export SLURM_CONF=/run/a.conf
        squeue -h -a -o '%A|%e|%N'
        for n in {{1..{BOOKED}}}; do
            scontrol create reservation reservationname=flurm_xyz_$n users=root nodes=live$n \\
                starttime=now duration=1-0 flags=ignore_jobs
        done
        {READS}"
    );
    let and_undo = |script: &str| {
        let seconds = timed(&login, script);
        lab.offline().controller().ok(
            r"scontrol -o show res | grep -oP '^ReservationName=flurm_\S+' | xargs -n 1 scontrol delete",
        );
        seconds
    };
    let pair = |work: &str, measure: &dyn Fn(&str) -> f64, ours: &str, theirs: &str| {
        let (flurm, bare) = (0..runs).map(|_| (measure(ours), measure(theirs))).unzip();
        let bare = ("the scontrol calls alone", Samples::seconds(bare));
        let work = format!("{work} among {records} records");
        Row::beside(work, Samples::seconds(flurm), bare, Target::TimesAtMost(1.5))
    };
    [
        pair("booking 100 nodes", &and_undo, &book, &create),
        pair("`flurm-status --all`", &|script| timed(&login, script), "flurm-status --all", READS),
    ]
}

pub fn idle_pass(runs: usize) -> Vec<Row> {
    let lab = site(10_000);
    let login = lab.login();
    let toml = "[policy.xyz]\nmax_nodes = 100\non_demand = { after = '5m', idle = '15m' }";
    login.write("/opt/flurm/etc/flurm.toml", toml);
    login.write("/run/plan.csv", &sheet(1000, 2));
    login.ok("flurm-reserve apply /run/plan.csv && flurm-reserve balance");
    assert_eq!(login.ok("flurm-reserve balance --dry-run"), "Nothing was changed (--dry-run)");
    let calls = format!(
        "{READS}
        for cluster in a b; do
            export SLURM_CONF=/run/$cluster.conf
            scontrol show config
            scontrol -a -o show partitions
        done
        squeue -h -a -t pending -p xyz"
    );
    let pair = |_| (timed(&login, "flurm-reserve balance"), timed(&login, &calls));
    let (ours, theirs) = (0..4 * runs).map(pair).unzip();
    let work = "a pass with nothing to do, among 10,000 nodes and 1,000 bookings";
    let theirs = ("its Slurm calls alone", Samples::seconds(theirs));
    vec![Row::beside(work, Samples::seconds(ours), theirs, Target::TimesAtMost(1.5))]
}

pub fn schedule(runs: usize) -> Vec<Row> {
    let lab = site(1000);
    std::fs::write(lab.shared_directory().join("plan.csv"), sheet(5000, 4)).unwrap();
    let plan = |_| timed(&lab.login(), "flurm-reserve apply /shared/plan.csv --dry-run");
    let work = "planning 5,000 bookings of 4 nodes, among 1,000 nodes";
    vec![Row::alone(work, Samples::seconds((0..runs).map(plan).collect()), Target::AtMost(10.0))]
}

/// Bookings of eight hours each over half a year, from two days on.
fn sheet(rows: u64, nodes: u64) -> String {
    let first = now() + 2 * 86_400;
    let row = |number: u64| {
        let start = first + number * 180 * 86_400 / rows;
        let [start, end] =
            [start, start + 8 * 3600].map(|it| Timestamp::from_epoch(it.cast_signed()));
        format!(
            "run {number},{},{nodes},{start},{end}\n",
            ["beamline1", "beamline2", "xyz"][number as usize % 3]
        )
    };
    "name,feature,nodes,start,end\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

/// Every record is enrolled and idle. None has a machine of its own.
fn site(records: usize) -> Lab {
    let settings = "MaxNodeCount=10200\nSlurmdTimeout=60";
    let lab = Lab::builder()
        .not_enrolled()
        .slurm_conf(Section::Offline, settings)
        .slurm_conf(Section::Online, settings)
        .start();
    for cluster in ["a", "b"] {
        let conf =
            format!("ClusterName=cluster-{cluster}\nSlurmctldHost=ctl{cluster}\nSlurmUser=slurm\n");
        lab.login().write(&format!("/run/{cluster}.conf"), &conf);
    }
    let offline = lab.offline();
    offline.scontrol(&format!(
        "create nodename=idle[1-{}] features=main,flurm state=cloud",
        records - BOOKED
    ));
    // Only a record that a slurmd has registered can be booked.
    lab.host("n1").ok(&format!(
        "systemctl stop slurmd
        for n in $(seq {BOOKED}); do
            unshare --uts sh -c \"hostname live$n; exec slurmd -D -Z --conf Feature=main,flurm --conf-server ctla\" 2>/dev/null &
            until SLURM_CONF_SERVER=ctla scontrol show node live$n >/dev/null 2>&1; do sleep 0.02; done
            kill -9 $!; wait
        done
        systemctl start slurmd"
    ));
    offline.controller().ok(&format!(
        "for n in $(seq {RESERVATIONS}); do
            echo create reservation reservationname=site$n users=root nodes=idle$((n % 900 + 1)) \\
                starttime=now+$((n + 48))hours duration=30
        done | scontrol >/dev/null"
    ));
    // These records have n1's address, so its slurmd answers their pings.
    offline.controller().wait_ok("! scontrol show nodes | grep -q NOT_RESPONDING");
    lab
}
