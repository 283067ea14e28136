//! What is refused, preferred and shown before any node moves.

use slurm_lab::{Lab, Section};

use super::{
    Case, SLURM_CONF, TOML, assert_line, delete_reservations, reservations, restart_online, run_all,
};
use crate::steps::{CHECKS_BY_HAND, assert_refused};

const SUDOERS: &str = include_str!("../../../../../examples/config/sudoers");
const TOMORROW: &str = "-d 1h --start now+24h";

#[test]
#[ignore = "needs the lab"]
fn a_booking_is_checked_against_all_that_can_be_known() {
    let lab = Lab::builder()
        .nodes(3)
        .enrolled(2)
        .gres("widget", 2)
        .flurm_toml(CHECKS_BY_HAND)
        .slurm_conf(Section::Offline, "Licenses=tool:2")
        .slurm_conf(Section::Online, "NodeName=n50 Feature=xyz")
        .file("login", "/etc/sudoers.d/flurm", SUDOERS)
        .start();
    let cases: [Case; 11] = [
        ("sudo with no groups", sudo_with_no_groups),
        ("max_duration", max_duration),
        ("bare flurm-status", bare_status),
        ("the doctor before enrolment", doctor_before_enrolment),
        ("a paused node", paused),
        ("a node that is drained after booking", drained_after_booking),
        ("a closed partition", closed_partition),
        ("partitions and room", partitions_and_room),
        ("GresTypes", gres_types),
        ("topology/tree", switches),
        ("the doctor on site settings", site_settings),
    ];
    let reset = |lab: &Lab| {
        delete_reservations(lab);
        lab.login().write(TOML, CHECKS_BY_HAND);
    };
    run_all(&lab, reset, &[&reservations::CASES[..], &cases].concat());
}

fn sudo_with_no_groups(lab: &Lab) {
    let (root, alice) = (lab.login(), lab.login().user("alice"));
    root.ok(&format!("flurm-reserve -p xyz -w n2 {TOMORROW}"));
    for emptied in [format!("rm {TOML}"), format!(": >{TOML}")] {
        root.ok(&emptied);
        for arguments in ["-p xyz -w n1 --permanent --start now+24h", "cancel -w n2"] {
            let refused = alice.fails(&format!("sudo flurm-reserve {arguments}"));
            assert_refused(&refused, 1, &["administrator", "[policy.xyz]", "admin_groups"]);
        }
    }
    root.write(TOML, "[booking]\nadmin_groups = ['bl1']\n");
    alice.ok("sudo flurm-reserve cancel -w n2");
}

fn max_duration(lab: &Lab) {
    let login = lab.login();
    login.write(TOML, &format!("{CHECKS_BY_HAND}[policy.xyz]\nmax_duration = '1h'\n"));
    login.ok(&format!("flurm-reserve -p xyz -w n1 {TOMORROW}"));
    for longer in ["extend -w n1 -d 1m", "-p xyz -w n2 -d 51m --ready-by now+24h"] {
        assert_refused(&login.fails(&format!("flurm-reserve {longer}")), 1, &["max_duration"]);
    }
    login.ok("flurm-reserve -p xyz -w n2 -d 50m --ready-by now+24h");
}

fn bare_status(lab: &Lab) {
    let alice = lab.login().user("alice");
    assert_eq!(alice.ok("flurm-status"), alice.ok("flurm-status --all"));
    assert_eq!(lab.host("n1").status()[0], "Current cluster offline");
}

fn doctor_before_enrolment(lab: &Lab) {
    let n3 = lab.host("n3");
    n3.write(SLURM_CONF, "");
    assert_line(&n3.fails("flurm-agent doctor"), &["error [local-slurm-conf]"]);
    n3.ok("sed -i 's/-Z //' /etc/default/slurmd");
    assert_line(&n3.fails("flurm-agent doctor"), &["error [slurmd]", "-Z", "cannot be read"]);
    n3.ok(&format!("rm {SLURM_CONF} && sed -i 's/--conf /-Z &/' /etc/default/slurmd"));
    assert!(n3.ok("flurm-agent doctor").contains("[enrolled]"));
    assert!(!lab.login().ok("flurm-agent doctor").contains("[enrolled]"));
}

fn paused(lab: &Lab) {
    let (login, n1) = (lab.login(), lab.host("n1"));
    login.ok(&format!("flurm-reserve -p xyz -w n1 {TOMORROW}"));
    n1.ok("flurm-agent pause");
    n1.check();
    let (check, list) = (login.run("flurm-status --check"), login.run("flurm-reserve list"));
    let booking = login.run("flurm-reserve -p xyz -n 2 -d 1h --start now+48h");
    n1.ok("flurm-agent resume");
    n1.check();
    assert_refused(&check, 1, &["paused: n1"]);
    assert_line(&list, &["n1", "PAUSED", "flurm-agent resume"]);
    assert_refused(&booking, 1, &["n1: paused"]);
    login.ok("flurm-status --check");
}

