//! What newer releases of Slurm print is read rightly. `tests/slurm/capture` made the files.

#![allow(clippy::unwrap_used, reason = "what the tests share is test code too")]

use flurm_core::config::{Cluster, Config, Source};
use flurm_core::ports::Slurm;
use flurm_core::slurm::Schedule;
use flurm_core::{NodeName, Span, Timestamp};
use flurm_slurm::Scontrol;

/// The times that differ between the captures, as epoch seconds.
struct Times {
    slurmd_start: i64,
    drain: i64,
    job_end: i64,
    clock: i64,
}

#[test]
fn slurm_25_11_is_read_rightly() {
    let times = Times {
        slurmd_start: 1_798_582_872,
        drain: 1_798_582_877,
        job_end: 1_798_586_474,
        clock: 1_798_582_888,
    };
    check("25.11", &times);
}

#[test]
fn slurm_26_05_is_read_rightly() {
    let times = Times {
        slurmd_start: 1_798_582_813,
        drain: 1_798_582_819,
        job_end: 1_798_586_416,
        clock: 1_798_582_831,
    };
    check("26.05", &times);
}

fn check(release: &str, times: &Times) {
    let cluster = replaying(release);
    check_nodes(&cluster, times);
    check_reservation(&cluster);

    let slurm = Scontrol::new();
    let partitions = slurm.partitions(&cluster).unwrap();
    let limits: Vec<_> = partitions.iter().map(|it| (it.name.as_str(), it.default_time)).collect();
    assert_eq!(limits, [("main", None), ("short", Some(Span::from_secs(1800)))]);

    let settings = slurm.settings(&cluster).unwrap();
    let keys = ["ClusterName", "MaxNodeCount", "GresTypes", "TLSType", "SuspendProgram"];
    let values = [Some("cluster-a"), Some("200"), Some("nic"), Some("tls/s2n"), None];
    assert_eq!(keys.map(|key| settings.get(key)), values);

    let jobs = slurm.jobs(&cluster, None).unwrap();
    let jobs: Vec<_> = jobs.into_iter().map(|job| (job.id, job.nodes, job.end)).collect();
    assert_eq!(jobs, [(1, vec![n1()], Some(Timestamp::from_epoch(times.job_end)))]);

    assert_eq!(slurm.switched_nodes(&cluster).unwrap(), [n1()]);
    assert_eq!(slurm.time(&cluster).unwrap(), Timestamp::from_epoch(times.clock));
}

/// Both records end with the TLS line: one after its Extra, and one after its reason.
fn check_nodes(cluster: &Cluster, times: &Times) {
    let records = Scontrol::new().nodes(cluster).unwrap();
    let [parked, busy] = records.as_slice() else { unreachable!("{records:?}") };

    assert_eq!((&busy.name, busy.address.as_deref()), (&n1(), Some("10.77.0.101")));
    assert_eq!(busy.state, ["MIXED", "DRAIN", "DYNAMIC_NORM"]);
    assert_eq!(busy.features, ["main", "fast"]);
    assert_eq!(busy.inactive_features, ["fast"]);
    assert_eq!(busy.partitions, ["main", "short"]);
    assert_eq!(busy.gres, ["nic:2"]);
    assert_eq!(busy.reason.as_deref(), Some("bad DIMM"));
    assert_eq!(busy.reason_time, Some(Timestamp::from_epoch(times.drain)));
    assert_eq!(busy.slurmd_start, Some(Timestamp::from_epoch(times.slurmd_start)));
    assert_eq!(busy.comment.as_deref(), Some("rack 12"));
    assert_eq!(busy.extra.as_deref(), Some(r#"{"row":"b"}"#));

    assert!(parked.is_parked() && parked.is_drained(), "{parked:?}");
    assert_eq!(parked.reason.as_deref(), Some("flurm: moved to xyz in online"));
    assert_eq!((&parked.comment, &parked.extra), (&None, &None));
}

fn check_reservation(cluster: &Cluster) {
    let all = Scontrol::new().reservations(cluster).unwrap();
    let [repair] = all.as_slice() else { unreachable!("{all:?}") };
    let start = Timestamp::from_epoch(4_102_444_800);
    assert_eq!((repair.name.as_str(), &repair.nodes), ("repair", &vec![n1()]));
    assert_eq!((repair.start, repair.end), (start, Some(start + Span::from_secs(3600))));
    assert_eq!((repair.schedule, repair.overlaps), (Schedule::Daily, true));
    assert_eq!(repair.comment.as_deref(), Some("by alice"));
}

fn n1() -> NodeName {
    "n1".parse().unwrap()
}

/// A cluster whose clients print the captures of a release.
fn replaying(release: &str) -> Cluster {
    let ini = b"[a]\ncluster=cluster-a\nserver=ctla\nfeatures=main\n\
                [b]\ncluster=cluster-b\nserver=ctlb\nfeatures=xyz\n";
    let scontrol = format!("{}/tests/releases/{release}/bin/scontrol", env!("CARGO_MANIFEST_DIR"));
    let toml = format!("[cluster.a]\nscontrol = {scontrol:?}");
    let config = Config::parse(Source::new("ini", ini), Some(Source::new("toml", toml.as_bytes())));
    config.unwrap().find_cluster("a").unwrap().clone()
}
