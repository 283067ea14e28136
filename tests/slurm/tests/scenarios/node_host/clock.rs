//! A node whose hardware clock is wrong. All hosts share a clock, so the agent's alone is shifted.

use slurm_lab::{Lab, Section, wait_until};

use crate::steps::{SLOW_TIMER, lend};

const SHIFTED_CHECK: &str = "[Service]\nEnvironmentFile=-/etc/wrong-clock\n";

/// A time service that has not reached its server yet.
const CHRONY: &str = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target";
/// timedated would speak of the clock of the machine that runs the lab.
const ENABLE_CHRONY: &str = "systemctl -q enable chrony && systemctl -q mask systemd-timedated";

const A_DAY_AHEAD: &str = "printf '%s\\n' FAKETIME=+1d FAKETIME_DONT_FAKE_MONOTONIC=1 \
    LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketime.so.1) >/etc/wrong-clock";

#[test]
#[ignore = "needs the lab"]
fn a_clock_that_is_wrong_at_boot_does_not_end_a_loan() {
    let lab = Lab::builder()
        .packages(&["libfaketime"])
        .flurm_toml(SLOW_TIMER)
        .slurm_conf(Section::Online, "SlurmdPort=6828")
        .file("n1", "/etc/systemd/system/flurm-check.service.d/clock.conf", SHIFTED_CHECK)
        .file("n1", "/etc/systemd/system/chrony.service", CHRONY)
        .on_disk("n1", ENABLE_CHRONY)
        .start();
    let (n1, online) = (lab.host("n1"), lab.online());
    lend(&lab, "n1");
    let end = online.only_reservation();

    n1.ok(A_DAY_AHEAD);
    n1.power_off();
    n1.power_on();
    wait_until("the first check", || {
        n1.run("grep -s 'clock has not been set' /run/flurm/findings.json").succeeded()
            || !online.node("n1").is_open()
    });
    assert!(
        n1.status().iter().any(|it| it.contains("clock has not been set")),
        "{:?}",
        n1.status()
    );

    n1.ok("rm /etc/wrong-clock");
    n1.wait_ok("systemctl is-active slurmd");
    n1.check();
    assert_eq!(online.submit("-p xyz", "hostname").completes(), "n1");
    assert_eq!(online.only_reservation(), end);
}
