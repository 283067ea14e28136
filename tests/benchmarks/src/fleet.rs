//! Booking and looking, among ten times the nodes that a site has.

use benchmarks::{Row, Samples, Target};
use slurm_lab::{Lab, Section};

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
