//! A node with a `NodeName` line and its own slurm.conf.

use slurm_lab::{Host, Lab, Section};

use crate::steps::{SLOW_TIMER, assert_refused, lend, runs_a_job, take_back};

const CONF: &str = "/etc/slurm/slurm.conf";
const INSTALL: &str = "flurm-agent install --home main";
const CLUSTER: &str = "scontrol show config | sed -n 's/^ClusterName *= //p'";

fn files(node: &Host) -> String {
    node.ok("cd /etc/slurm && stat -c '%n %i %Y' $(ls -A) /etc/default/slurmd")
}

#[test]
#[ignore = "needs the lab"]
fn a_static_node_visits_while_home_keeps_its_record_and_its_jobs() {
    let lab = Lab::builder().static_node("n1").flurm_toml(SLOW_TIMER).start();
    let (login, n1, offline, online) = (lab.login(), lab.host("n1"), lab.offline(), lab.online());
    let original = files(&n1);
    offline.reserve("later", "nodes=n1 starttime=now+7days duration=60");

    lend(&lab, "n1");
    let waiting = offline.submit("-w n1", "hostname");
    assert_eq!(n1.user("bob").ok(CLUSTER), "cluster-b");
    let visiting = online.occupy("-p xyz");
    offline.scontrol("reconfigure");
    offline.stop_controller();
    offline.start_controller();
    assert!(login.ok("flurm-status --all --check").contains(" lent "));
    n1.check();
    assert_eq!(waiting.state(), "PENDING");
    visiting.release().completes();
    runs_a_job(&online, "xyz", "n1");
    assert_refused(&login.fails("flurm-reserve keep -w n1"), 1, &["NodeName", "Feature=xyz"]);

    take_back(&lab, "n1");
    assert_eq!(waiting.completes(), "n1");
    assert_eq!((files(&n1), n1.user("bob").ok(CLUSTER)), (original, "cluster-a".into()));
    assert_eq!(offline.only_reservation().name, "later");

    // Puppet misses the file, and writes its newest version.
    let newest = format!("{}\n# newest", n1.read(CONF));
    lend(&lab, "n1");
    n1.write(CONF, &newest);
    n1.wait_ok(&format!("test ! -e {CONF}"));
    // Ansible adds a line to a file that is not there.
    n1.write(CONF, "Include /etc/slurm/extra.conf");
    n1.wait_ok(&format!("test ! -e {CONF}"));
    n1.ok("systemctl restart slurmd");
    runs_a_job(&online, "xyz", "n1");
    // A trigger that the node cannot follow does not keep it from going home.
    online.reserve("flurm_xyz_mine", "nodes=n1 starttime=now duration=infinite flags=overlap");
    n1.check();
    assert!(n1.ok("flurm-status").contains("Waiting: a static node cannot move for good"));
    take_back(&lab, "n1");
    assert_eq!(n1.read(CONF), newest);
    assert!(n1.run("flurm-agent uninstall").stderr.contains("out of the NodeName line"));
}

#[test]
#[ignore = "needs the lab"]
fn enrolment_names_the_lines_to_change_and_finds_the_nodes_other_name() {
    let second_feature = "sed -i s/features=main/features=main,long/ /opt/flurm/etc/clusters.ini";
    let lab = Lab::builder()
        .gres("widget", 2)
        .static_node("n1")
        .not_enrolled()
        .slurm_conf(
            Section::Offline,
            "NodeSet=ns_long Feature=long\nPartitionName=long Nodes=ns_long",
        )
        .on_disk("login", second_feature)
        .on_disk("n1", second_feature)
        .start();
    let (login, n1, offline, online) = (lab.login(), lab.host("n1"), lab.offline(), lab.online());
    let list_as = |line: &str| {
        n1.ok("systemctl stop slurmd");
        offline.stop_controller();
        for host in [offline.controller(), &n1] {
            host.ok(&format!("sed -i 's/^NodeName=.*/NodeName=s1 NodeHostname=n1 {line}/' {CONF}"));
        }
        offline.controller().ok("rm /var/lib/slurm/slurmctld/node_state*");
        offline.start_controller();
        n1.ok("systemctl start slurmd");
        offline.wait_open("s1");
    };

    list_as("Feature=main,big");
    assert_refused(&n1.fails("flurm-agent install"), 2, &["--home"]);
    assert_refused(&n1.fails(INSTALL), 1, &["Feature=main,flurm,big", "NodeName"]);
    assert_refused(&login.fails("flurm-reserve -p xyz -w s1 -d 1"), 1, &["add the feature flurm"]);
    list_as("Feature=main,big,flurm");
    assert_refused(&n1.fails(INSTALL), 1, &["6818", "visit_port", "Port="]);
    list_as("Feature=main,big,flurm Port=6900 Gres=widget:2");
    n1.ok("cp -a /etc/slurm /shared/slurm && mount --bind /shared/slurm /etc/slurm");
    assert_refused(&n1.fails(INSTALL), 1, &["/etc/slurm", "other hosts may share"]);
    n1.ok("umount /etc/slurm");
    n1.ok(INSTALL);

    let for_good = login.fails("flurm-reserve -p xyz -w s1 --permanent");
    assert_refused(&for_good, 1, &["NodeName", "Feature=xyz,flurm"]);
    let inside = login.fails("flurm-reserve -p long -w s1 -d 1");
    assert_refused(&inside, 1, &["change Feature=main to Feature=long"]);

    lend(&lab, "s1");
    assert_eq!(online.submit("-p xyz -C big --gres=widget:2", "hostname").completes(), "n1");
    n1.reboot();
    online.wait_open("s1");
    take_back(&lab, "s1");
    assert_eq!(offline.submit("--gres=widget:2", "hostname").completes(), "n1");
}
