//! From a fault until `sinfo` answers a user again. The sides run at once, in one cluster.

use std::thread::{scope, sleep};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use benchmarks::{Row, Samples, Target};
use kubernetes_lab::{Pod, Site, SiteBuilder, Storage, wait_until};
use serde_json::json;

use crate::backup;
use crate::cluster::{
    Cluster, FAST_LEASE_SECONDS, Liveness, fast, site_with_backup, site_with_backup_after,
};

const BACKUP: &str = "Slurm's backup controller";
/// Past the five minutes after which Kubernetes evicts the pods of a silent node.
const PATIENCE_SECONDS: f64 = 400.0;
/// That of the kubelet's heartbeat, of its report on volumes, and of the stock probe.
const PERIOD_SECONDS: f64 = 10.0;

#[derive(Clone, Copy)]
enum Fault {
    Hang,
    PowerCut,
}

impl Fault {
    fn site(self, name: &str) -> SiteBuilder {
        Site::named(name).own_nodes(if matches!(self, Self::PowerCut) { 2 } else { 0 })
    }

    /// Seconds until the first answer, to users of whom one asks every quarter of a second.
    fn outage(self, site: &Site) -> Option<f64> {
        let node = site.slurmctld().node;
        let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
        match self {
            Self::Hang => site.signal_slurmctld("STOP"),
            Self::PowerCut => site.lab().kill_node(&node),
        }
        let answered = site.client(&format!(
            "answers=$(mktemp)
            until [ -s $answers ] || [ $SECONDS -ge {PATIENCE_SECONDS} ]; do
                {{ timeout 25 sinfo && echo $EPOCHREALTIME >>$answers; }} </dev/null &>/dev/null &
                sleep 0.25
            done
            head -n 1 $answers"
        ));
        answered.unwrap().parse::<f64>().ok().map(|answered| answered - began)
    }

    /// Leaves the site as if the fault had not happened.
    fn mend(self, site: &Site, old: &Pod) {
        match self {
            // The kubelet delays the next restart of a container that it has just restarted.
            Self::Hang if site.is_untouched(old) => {
                site.kubectl(&["delete", "pod", &old.name, "--wait=false"]).unwrap();
                site.await_replacement(old);
            }
            Self::Hang => {}
            Self::PowerCut => {
                site.lab().start_node(&old.node);
                wait_until("the node is back", || {
                    site.lab().node(&old.node)["spec"]["taints"].is_null()
                });
            }
        }
    }

    /// Each run starts at another point of the kubelet's period, and must keep the queue.
    fn outages(self, site: &Site, queue: &[String], runs: usize, settle: impl Fn()) -> Samples {
        let run = |run| {
            settle();
            sleep(Duration::from_secs_f64((run as f64 + 0.5) / runs as f64 * PERIOD_SECONDS));
            let old = site.slurmctld();
            let seconds = self.outage(site);
            assert_eq!(site.queue(), queue);
            self.mend(site, &old);
            seconds
        };
        Samples::seconds_within(PATIENCE_SECONDS, (0..runs).map(run).collect())
    }

    /// At the defaults and at the fast setting, and then the controller's peak memory.
    fn with_flurm(self, runs: usize) -> [Samples; 3] {
        let site = self.site("flurm").controller_replicas(2).start();
        // Only the budgets are lifted, which would stop a series of faults.
        site.watch(json!({"nodes": {"removal": "Keep"}, "restarts": {"limit": 2 * runs}}));
        let queue = site.fill_queue();
        let settle = || {
            site.await_healthy();
            site.await_condition("FailoverReady", "Ready");
        };
        let defaults = self.outages(&site, &queue, runs, settle);
        site.change_spec(fast());
        settle();
        let checked = site.status()["lastSinfoCheck"].take();
        wait_until("a check at the new setting", || site.status()["lastSinfoCheck"] != checked);
        let fast = self.outages(&site, &queue, runs, settle);
        let memory = site.controllers().iter().map(|pod| site.peak_memory_mib(pod)).collect();
        [defaults, fast, Samples::new("MiB", memory)]
    }

