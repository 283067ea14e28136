//! A node with a domain in its name, in clusters that differ and are slow to answer.

use slurm_lab::{Lab, Section};

use super::{TOML, run_parts};
use crate::steps::{SLOW_TIMER, assert_refused, lend, take_back};

const NODE: &str = "n1.example.org";

#[test]
#[ignore = "needs the lab"]
fn a_node_keeps_its_full_name_and_has_each_clusters_settings() {
    let lab = Lab::builder()
        .not_enrolled()
        .flurm_toml(SLOW_TIMER)
        .on_disk("n1", "echo 'SLURMD_OPTIONS=\"-Z -N n1 --conf Feature=main --conf-server ctla\"' >/etc/default/slurmd")
        .on_disk("n1", &format!("echo {NODE} >/etc/hostname"))
        .on_disk("ctla", "sed -i 's/ n1$/ n1 n1.example.org/' /etc/hosts")
        .on_disk("ctlb", "sed -i 's/ n1$/ n1 n1.example.org/' /etc/hosts")
        .on_disk("login", "sed -i 's/ n1$/ n1 n1.example.org/' /etc/hosts")
        .on_disk("n1", "sed -i 's/ n1$/ n1 n1.example.org/' /etc/hosts")
        .slurm_conf(Section::Online, "GresTypes=widget")
        .file("ctlb", "/etc/slurm/gres.conf", "Name=widget Count=2 Flags=CountOnly\n")
        .start();
    run_parts(
        &lab,
        &[
            ("local slurm.conf", a_local_slurm_conf_is_refused),
            ("full name", the_name_is_slurmds),
            ("stall", a_stall_is_sat_out),
            ("settings", settings_follow_the_cluster),
        ],
    );
}

fn a_local_slurm_conf_is_refused(lab: &Lab) {
    let n1 = lab.host("n1");
    n1.ok("cp /run/slurm/conf/slurm.conf /etc/slurm");
    let refused = n1.run("flurm-agent install");
    n1.ok("ln -sf /run/slurm/conf/slurm.conf /etc/slurm");
    assert_refused(&refused, 1, &["/etc/slurm/slurm.conf", "configless"]);
    n1.fails("test -e /etc/systemd/system/flurm-check.timer");
}

fn the_name_is_slurmds(lab: &Lab) {
    let (n1, offline) = (lab.host("n1"), lab.offline());
    n1.ok("flurm-agent install");
    assert!(offline.node("n1").has_feature("flurm"));

    n1.ok("flurm-agent uninstall && systemctl stop slurmd");
    offline.scontrol("delete nodename=n1");
    n1.ok(
        "sed -i \"s/-N n1 //; s/Feature=main/'Feature=main RealMemory=400'/\" /etc/default/slurmd",
    );
    n1.ok("systemctl start slurmd");
    offline.wait_open(NODE);
    n1.ok("flurm-agent install");
    assert!(offline.node(NODE).has_feature("flurm"));
    assert!(n1.user("bob").ok("flurm-status --json").contains(NODE));
}

fn a_stall_is_sat_out(lab: &Lab) {
    // Longer than Slurm's default MessageTimeout, and than it takes to give a dead controller up.
    let stall = "systemd-run -q --on-active=12 --timer-property=AccuracySec=100ms \
                 systemctl kill -s CONT slurmctld && systemctl kill -s STOP slurmctld";
    lab.offline().controller().ok(stall);
    let listed = lab.login().run("flurm-status --all");
    lab.offline().controller().wait_ok("scontrol ping");
    assert_eq!(listed.stderr, "");
    assert!(listed.ok().contains(NODE));
}

fn settings_follow_the_cluster(lab: &Lab) {
    let toml = format!(
        r#"{SLOW_TIMER}
        [cluster.online]
        slurmd_options = ["-v"]
        slurmd_conf = "Weight=7 RealMemory=300"
        nodes = [
            {{ names = "n[1-2].example.org", slurmd_conf = "Gres=widget:2" }},
            {{ names = "n2.example.org", slurmd_conf = "Weight=9" }},
        ]"#
    );
    let n1 = lab.host("n1");
    [lab.login(), n1.clone()].iter().for_each(|host| host.write(TOML, &toml));

    lend(lab, NODE);
    let lent = lab.online().node(NODE);
    assert_eq!(["Weight", "RealMemory", "Gres"].map(|it| lent.field(it)), ["7", "300", "widget:2"]);
    assert_eq!(lab.online().submit("-p xyz --gres=widget:2", "hostname").completes(), NODE);
    n1.ok("ps -o args= -C slurmd | grep -e ' -v '");

    take_back(lab, NODE);
    assert_eq!(lab.offline().node(NODE).field("RealMemory"), "400");
    n1.fails("ps -o args= -C slurmd | grep -e ' -v ' -e widget");
}
