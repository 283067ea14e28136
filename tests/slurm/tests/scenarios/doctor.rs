//! Each finding of `flurm-agent doctor` is provoked, and is absent until then.

use std::collections::BTreeSet;

use slurm_lab::{Host, Lab, Section};

const TOML: &str = "/opt/flurm/etc/flurm.toml";
const OWN_PORT: &str = "SlurmdPort=6828";

/// Runs the doctor, and asserts which checks have findings, and that each has a fix.
#[track_caller]
fn finds(host: &Host, checks: &[&str]) -> String {
    let output = host.run("flurm-agent doctor");
    let heads = output.stdout.lines().filter(|line| !line.starts_with(' '));
    let findings: Vec<_> = heads.filter_map(|line| line.split_once(" [")).collect();
    let found: BTreeSet<_> = findings.iter().map(|(_, it)| it.split(']').next().unwrap()).collect();
    assert_eq!(found, checks.iter().copied().collect(), "{output}");
    assert_eq!(output.stdout.matches("\n  fix: ").count(), findings.len(), "{output}");
    let has_errors = findings.iter().any(|(severity, _)| *severity == "error");
    assert_eq!(output.code, Some(has_errors.into()), "{output}");
    output.stdout
}

/// The same, between two commands.
#[track_caller]
fn provoke(host: &Host, harm: &str, checks: &[&str], cure: &str) -> String {
    host.ok(harm);
    let said = finds(host, checks);
    host.ok(cure);
    said
}

fn sound_lab() -> slurm_lab::LabBuilder {
    let default_time = "sed -i 's/MaxTime=INFINITE/DefaultTime=30 &/' /etc/slurm/slurm.conf";
    Lab::builder()
        .flurm_toml("")
        .slurm_conf(Section::Online, OWN_PORT)
        .on_disk("ctlb", default_time)
}

#[test]
#[ignore = "needs the lab"]
fn the_doctor_finds_what_is_wrong_with_a_host() {
    let lab = sound_lab().start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    let set = |text: &str| format!("printf '{text}' >{TOML}");
    assert_eq!(finds(&login, &[]), "No problems found");
    finds(&n1, &[]);

    finds(&login.user("alice"), &["rights"]);
    provoke(&login, &format!("chown bob {TOML}"), &["config"], &format!("chown root {TOML}"));
    let keys = r#"[cluster.offline]\nmunge_socket = "/run/munge/none""#;
    assert!(provoke(&login, &set(keys), &["auth"], &set("")).contains("no munged for offline"));

    // All hosts of a lab share one clock and one Slurm, so here the clients' words are edited.
    login.write(
        "/opt/odd/sdiag",
        "#!/bin/sh\nsdiag | sed \"/output at/s/(.*/($(date -d +90sec +%s))/\"\n",
    );
    login.write(
        "/opt/odd/scontrol",
        "#!/bin/sh\nscontrol \"$@\" | sed '/^SLURM_VERSION/s/=.*/= 21.08.5/'\n",
    );
    let odd = r#"[cluster.online]\nscontrol = "/opt/odd/scontrol""#;
    let said = provoke(&login, &set(odd), &["clock", "version"], &set(""));
    assert!(said.contains("s ahead of") && said.contains("online runs Slurm 21.08.5"), "{said}");

    let stray = "/etc/slurm/slurm.conf";
    provoke(&n1, &format!("touch {stray}"), &["local-slurm-conf"], &format!("rm {stray}"));
    provoke(&n1, "flurm-agent pause", &["paused"], "flurm-agent resume");
    provoke(
        &n1,
        "systemctl stop flurm-check.timer",
        &["units"],
        "systemctl start flurm-check.timer",
    );
    provoke(&n1, "rm /etc/systemd/system/flurm-xyz.target", &["units"], "flurm-agent install");
    provoke(&n1, &set(r#"[profile.xyz]\nnftables = "/none.nft""#), &["profile"], &set(""));
    let flag = |from, to| format!("sed -i 's/\"{from}/\"{to}/' /etc/default/slurmd");
    provoke(&n1, &flag("-Z", "-v"), &["slurmd"], &flag("-v", "-Z"));
    finds(&n1, &[]);

    n1.ok("systemctl stop flurm-wake.socket flurm-wake.service");
    assert!(finds(&n1, &["wake-port"]).contains("does not listen"));
    assert!(finds(&login, &["wake-port"]).contains("of n1 cannot be reached"));
}

#[test]
#[ignore = "needs the lab"]
fn the_doctor_finds_what_is_wrong_with_a_cluster() {
    let lab = sound_lab().own_munge_keys().flurm_toml("[agent]\nwake_port = 0\n").start();
    let (login, online) = (lab.login(), lab.online());
    finds(&login, &["auth"]);
    login.write(
        TOML,
        "[agent]\nwake_port = 0\n[cluster.online]\nmunge_socket = \"/run/munge-online/socket\"\n",
    );
    finds(&login, &[]);

    let rename = |from, to| format!("sed -i s/={from}/={to}/ /opt/flurm/etc/clusters.ini");
    provoke(
        &login,
        &rename("cluster-b", "other"),
        &["cluster-name"],
        &rename("other", "cluster-b"),
    );

    online.stop_controller();
    assert!(finds(&login, &["controller"]).contains("ctlb"));
    online.controller().ok(
        "rm /var/lib/slurm/slurmctld/*_state*; sed -i -e '/configless\\|SlurmdPort\\|MaxNodeCount\\|=beamline2/d' \
         -e 's/cons_tres/linear/; s/DefaultTime=30//; 1 a NodeName=n9' /etc/slurm/slurm.conf",
    );
    online.start_controller();
    let checks =
        ["configless", "cons-tres", "max-node-count", "partition", "slurmd-port", "time-limit"];
    let said = finds(&login, &checks);
    assert!(said.contains("online has no partition beamline2"), "{said}");
    assert!(login.run("flurm-agent doctor --json").stdout.contains("\"check\": \"cons-tres\""));
}
