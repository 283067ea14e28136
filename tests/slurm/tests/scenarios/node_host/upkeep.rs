//! What administrators, Puppet and other users do to a node while a profile is in force.

use slurm_lab::{Host, Lab};

use super::{TOML, comes_true, run_parts};
use crate::steps::{CHECKS_BY_HAND, assert_refused};

const RULES: &str = "table inet loan {
    chain output { type filter hook output priority 0; tcp dport 8080 drop; }
}
add rule inet filter output tcp dport 8081 drop";

#[test]
#[ignore = "needs the lab"]
fn a_profile_and_the_bar_on_slurmd_hold_against_the_sites_upkeep() {
    let lab = Lab::builder()
        .flurm_toml(CHECKS_BY_HAND)
        .file("n1", "/opt/flurm/etc/main.nft", RULES)
        .file("n1", "/opt/flurm/etc/limits", "the profile's")
        .file("n1", "/etc/limits", "the site's")
        .on_disk("n1", "systemctl -q enable nftables")
        .start();
    run_parts(
        &lab,
        &[
            ("firewall", the_firewall_comes_back),
            ("edit", an_edit_is_kept),
            ("config", root_reads_no_config_of_others),
            ("kept config", a_config_that_an_earlier_release_kept_opens),
            ("sources", root_reads_no_source_of_others),
            ("hooks", root_runs_no_hook_of_others),
            ("mounts", mounts_are_what_a_job_finds),
            ("purge", slurmd_stays_barred_after_a_purge),
        ],
    );
}

/// Gives n1 this profile at home, and has it applied.
fn with_profile(lab: &Lab, keys: &str) -> Host {
    let n1 = lab.host("n1");
    n1.write(TOML, &format!("{CHECKS_BY_HAND}[profile.main]\n{keys}"));
    n1.check();
    n1
}

/// Has the node prove itself as after a boot. Returns why it stays closed, if it does.
fn objection(n1: &Host) -> Option<String> {
    n1.ok("systemctl stop slurmd && rm -f /run/flurm/slurmd.env");
    n1.check();
    n1.status().into_iter().find(|line| line.starts_with("Waiting"))
}

fn the_firewall_comes_back(lab: &Lab) {
    let n1 = with_profile(lab, "nftables = '/opt/flurm/etc/main.nft'");
    n1.wait_idle();
    let is_whole = "[ $(nft list ruleset | grep -c 'dport 808[01] drop') = 2 ]";
    n1.ok(is_whole);
    n1.ok("echo 'add rule inet filter input tcp dport 23 drop' >>/etc/nftables.conf");
    for undo in
        ["systemctl reload nftables", "systemctl restart nftables", "nft flush table inet loan"]
    {
        n1.ok(undo);
        comes_true(&n1, is_whole);
    }

    with_profile(lab, "");
    let left = n1.ok("nft list ruleset | grep -e dport -e table");
    assert_eq!(
        left.split_whitespace().collect::<Vec<_>>().join(" "),
        "table inet filter { tcp dport 23 drop"
    );
    comes_true(&n1, "! systemctl -q is-active flurm-firewall");
}

fn an_edit_is_kept(lab: &Lab) {
    let n1 =
        with_profile(lab, "files = [{ path = '/etc/limits', source = '/opt/flurm/etc/limits' }]");
    n1.ok("echo ', and an edit' >>/etc/limits");
    n1.check();
    assert_eq!(n1.read("/etc/limits"), "the profile's");

    with_profile(lab, "");
    assert_eq!(n1.read("/etc/limits"), "the site's");
    let copy = "/etc/.limits.flurm-edit-1";
    assert_eq!(n1.read(copy), "the profile's, and an edit");
    assert!(n1.run("flurm-status").stderr.contains(copy));
    n1.ok(&format!("rm {copy}"));
    n1.check();
    assert_eq!(n1.run("flurm-status").stderr, "");
}

fn root_reads_no_config_of_others(lab: &Lab) {
    let (login, n1) = (lab.login(), with_profile(lab, ""));
    n1.ok(&format!("chown bob /opt/flurm && echo 'motd = \"by bob\"' >>{TOML}"));
    n1.check();
    let (motd, said) = (n1.read("/etc/motd"), n1.run("flurm-status").stderr);
    n1.ok("chown root /opt/flurm");
    login.ok(&format!("chmod g+w {TOML}"));
    let booked = login.run("flurm-reserve -p xyz -w n1 -d 1h --dry-run");

    assert_ne!(motd, "by bob");
    assert!(said.contains("chown root /opt/flurm "), "{said}");
    assert_refused(&booked, 2, &[&format!("chmod go-w {TOML}")]);
}