    fn with_probe(self, probe: Liveness, runs: usize) -> Samples {
        let site = probe.site(self.site("probe"));
        self.outages(&site, &site.fill_queue(), runs, || ())
    }

    /// For a side that takes minutes and is not mended: each run has a site of its own.
    fn afresh(self, runs: usize, start: impl Fn(SiteBuilder) -> Site + Sync) -> Samples {
        let outages = scope(|threads| {
            let run = |_| threads.spawn(|| self.outage(&start(self.site("other"))));
            let runs: Vec<_> = (0..runs).map(run).collect();
            runs.into_iter().map(|run| run.join().unwrap()).collect()
        });
        Samples::seconds_within(PATIENCE_SECONDS, outages)
    }
}

pub fn hung(runs: usize) -> Vec<Row> {
    let (_cluster, fault) = (Cluster::up(), Fault::Hang);
    scope(|threads| {
        let stock = threads.spawn(|| fault.with_probe(Liveness::STOCK, runs));
        let tuned = threads.spawn(|| fault.with_probe(Liveness::TUNED, runs));
        let backup = threads.spawn(|| fault.afresh(runs.min(2), site_with_backup));
        let [defaults, fast, _] = fault.with_flurm(runs);
        let [stock, tuned, backup] = [stock, tuned, backup].map(|side| side.join().unwrap());
        let (work, target) = ("hung slurmctld, defaults", Target::AtMost(25.0));
        let tuned = (Liveness::TUNED.name, tuned);
        vec![
            Row::beside(work, defaults.clone(), (Liveness::STOCK.name, stock), target),
            Row::beside(work, defaults, (BACKUP, backup), Target::None),
            Row::beside("hung slurmctld, fast setting", fast, tuned, Target::AtMost(10.0)),
        ]
    })
}

pub fn dead_node(runs: usize) -> Vec<Row> {
    let (_cluster, fault) = (Cluster::up(), Fault::PowerCut);
    scope(|threads| {
        let stock = threads.spawn(|| fault.afresh(1, |builder| Liveness::STOCK.site(builder)));
        let backup = threads.spawn(|| fault.afresh(runs.min(2), site_with_backup));
        let [defaults, fast, memory] = fault.with_flurm(runs);
        let [stock, backup] = [stock, backup].map(|side| side.join().unwrap());
        let (work, target) = ("dead node, defaults", Target::AtMost(30.0));
        vec![
            Row::beside(work, defaults.clone(), ("stock Kubernetes", stock), target),
            Row::beside(work, defaults, (BACKUP, backup.clone()), Target::None),
            Row::beside("dead node, fast setting", fast, (BACKUP, backup), Target::AtMost(20.0)),
            Row::alone("the controller's peak memory meanwhile", memory, Target::AtMost(30.0)),
        ]
    })
}

pub fn guarded_failover(runs: usize) -> Vec<Row> {
    let (_cluster, fault) = (Cluster::up(), Fault::PowerCut);
    let timeout = *backup::FASTEST_TIMEOUT;
    // One after the other: a second here is a tenth of the result.
    let theirs = fault.afresh(runs.min(2), |builder| site_with_backup_after(timeout, builder));
    let site = fault.site("flurm").storage(Storage::Shared).controller_replicas(2).start();
    site.watch(json!({"nodes": {"removal": "Keep"}, "restarts": {"limit": 2 * runs}}));
    let queue = site.fill_queue();
    let settle = || {
        site.await_healthy();
        site.await_condition("FailoverReady", "Ready");
        // A pulse has to find the machine alive before it can miss it.
        sleep(Duration::from_secs(3));
    };
    site.add_guard(10);
    let defaults = fault.outages(&site, &queue, runs, settle);
    site.add_guard(FAST_LEASE_SECONDS);
    site.change_spec(fast());
    let fast = fault.outages(&site, &queue, runs, settle);
    let (name, work) = (backup::name(), "dead node under the guard");
    vec![
        Row::beside(format!("{work}, defaults"), defaults, (&name, theirs.clone()), Target::None),
        Row::beside(format!("{work}, fast setting"), fast, (&name, theirs), Target::AtMost(10.0)),
    ]
}
