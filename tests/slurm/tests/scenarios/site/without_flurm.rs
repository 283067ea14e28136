//! The site's traits work by themselves. If these fail, the other scenarios say nothing.

use slurm_lab::{Lab, SITE_COMMENT, SITE_EXTRA};

#[test]
#[ignore = "needs the lab"]
fn a_node_sleeps_wakes_reboots_and_falls_ill() {
    let lab = Lab::builder().site().not_enrolled().start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    let name = n1.name();

    let needs = "--gres=gpu:a100:2 --extra='rack=12' --switches=1";
    let job = offline.submit(needs, "echo $(hostname) $SLURM_JOB_ACCOUNT $SLURM_TOPOLOGY_ADDR");
    assert_eq!(job.completes(), "n1.example.org physics spine.leaf.n1.example.org");
    offline.controller().user("bob").fails("sbatch --wrap=true");
    offline.controller().fails(&format!("scontrol update nodename={name} extra=prose"));
    let record = offline.node(name);
    assert_eq!((record.field("Comment"), record.field("Extra")), (SITE_COMMENT, SITE_EXTRA));

    n1.fall_ill("bad DIMM");
    offline.wait_node(name, "ill", |it| it.field("Reason").starts_with("NHC: bad DIMM"));
    n1.recover();
    offline.wait_open(name);

    let boot = n1.boot_id();
    offline.submit("--reboot", "true").completes();
    assert_ne!(n1.boot_id(), boot);

    let boot = n1.boot_id();
    offline.scontrol(&format!("reboot asap nextstate=resume {name}"));
    n1.wait_rebooted(&boot);
    offline.wait_open(name);

    // Under 26.05 a dynamic node keeps its SuspendTime over a reconfigure, so that cannot be lowered.
    offline.put_to_sleep(name);
    assert!(!n1.is_on());
    offline.submit("", "true").completes();
}
