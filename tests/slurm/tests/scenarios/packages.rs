//! Flurm as a user installs it. `tests/shipping` builds what these need.

use std::process::Command;

use slurm_lab::{Host, Lab};

use crate::steps::{lend, runs_a_job, take_back};

const TOML: &str = "/opt/flurm/etc/flurm.toml";
const PROFILE: &str = "[profile.xyz]\nmotd = 'lent to {feature}'\n";
const CHECK_UNIT: &str = "/etc/systemd/system/flurm-check.service";

/// Shell commands. `$R` stands for the packages' revision.
struct PackageManager {
    install_client: &'static str,
    install_both: &'static str,
    remove_both: &'static str,
    /// Prints the versions of those that are installed and intact.
    versions: &'static str,
}

const APT: PackageManager = PackageManager {
    install_client: "apt-get install -y /shared/$R/flurm-client*.deb",
    install_both: "apt-get install -y /shared/$R/*.deb",
    remove_both: "apt-get purge -y flurm-agent flurm-client",
    versions: "dpkg --verify flurm-agent flurm-client | grep -v /usr/share/doc; \
               dpkg-query -Wf '${db:Status-Status} ${Version}\\n' 'flurm-*' | grep ^installed",
};

/// rpm's database on a Debian host knows neither glibc nor systemd.
const RPM: PackageManager = PackageManager {
    install_client: "/shared/rpm/rpm -U --nodeps /shared/$R/flurm-client*.rpm",
    install_both: "/shared/rpm/rpm -U --nodeps /shared/$R/*.rpm",
    remove_both: "/shared/rpm/rpm -e flurm-agent flurm-client",
    versions: "/shared/rpm/rpm -Va --nodeps && /shared/rpm/rpm -qa --qf '%{version}-%{release}\\n'",
};

/// A lab with no Flurm on any host, and what `tests/shipping` has built in `/shared`.
fn bare_lab() -> Lab {
    let built = concat!(env!("CARGO_TARGET_TMPDIR"), "/shipped/.");
    let lab = Lab::builder().not_enrolled().flurm_toml(PROFILE).start();
    let copied = Command::new("cp").args(["-r", built]).arg(lab.shared_directory()).status();
    assert!(copied.unwrap().success());
    for host in [lab.login(), lab.host("n1")] {
        host.ok("rm /usr/local/bin/flurm-*");
    }
    lab
}

#[track_caller]
fn assert_revision(manager: &PackageManager, node: &Host, revision: u32) {
    let versions = node.ok(manager.versions);
    let ends = versions.lines().map(|line| line.ends_with(&format!("-{revision}")));
    assert_eq!(ends.collect::<Vec<_>>(), [true, true], "{versions}");
}

fn survives_an_upgrade_and_a_removal_during_a_loan(manager: &PackageManager) {
    let lab = bare_lab();
    let (login, n1) = (lab.login(), lab.host("n1"));
    let default_target = n1.ok("systemctl get-default");
    login.ok(&format!("R=1; {}", manager.install_client));
    n1.ok(&format!("R=1; {}", manager.install_both));
    n1.fails("test -e /var/lib/flurm");
    n1.ok("dpkg-deb --field /shared/1/flurm-agent*.deb Depends | grep dbus");
    n1.ok("cd /usr/share; test -s man/man1/flurm-agent.1.gz -a -s bash-completion/completions/flurm-status");
    n1.ok("flurm-agent doctor --offline --config-dir /usr/share/flurm/examples");
    login.ok("visudo -cf /usr/share/flurm/examples/sudoers && flurm-reserve_nodes list");

    n1.ok("flurm-agent install --home main");
    lend(&lab, "n1");
    let job = lab.online().occupy("-p xyz -w n1 -t 30");
    let (boot, unit, status) = (n1.boot_id(), n1.read(CHECK_UNIT), n1.status());

    // The release before wrote other units, and the config has a typo just now.
    let typo = format!("{PROFILE}mtod = 'x'");
    n1.write(TOML, &typo);
    n1.ok(&format!("echo '# older' >>{CHECK_UNIT}; R=2; {}", manager.install_both));
    assert_revision(manager, &n1, 2);
    assert_eq!((n1.read(CHECK_UNIT), n1.read(TOML)), (unit, typo));
    n1.write(TOML, PROFILE);

    let refused = n1.fails(manager.remove_both);
    assert!(refused.to_string().contains("flurm-reserve return -w n1"), "{refused}");
    assert_revision(manager, &n1, 2);
    n1.check();
    assert_eq!(n1.status()[..2], status[..2]);
    assert_eq!((n1.boot_id(), n1.read("/etc/motd")), (boot, "lent to xyz".into()));
    job.release().completes();

    take_back(&lab, "n1");
    n1.check();
    n1.ok(manager.remove_both);
    assert_eq!(n1.ok("find /usr /etc /var/lib -name '*flurm*' -not -path '/var/lib/dpkg/*'"), "");
    assert_eq!(n1.read(TOML), PROFILE.trim_end());
    assert_eq!(n1.ok("systemctl get-default"), default_target);
    runs_a_job(&lab.offline(), "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn the_debs_survive_an_upgrade_and_a_removal_during_a_loan() {
    survives_an_upgrade_and_a_removal_during_a_loan(&APT);
}

#[test]
#[ignore = "needs the lab"]
fn the_rpms_survive_an_upgrade_and_a_removal_during_a_loan() {
    survives_an_upgrade_and_a_removal_during_a_loan(&RPM);
}

fn does_a_loan(prefix: &str) {
    let lab = bare_lab();
    for host in [lab.login(), lab.host("n1")] {
        host.ok(&format!("cp /shared/{prefix}/bin/* /usr/local/bin"));
    }
    lab.host("n1").ok("flurm-agent install --home main");
    lend(&lab, "n1");
    runs_a_job(&lab.online(), "xyz -t 5", "n1");
    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn what_cargo_installs_from_git_does_a_loan() {
    does_a_loan("git");
}

#[test]
#[ignore = "needs the lab"]
fn what_cargo_installs_from_the_crates_does_a_loan() {
    does_a_loan("crate");
}

#[test]
#[ignore = "needs the lab"]
fn the_local_deployment_does_a_loan() {
    does_a_loan("local");
}
