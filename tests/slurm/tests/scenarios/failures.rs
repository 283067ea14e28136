//! A move that cannot succeed, and a node whose own house is in disorder.

use slurm_lab::{Lab, NodeRecord, Section};

use crate::steps::{
    CHECKS_BY_HAND, assert_refused, lend, runs_a_job, stays_put, take_back, wait_no_triggers,
};

const STATE: &str = "/var/lib/flurm/state.json";

#[test]
#[ignore = "needs the lab"]
fn a_failed_arrival_goes_back_once_and_says_why() {
    let toml = r#"
        [agent]
        arrival_timeout = "15s"
        notify = ["/bin/sh", "-c", "echo $FLURM_FAILURE >>/shared/notified-$FLURM_NODE"]
        [profile.beamline1]
        verify = [["/bin/sh", "-c", "echo GPU 0 is missing; exit 1"]]
        [profile.beamline2]
        mounts = [{ what = "dead:/export", type = "hang", path = "/data", mode = "rw" }]
        [profile.overflow]
        mounts = [{ what = "tmpfs", type = "tmpfs", options = "typo", path = "/data", mode = "rw" }]
        [profile.xyz]
        nftables = "/opt/flurm/etc/blind.nft""#;
    let blind = "table inet loan {
        chain output { type filter hook output priority 0; ip daddr ctlb drop; }
    }";
    let lab = Lab::builder()
        .nodes(4)
        .third_cluster()
        // With a disk that takes its time, a mount of fstab's that fails ends the boot.
        .on_disk("n4", "echo '/srv /data none bind\n/opt /mnt slow' >>/etc/fstab")
        .file("n4", "/usr/sbin/mount.slow", "#!/bin/sh\nsleep 2; exec mount -i --bind $1 $2")
        .flurm_toml(toml)
        .file_on_nodes("/opt/flurm/etc/blind.nft", blind)
        .file_on_nodes("/usr/sbin/mount.hang", "#!/bin/sh\nexec sleep infinity")
        .start();
    let (login, offline) = (lab.login(), lab.offline());
    let cases = [
        ("n1", "beamline1", "GPU 0 is missing"),
        ("n2", "beamline2", "/data is not mounted"),
        ("n3", "xyz", "ctlb"),
        ("n4", "overflow", "/data is not mounted"),
    ];
    for (node, feature, _) in cases {
        login.ok(&format!("flurm-reserve -p {feature} -w {node} -d 2h"));
    }

    for (name, feature, cause) in cases {
        let node = lab.host(name);
        let shown = |comment: &str| comment.starts_with("flurm: failed: ");
        offline.wait_node(name, "back", |it| it.is_open() && shown(it.field("Comment")));
        runs_a_job(&offline, "main", name);
        lab.online().wait_gone(name);
        wait_no_triggers(&lab, name);
        stays_put(&node, "offline");

        let said = format!("could not open in {feature}: ");
        let first = login.ok(&format!("head -n 1 /shared/notified-{name}"));
        assert!(first.starts_with(&said) && first.contains(cause), "{first}");
        assert!(offline.node(name).field("Comment").contains(cause));
        assert!(node.ok("flurm-status").contains(&format!("Last move failed: {said}")));
        assert_eq!(node.ok("journalctl -t flurm-agent | grep -c 'done: make .* default'"), "2");
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_unfit_destination_is_refused_before_any_drain() {
    let lab = Lab::builder()
        .flurm_toml(&format!("{CHECKS_BY_HAND}[profile.beamline1]\npartition = 'lost'\n"))
        .slurm_conf(Section::Online, "MaxNodeCount=2")
        .start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    let refused = |feature: &str, cause: &str| {
        let trigger = format!("flurm_{feature}_1");
        offline.reserve(&trigger, "nodes=n1 starttime=now duration=60");
        n1.ok("flurm-agent check");
        let record = offline.node("n1");
        assert!(!record.is("DRAIN") && record.field("Comment").contains(cause), "{record:?}");
        assert!(n1.status()[3].contains(cause), "{:?}", n1.status());
        offline.delete_reservation(&trigger);
    };

    refused("beamline1", "no partition 'lost'");

    let needs_more = "/etc/systemd/system/flurm-beamline2.target.d/site.conf";
    n1.write(needs_more, "[Unit]\nRequires=never-installed.service\n");
    refused("beamline2", "never-installed.service is missing");

    n1.ok("mv /etc/systemd/system/flurm-alarm.service /run");
    refused("xyz", "flurm-alarm.service is missing");
    n1.ok("flurm-agent install");

    online.scontrol("create nodename=other[1-2] state=future");
    refused("xyz", "raise its MaxNodeCount");

    online.stop_controller();
    refused("xyz", "ctlb");

    stays_put(&n1, "offline");
    assert_eq!(offline.node("n1").field("Comment"), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_loan_ends_in_spite_of_a_lost_trigger_a_lost_state_and_a_broken_config() {
    let lab = Lab::builder().start();
    let (n1, online) = (lab.host("n1"), lab.online());
    lend(&lab, "n1");
    let (job, back) = (online.occupy("-p xyz"), online.only_reservation());
    let status = n1.status()[..2].to_vec();

    online.delete_reservation(&back.name);
    n1.check();
    assert_eq!(online.only_reservation().start, back.start);

    for damage in ["rm", "truncate -s 40"] {
        n1.ok(&format!("flock /run/flurm/agent.lock {damage} {STATE}"));
        n1.check();
        assert_eq!(n1.status()[..2], status, "after {damage}");
    }

    let newer = r#"{"version": 99}"#;
    n1.write("/shared/newer", newer);
    n1.ok(&format!("flock /run/flurm/agent.lock cp -b /shared/newer {STATE}"));
    assert_refused(&n1.fails("flurm-agent check"), 1, &["upgrade"]);
    assert_refused(&n1.fails("flurm-agent install"), 1, &["upgrade"]);
    assert_eq!(n1.read(STATE), newer);
    n1.ok(&format!("mv {STATE}~ {STATE}"));

    // The units of home are now outdated, and then the config is broken too.
    n1.ok("sed -i s/=main/=main,gpu/ /opt/flurm/etc/clusters.ini");
    n1.check();
    n1.write("/opt/flurm/etc/clusters.ini", "[offline]\nsrever=ctla\n");
    job.release().completes();
    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
    n1.check();
    assert!(n1.run("flurm-status").stderr.contains("the last valid config is in use"));
}

#[test]
#[ignore = "needs the lab"]
fn a_pause_holds_a_move_and_an_administrators_drain_comes_home() {
    let lab = Lab::builder().start();
    let (login, n1, offline) = (lab.login(), lab.host("n1"), lab.offline());
    n1.ok("flurm-agent pause");
    offline.reserve("flurm_offline_xyz_20270101000000_0", "nodes=n1 starttime=now duration=120");
    n1.check();
    assert!(n1.status()[3].starts_with("Waiting: moves are paused"), "{:?}", n1.status());
    assert!(!offline.node("n1").is("DRAIN"));

    n1.ok("flurm-agent resume");
    lab.online().wait_open("n1");
    let journal = n1.ok("journalctl -t flurm-agent");
    assert!(journal.contains("leaving: loan from main to xyz"), "{journal}");
    assert!(journal.contains("asked by flurm_offline_xyz_"), "{journal}");

    let job = lab.online().occupy("-p xyz");
    lab.online().scontrol("update nodename=n1 state=drain reason='bad DIMM'");
    login.ok("flurm-reserve return -w n1");
    n1.wait_ok("flurm-status | grep '^Waiting: jobs'");
    job.release().completes();

    lab.online().wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    let home = offline.node("n1");
    assert!(home.is("DRAIN") && home.field("Reason").starts_with("bad DIMM"), "{home:?}");
    offline.scontrol("update nodename=n1 state=resume");
    stays_put(&n1, "offline");
    runs_a_job(&offline, "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_with_a_full_disk_comes_home() {
    let lab = Lab::builder().flurm_toml("[profile.online]\nmotd = 'Lent'").start();
    let n1 = lab.host("n1");
    let motd = n1.read("/etc/motd");
    lend(&lab, "n1");
    n1.check();
    // A check that is replacing a file would give the old one's room back.
    n1.wait_idle();

    n1.fill_disk();
    n1.fails("echo more >/var/lib/more");
    lab.login().ok("flurm-reserve return -w n1");
    lab.online().wait_gone("n1");

    assert_eq!(n1.read("/etc/motd"), motd);
    n1.ok("rm /filler");
    // slurmd may have drained the node itself, and that drain is not Flurm's to lift.
    let is_slurmds = |node: &NodeRecord| node.field("Reason").starts_with("SlurmdSpoolDir is full");
    if !lab.offline().wait_node("n1", "home", |it| it.is_open() || is_slurmds(it)).is_open() {
        lab.offline().scontrol("update nodename=n1 state=resume");
    }
    runs_a_job(&lab.offline(), "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_that_boots_from_an_image_does_not_reboot_for_ever() {
    let reimage =
        "[Unit]\nDefaultDependencies=no\nBefore=shutdown.target\nAfter=flurm-check.service
        [Service]\nType=oneshot\nExecStart=tar -C / -xf /shared/image.tar";
    let lab = Lab::builder()
        .file("n1", "/etc/systemd/system/reimage.service", reimage)
        .file(
            "n1",
            "/etc/systemd/system/reboot.target.d/a.conf",
            "[Unit]\nWants=reimage.service\nAfter=reimage.service",
        )
        .start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    n1.ok("tar -C / -cf /shared/image.tar var/lib/flurm etc/systemd/system/default.target");

    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");

    let says_why = |node: &NodeRecord| node.field("Comment").contains("booted without its state");
    offline.wait_node("n1", "back", |node| node.is_open() && says_why(node));
    offline.wait_no_reservations();
    stays_put(&n1, "offline");
    assert_eq!(n1.ok("journalctl -t flurm-agent | grep -c 'done: make .* default'"), "1");
}