fn drained_after_booking(lab: &Lab) {
    let (login, offline) = (lab.login(), lab.offline());
    login.ok(&format!("flurm-reserve -p xyz -n 1 {TOMORROW}"));
    let first = offline.only_reservation();
    offline.scontrol("update nodename=n1 state=drain reason='bad DIMM'");
    let [check, wait, replace] =
        ["status --check", "reserve wait -p xyz --timeout 5s", "reserve replace"]
            .map(|command| login.run(&format!("flurm-{command}")));
    offline.scontrol("update nodename=n1 state=resume");
    offline.wait_open("n1");
    assert_refused(&check, 1, &["broken: n1"]);
    assert_refused(&wait, 1, &["bad DIMM", "flurm-reserve replace -w n1"]);

    // Slurm 22.05 has no comments, in which a trigger says that any node will do.
    if !offline.scontrol("show reservations").contains("Comment=") {
        return assert_eq!(replace.ok(), "Nothing to do");
    }
    assert_line(&replace, &["n2: booked for xyz"]);
    let spare = offline.only_reservation();
    assert_eq!((spare.nodes.as_str(), spare.start, spare.end), ("n2", first.start, first.end));
    assert!(spare.name.starts_with(first.name.strip_suffix('0').unwrap()), "{}", spare.name);
}

fn closed_partition(lab: &Lab) {
    let login = lab.login();
    lab.online().scontrol("update partitionname=beamline1 state=down");
    let refused = login.fails("flurm-reserve -p beamline1 -n 1 -d 1h --dry-run");
    assert_refused(&refused, 1, &["beamline1 of online is DOWN", "State=UP"]);
    let later = login.run(&format!("flurm-reserve -p beamline1 -n 1 {TOMORROW}"));
    assert!(later.succeeded() && later.stderr.contains("is DOWN"), "{later}");
}

fn partitions_and_room(lab: &Lab) {
    let book = |terms: &str| lab.login().run(&format!("flurm-reserve {terms} {TOMORROW}"));
    let edits = "/PartitionName=beamline1/d; s/Nodes=ns_beamline2/Nodes=n50/";
    restart_online(lab, &format!("{edits}; s/MaxNodeCount=.*/MaxNodeCount=2/"));
    assert_refused(&book("-p beamline1 -n 1"), 1, &["online has no partition beamline1"]);
    assert_refused(&book("-p beamline2 -n 1"), 1, &["does not take", "NodeSet="]);
    assert_refused(&book("-p xyz -n 2"), 1, &["room for 2", "MaxNodeCount"]);
    book("-p xyz -n 1").ok();
    assert_refused(&book("-p xyz -n 1"), 1, &["would need 3"]);
}

fn gres_types(lab: &Lab) {
    let login = lab.login();
    login.ok(&format!("flurm-reserve -p xyz -w n1 {TOMORROW}"));
    restart_online(lab, "/GresTypes/d");
    let refused = login.fails(&format!("flurm-reserve -p xyz -w n2 {TOMORROW}"));
    assert_refused(&refused, 1, &["n2", "widget", "GresTypes"]);
    assert_line(&login.fails("flurm-status --check"), &["n1", "BLOCKED", "GresTypes"]);
    assert_line(&login.fails("flurm-agent doctor"), &["error [gres] n[1-2]", "widget"]);
}

fn switches(lab: &Lab) {
    let login = lab.login();
    let book = |node| login.run(&format!("flurm-reserve -p xyz -w {node} {TOMORROW}"));
    lab.online().controller().write("/etc/slurm/topology.conf", "SwitchName=leaf Nodes=n[2,50]\n");
    restart_online(lab, "1 a TopologyPlugin=topology/tree");
    assert_refused(&book("n1"), 1, &["n1: under no switch of online", "topology.conf"]);
    assert_refused(&book("n2"), 1, &["n2", "reconfigure = true"]);
    assert_line(&login.fails("flurm-agent doctor"), &["error [topology] n1", "no switch"]);
    login.write(TOML, &format!("{CHECKS_BY_HAND}[cluster.online]\nreconfigure = true\n"));
    book("n2").ok();
}

fn site_settings(lab: &Lab) {
    let settings = [
        ("PrivateData=reservations", "private-data"),
        ("EnforcePartLimits=ALL", "part-limits"),
        ("NodeFeaturesPlugins=node_features/helpers", "node-features"),
        ("MessageTimeout=120", "message-timeout"),
        ("ResvProlog=/bin/true", "reservation-script"),
    ];
    lab.online().controller().write("/etc/slurm/helpers.conf", "Feature=a Helper=/bin/true\n");
    restart_online(lab, &format!("1 a {}", settings.map(|(line, _)| line).join("\\n")));
    let doctor = lab.login().run("flurm-agent doctor");
    settings.iter().for_each(|(_, check)| assert_line(&doctor, &[&format!("[{check}] online")]));
}
