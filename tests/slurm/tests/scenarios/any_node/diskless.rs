//! A node that boots the same image each time.

use slurm_lab::{Host, Lab, Section};

use crate::steps::{assert_refused, lend, runs_a_job, stays_put, take_back, wait_no_triggers};

const TOML: &str = r#"
    [profile.online]
    motd = "Lent until {until}"
    mounts = [
        { what = "/srv/raw", path = "/raw", options = "bind", mode = "rw" },
        { path = "/work", mode = "absent" },
    ]"#;

const IMAGE: &str = "mkdir -p /srv/raw /srv/work /raw /work
    printf '/srv/raw /raw none bind,ro\\n/srv/work /work none bind,_netdev\\n' >>/etc/fstab";

fn mounts(node: &Host) -> String {
    node.ok("findmnt -rno TARGET,VFS-OPTIONS | grep -oE '^/(raw|work) r.' | sort")
        .replace('\n', ", ")
}

fn cut_power(node: &Host) {
    node.ok("touch /etc/forgotten");
    node.power_off();
    node.switch_on();
    node.wait_ok("test ! -e /etc/forgotten");
}

#[test]
#[ignore = "needs the lab"]
fn a_diskless_node_learns_at_each_boot_where_it_belongs() {
    let lab = Lab::builder()
        .diskless_node("n1")
        .flurm_toml(TOML)
        .on_disk("n1", IMAGE)
        .slurm_conf(Section::Offline, "ReturnToService=2")
        .start();
    let (login, n1, offline, online) = (lab.login(), lab.host("n1"), lab.offline(), lab.online());
    assert_eq!(mounts(&n1), "/raw ro, /work rw");
    assert_refused(&login.fails("flurm-reserve -p xyz -w n1 --permanent"), 1, &["--home xyz"]);

    lend(&lab, "n1");
    let motd = n1.read("/etc/motd");
    assert_eq!(mounts(&n1), "/raw rw");
    n1.ok("flurm-agent pause");
    online.wait_node("n1", "paused", |record| record.field("Comment").contains("paused"));

    online.stop_controller();
    cut_power(&n1);
    n1.wait_ok("flurm-status 2>&1 | grep 'cannot tell where it belongs.*online'");
    n1.fails("systemctl is-active slurmd || mountpoint /work");
    online.start_controller();
    n1.wait_ok("flurm-status | grep ^Paused");
    n1.ok("flurm-agent resume");
    runs_a_job(&online, "xyz", "n1");
    assert_eq!((mounts(&n1), n1.read("/etc/motd")), ("/raw rw".into(), motd));

    // Home's word is not enough while the loan lasts.
    n1.power_off();
    online.stop_controller();
    offline.scontrol("update nodename=n1 state=resume");
    n1.switch_on();
    n1.wait_ok("flurm-status 2>&1 | grep 'cannot tell where it belongs.*online'");
    online.start_controller();
    n1.wait_ok("systemctl is-active slurmd");
    runs_a_job(&online, "xyz", "n1");
    offline.wait_node("n1", "parked again", |record| record.is_parked());

    // The loan ends while the node has no power.
    n1.power_off();
    let back = online.only_reservation().name;
    online.scontrol(&format!("update reservationname={back} starttime=now"));
    n1.switch_on();
    offline.wait_open("n1");
    online.wait_gone("n1");
    wait_no_triggers(&lab, "n1");
    assert_eq!(mounts(&n1), "/raw ro, /work rw");

    // A node at home needs no other cluster.
    online.stop_controller();
    cut_power(&n1);
    n1.wait_ok("systemctl is-active slurmd");
    runs_a_job(&offline, "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_static_diskless_node_remembers_a_failure_and_a_debt() {
    let toml = "[agent]\narrival_timeout = '15s'\n\
        [profile.beamline1]\nmounts = [{ what = 'none', path = '/mnt', type = 'nosuchfs', mode = 'rw' }]\n\
        [profile.xyz]\nbefore_leave = [['/bin/false']]";
    let lab = Lab::builder().static_node("n1").diskless_node("n1").flurm_toml(toml).start();
    let (login, n1, offline) = (lab.login(), lab.host("n1"), lab.offline());

    login.fails("flurm-reserve -p beamline1 -w n1 -d 2h --wait");
    offline.wait_open("n1");
    wait_no_triggers(&lab, "n1");
    stays_put(&n1, "offline");
    assert!(n1.ok("flurm-status").contains("could not open in beamline1"));

    lend(&lab, "n1");
    login.ok("flurm-reserve return -w n1");
    let is_in_debt =
        "flurm-status | grep -A 9 'cluster offline' | grep '^Waiting: before_leave of xyz'";
    n1.wait_ok(is_in_debt);
    cut_power(&n1);
    n1.wait_ok(is_in_debt);
    assert!(!offline.node("n1").is_open());
    n1.ok("flurm-agent cleaned");
    runs_a_job(&offline, "main", "n1");
    offline.wait_no_reservations();
}

#[test]
#[ignore = "needs the lab"]
fn a_node_can_be_enrolled_by_a_script_at_each_boot() {
    let script =
        "printf '%s\\n' [Unit] Before=slurmd.service [Service] Type=oneshot RemainAfterExit=yes \
        'ExecStart=/usr/local/bin/flurm-agent install --diskless --home main' \
        >/etc/systemd/system/site.service
        ln -s ../site.service /etc/systemd/system/multi-user.target.wants/";
    let lab = Lab::builder().diskless_node("n1").not_enrolled().on_disk("n1", script).start();
    lab.login().wait_ok("flurm-status --all | grep '^n1 '");

    lend(&lab, "n1");
    cut_power(&lab.host("n1"));
    lab.host("n1").wait_ok("systemctl is-active slurmd");
    runs_a_job(&lab.online(), "xyz", "n1");
    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
}
