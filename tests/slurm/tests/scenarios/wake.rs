//! The wake socket, which may be flooded or blocked.

use std::time::Instant;

use slurm_lab::Lab;

use crate::steps::{FAST_TIMER, SLOW_TIMER, lend, runs_a_job};

const COUNT_CHECKS: &str = "[Service]\nExecStartPre=+/bin/sh -c 'echo >>/shared/checks'\n";

/// 3000 datagrams over five seconds: empty, of one byte, and large.
const FLOOD: &str = r#"perl -MIO::Socket::INET -e '
    $socket = IO::Socket::INET->new(Proto => "udp", PeerAddr => "n1:6821") or die;
    for (1 .. 100) {
        defined $socket->send("x" x $_) or die for (0, 1, 1200) x 10;
        select undef, undef, undef, 0.05;
    }'"#;

const BLOCK_PORT: &str = "nft 'add table inet site
    add chain inet site input { type filter hook input priority 0; }
    add rule inet site input udp dport 6821 drop'";

#[test]
#[ignore = "needs the lab"]
fn a_flood_costs_at_most_a_check_a_second_and_leaves_the_socket_working() {
    let lab = Lab::builder()
        .flurm_toml(SLOW_TIMER)
        .file("n1", "/etc/systemd/system/flurm-check.service.d/count.conf", COUNT_CHECKS)
        .start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    n1.wait_idle();

    let started = Instant::now();
    n1.write("/shared/checks", "");
    login.ok(FLOOD);
    n1.wait_ok("test -s /shared/checks");
    let checks: u64 = n1.ok("wc -l </shared/checks").parse().unwrap();
    let seconds = started.elapsed().as_secs() + 1;
    assert!(checks <= seconds + 1, "{checks} checks in under {seconds} s");

    n1.ok("systemctl is-active flurm-wake.socket");
    assert_eq!(n1.ok("systemctl list-units -q --failed 'flurm-*'"), "");
    lend(&lab, "n1");
}

#[test]
#[ignore = "needs the lab"]
fn with_the_port_blocked_the_timer_does_the_move() {
    let lab = Lab::builder().flurm_toml(FAST_TIMER).start();
    lab.host("n1").ok(BLOCK_PORT);

    lend(&lab, "n1");

    runs_a_job(&lab.online(), "xyz", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn an_idle_check_logs_nothing_and_leaves_nothing_running() {
    let lab = Lab::builder().flurm_toml(SLOW_TIMER).start();
    let n1 = lab.host("n1");
    n1.wait_idle();
    let said = "journalctl --sync; journalctl -q -o cat _SYSTEMD_UNIT=flurm-check.service";
    let before = n1.ok(said);

    n1.check();

    assert_eq!(n1.ok(said), before);
    assert_eq!(n1.ok("ps -e -o comm= | sed -n /^flurm/p"), "");
}
