//! A loan and its return leave everything working that worked before.

use slurm_lab::{Cluster, Lab, SITE_COMMENT, SITE_EXTRA};

use super::TOML;
use crate::steps::{stays_put, wait_no_triggers};

#[test]
#[ignore = "needs the lab"]
fn a_node_goes_there_and_back_with_all_that_the_site_gave_it() {
    let lab = Lab::builder().site().flurm_toml(TOML).start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    let name = n1.name();

    let busy = offline.occupy("--gres=gpu:1");
    lab.login().ok(&format!("flurm-reserve -p xyz -w {name} -d 2h"));
    n1.wait_ok("flurm-status | grep '^Waiting: jobs'");
    busy.release().completes();
    online.wait_open(name);
    assert!(offline.node(name).is_parked());
    runs_a_gpu_job(&online, "-p xyz", name);

    take_back(&lab, name);
    let record = offline.node(name);
    assert_eq!((record.field("Comment"), record.field("Extra")), (SITE_COMMENT, SITE_EXTRA));
    runs_a_gpu_job(&offline, "--extra=rack=12", name);
    stays_put(&n1, "offline");

    let accounted = "sacct --user alice --allclusters -XnP -o cluster,account,state | sort | xargs";
    let home = "cluster-a|physics|COMPLETED";
    let expected = format!("{home} {home} cluster-b|physics|COMPLETED");
    offline.controller().wait_ok(&format!("test \"$({accounted})\" = '{expected}'"));
}

/// A cluster with switches keeps the record, parked.
#[track_caller]
fn take_back(lab: &Lab, node: &str) {
    lab.login().ok(&format!("flurm-reserve return -w {node} --wait"));
    assert!(lab.offline().node(node).is_open() && lab.online().node(node).is_parked());
    wait_no_triggers(lab, node);
}

#[track_caller]
fn runs_a_gpu_job(cluster: &Cluster, options: &str, node: &str) {
    let script = "echo $SLURM_TOPOLOGY_ADDR $CUDA_VISIBLE_DEVICES $SLURM_JOB_ACCOUNT";
    let job = cluster.submit(&format!("{options} --gres=gpu:a100:2 --switches=1"), script);
    assert_eq!(job.completes(), format!("spine.leaf.{node} 0,1 physics"));
}
