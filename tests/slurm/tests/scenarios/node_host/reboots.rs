//! What must neither put off a move nor be cut short by one.

use slurm_lab::{Host, Lab, wait_until};

use super::run_parts;
use crate::steps::CHECKS_BY_HAND;

/// A package that takes as long to configure as the scenario likes.
const SLOW_PACKAGE: &str = r#"mkdir -p /srv/kernel/DEBIAN && cd /srv/kernel/DEBIAN
    printf 'Package: kernel\nVersion: 1\nArchitecture: all\nMaintainer: site\nDescription: slow\n' >control
    printf '#!/bin/sh\ntouch /run/configuring\nuntil [ -e /run/configured ]; do sleep 0.2; done\n' >postinst
    chmod +x postinst && dpkg-deb --build /srv/kernel >/dev/null"#;

const HOLD_RPMS_LOCK: &str = r#"use Fcntl;
    open(my $file, ">", "/var/lib/rpm/.rpm.lock") or die;
    my $lock = pack("s x62", F_WRLCK);
    fcntl($file, F_SETLK, $lock) or die;
    open(my $sign, ">", "/run/locked");
    sleep;"#;

#[test]
#[ignore = "needs the lab"]
fn a_move_waits_for_package_managers_and_keeps_its_time() {
    let toml = format!("{CHECKS_BY_HAND}[profile.xyz]\nmotd = 'until {{until}}'");
    let lab = Lab::builder()
        .flurm_toml(&toml)
        .on_disk("n1", SLOW_PACKAGE)
        .on_disk("n1", "ln -sf /usr/share/zoneinfo/Asia/Tokyo /etc/localtime")
        .start();
    run_parts(
        &lab,
        &[
            ("alarm", a_reload_leaves_the_alarm_alone),
            ("refresh", a_refresh_starts_no_check),
            ("packages", a_move_waits_for_dpkg_and_for_an_inhibitor),
            ("motd", the_motd_has_local_time),
        ],
    );
}

fn a_reload_leaves_the_alarm_alone(lab: &Lab) {
    let n1 = lab.host("n1");
    n1.wait_idle();
    lab.login().ok("flurm-reserve -p xyz -w n1 -d 1h --start now+2h");
    n1.check();
    let rings = || n1.ok("systemctl show --value -p NextElapseUSecMonotonic 'flurm-alarm*.timer'");
    let before = rings();
    n1.ok("systemctl daemon-reload");
    let after = rings();
    lab.login().ok("flurm-reserve cancel -w n1");
    n1.ok("systemctl stop 'flurm-alarm*.timer'");

    assert!(before.starts_with("1h ") || before.starts_with("2h "), "{before}");
    assert_eq!(after, before);
}

fn a_refresh_starts_no_check(lab: &Lab) {
    let n1 = lab.host("n1");
    let last_check = || {
        n1.wait_idle();
        n1.ok("systemctl show -p ExecMainStartTimestampMonotonic flurm-check")
    };
    let before = last_check();
    n1.ok("flurm-agent install --refresh");
    assert_eq!(last_check(), before);
}

fn a_move_waits_for_dpkg_and_for_an_inhibitor(lab: &Lab) {
    let n1 = lab.host("n1");
    let boot = n1.boot_id();
    n1.ok("systemd-run -q dpkg -i /srv/kernel.deb");
    n1.wait_ok("test -e /run/configuring");
    lab.login().ok("flurm-reserve -p xyz -w n1 -d 2h");
    n1.start_check();
    waits_for(&n1, &boot, "dpkg is changing packages");

    n1.ok(
        "systemd-run -q -u rpm systemd-inhibit --what=idle:sleep:shutdown --who=RPM sleep infinity",
    );
    n1.wait_ok("systemd-inhibit --list | grep RPM");
    n1.ok("touch /run/configured");
    n1.start_check();
    waits_for(&n1, &boot, "RPM inhibits it");
    assert_eq!(n1.ok("dpkg-query -Wf '${Status}' kernel"), "install ok installed");

    // Without its plugin, rpm only holds a lock.
    n1.write("/run/lock.pl", HOLD_RPMS_LOCK);
    n1.ok("mkdir -p /var/lib/rpm && systemd-run -q -u lock perl /run/lock.pl");
    n1.wait_ok("test -e /run/locked");
    n1.ok("systemctl stop rpm");
    n1.start_check();
    waits_for(&n1, &boot, "rpm is changing packages");

    n1.run("systemctl stop lock; systemctl start --no-block flurm-check");
    lab.online().wait_open("n1");
}

#[track_caller]
fn waits_for(n1: &Host, boot: &str, words: &str) {
    wait_until(words, || {
        assert_eq!(n1.boot_id(), boot, "the node has rebooted");
        n1.run("flurm-status").stdout.contains(words)
    });
}

fn the_motd_has_local_time(lab: &Lab) {
    let (n1, online) = (lab.host("n1"), lab.online());
    online.wait_open("n1");
    n1.check();
    let end = online.only_reservation().start;
    assert_eq!(n1.read("/etc/motd"), n1.ok(&format!("date -d @{end} '+until %a %F %R JST'")));
}