fn a_config_that_an_earlier_release_kept_opens(lab: &Lab) {
    let n1 = with_profile(lab, "");
    n1.wait_idle();
    n1.write("/home/bob/scontrol", "#!/bin/sh\ntouch /run/client-ran");
    let slips =
        "[profile.main]\nmotd = '{untill}'\n[cluster.online]\nscontrol = '/home/bob/scontrol'";
    for path in [TOML, "/var/lib/flurm/config/flurm.toml"] {
        n1.write(path, &format!("{CHECKS_BY_HAND}{slips}"));
    }
    n1.ok("flurm-agent install --refresh && flurm-agent check");
    assert_eq!(n1.read("/etc/motd"), "{untill}");
    assert!(n1.run("flurm-status").stderr.contains("did you mean 'until'"));

    n1.ok(&format!("sed -i s/untill/until/ {TOML}"));
    let fleet = n1.run("flurm-status --all");
    assert!(
        fleet.stdout.contains("n1") && fleet.stderr.contains("chown root /home/bob "),
        "{fleet}"
    );
    n1.fails("test -e /run/client-ran");
    with_profile(lab, "");
}

fn root_reads_no_source_of_others(lab: &Lab) {
    lab.host("n1").user("bob").ok("echo 'by bob' >/home/bob/limits && : >/home/bob/more.nft");
    let files = "files = [{ path = '/etc/limits', source = '/home/bob/limits'";
    let n1 = with_profile(lab, &format!("{files} }}]"));
    assert_eq!(n1.read("/etc/limits"), "the site's");
    with_profile(lab, &format!("{files}, owner = 'bob' }}]"));
    assert_eq!(n1.read("/etc/limits"), "by bob");

    n1.write("/opt/flurm/etc/bob.nft", "include \"/home/bob/*.nft\"\n");
    with_profile(lab, "nftables = '/opt/flurm/etc/bob.nft'");
    assert!(n1.run("flurm-status").stderr.contains("chown root /home/bob "));
}

fn root_runs_no_hook_of_others(lab: &Lab) {
    let n1 = lab.host("n1");
    n1.write("/home/bob/hook", "#!/bin/sh\ntouch /run/hook-ran");
    n1.ok("ln -s /home/bob/hook /usr/local/bin/hook");
    for command in ["'/usr/local/bin/hook'", "'/bin/sh', '-e', '/home/bob/hook'"] {
        with_profile(lab, &format!("verify = [[{command}]]"));
        let said = objection(&n1);
        n1.fails("test -e /run/hook-ran");
        assert!(said.as_ref().is_some_and(|it| it.contains("chown root /home/bob ")), "{said:?}");
    }
    with_profile(lab, "");
    lab.offline().wait_open("n1");
}

/// For GPFS, Flurm mounts nothing itself, so these are only compared.
fn mounts_are_what_a_job_finds(lab: &Lab) {
    let n1 = lab.host("n1");
    n1.ok("mkdir -p /gpfs/home && mount -t tmpfs home /gpfs/home && mkdir -m 1777 /gpfs/home/tmp
        ln -s /gpfs/home /users");
    let cases = [
        ("gpfs = 'data', path = '/gpfs/home', mode = 'rw'", "is a mount of home"),
        ("gpfs = 'home', path = '/users', mode = 'absent'", "leads to the mount /gpfs/home"),
        ("gpfs = 'home', path = '/gpfs/home/tmp', mode = 'absent'", "in the mount /gpfs/home"),
    ];
    let missed = cases.iter().filter(|(mount, words)| {
        with_profile(lab, &format!("mounts = [{{ {mount} }}]"));
        !objection(&n1).is_some_and(|said| said.contains(words))
    });
    assert_eq!(missed.collect::<Vec<_>>(), [&("", ""); 0]);
    with_profile(lab, "mounts = [{ gpfs = 'home', path = '/users', mode = 'rw' }]");
    lab.offline().wait_open("n1");
}

fn slurmd_stays_barred_after_a_purge(lab: &Lab) {
    let n1 = with_profile(lab, "");
    n1.wait_idle();
    let is_barred = "systemctl stop slurmd && mv /run/flurm/slurmd.env /run/gate
        systemctl start slurmd; systemctl is-active slurmd; mv /run/gate /run/flurm/slurmd.env";
    n1.ok("find /etc/systemd/system/slurmd.service.d -type f ! -name configless.conf -delete");
    n1.ok("systemctl daemon-reload");
    assert_eq!(n1.ok(is_barred), "inactive");

    n1.ok("cp -a /etc/systemd/system/slurmd.service.d /run/systemd && systemctl revert slurmd");
    n1.ok("cp -a /run/systemd/slurmd.service.d /etc/systemd/system");
    n1.check();
    assert_eq!(n1.ok(is_barred), "inactive");
}
