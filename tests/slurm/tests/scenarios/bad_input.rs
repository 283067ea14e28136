//! A refused booking says why, exits non-zero, and leaves no reservation behind.

use slurm_lab::{Host, Lab, Section};

use crate::steps::{CHECKS_BY_HAND, assert_refused};

const FAILED: i32 = 1;
const BAD_USAGE: i32 = 2;

#[track_caller]
fn refuses(lab: &Lab, host: &Host, arguments: &str, code: i32, words: &[&str]) {
    let before = lab.offline().reservations();
    assert_refused(&host.fails(&format!("flurm-reserve {arguments}")), code, words);
    assert_eq!(lab.offline().reservations(), before);
}

#[test]
#[ignore = "needs the lab"]
fn a_booking_that_cannot_be_met_is_refused_whole() {
    let lab = Lab::builder()
        .nodes(3)
        .enrolled(2)
        .flurm_toml(CHECKS_BY_HAND)
        .slurm_conf(Section::Offline, "NodeName=n3 Features=main")
        .file("n3", "/etc/default/slurmd", "SLURMD_OPTIONS=\"--conf-server ctla\"\n")
        .start();
    let login = lab.login();

    refuses(&lab, &login, "-p beamlin1 -n 1 -d 1", BAD_USAGE, &["beamlin1", "beamline1"]);
    refuses(&lab, &login, "-p xyz -c offline -n 1 -d 1", BAD_USAGE, &["xyz", "online"]);
    refuses(&lab, &login, "-p xyz -n 1 -d 365", BAD_USAGE, &["--permanent"]);
    refuses(&lab, &login, "-p xyz -n 3 -d 1", FAILED, &["3", "2"]);
    refuses(&lab, &login, "-p xyz -w n1,n3 -d 1", FAILED, &["n3", "NodeName line"]);
    refuses(&lab, &login, "-p xyz -w n1,n9 -d 1", FAILED, &["n9"]);
    refuses(&lab, &login.user("alice"), "-p xyz -n 1 -d 1", FAILED, &["root"]);

    lab.offline().reserve("course", "nodes=n2 starttime=now+3600 duration=60");
    refuses(&lab, &login, "-p xyz -w 'n[1-2]' -d 1", FAILED, &["n2"]);

    login.ok("cp -r /opt/flurm/etc /tmp/etc && sed -i /^server=ctlb/d /tmp/etc/clusters.ini");
    let missing_key = ["clusters.ini", "online", "server"];
    refuses(&lab, &login, "--config-dir /tmp/etc -p xyz -n 1 -d 1", BAD_USAGE, &missing_key);

    assert_eq!(lab.online().reservations(), []);
    login.ok("flurm-reserve -p xyz -n 1 -d 1");
    assert_eq!(lab.offline().reservations().len(), 2);
}

/// Each file is tried by itself, so that one run names all that are misread.
#[test]
#[ignore = "needs the lab"]
fn config_is_read_as_it_is_meant_or_refused() {
    let lab = Lab::builder().flurm_toml(CHECKS_BY_HAND).start();
    let book_with = |edit: &str| {
        lab.login().run(&format!(
            "rm -rf /root/etc && cp -r /opt/flurm/etc /root/etc && cd /root/etc && {edit} &&
             flurm-reserve --config-dir /root/etc --dry-run -p xyz -n 1 -d 1"
        ))
    };
    let cases = [
        ("sed -i 's/=/: /' clusters.ini", 0, "n1"),
        ("sed -i 's/=main/=main; spare/' clusters.ini", BAD_USAGE, "with commas"),
        (r#"printf '[policy.xyz]\ngroups = ["bl1,bl2"]' >flurm.toml"#, BAD_USAGE, "own quotes"),
        (r#"printf '[profile.xyz]\nmotd = "{untill}"' >flurm.toml"#, BAD_USAGE, "untill"),
    ];
    let misread = cases.iter().filter_map(|(edit, code, word)| {
        let output = book_with(edit);
        let says_it = output.stdout.contains(word) || output.stderr.contains(word);
        (output.code != Some(*code) || !says_it).then(|| output.to_string())
    });
    assert_eq!(misread.collect::<String>(), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_does_not_answer_is_named() {
    let lab = Lab::builder().flurm_toml(CHECKS_BY_HAND).start();
    let login = lab.login();

    lab.online().stop_controller();
    refuses(&lab, &login, "-p xyz -n 1 -d 1", FAILED, &["ctlb"]);
    lab.online().start_controller();

    lab.offline().stop_controller();
    assert_refused(&login.fails("flurm-reserve -p xyz -n 1 -d 1"), FAILED, &["ctla"]);
    lab.offline().start_controller();
    assert_eq!(lab.offline().reservations(), []);
    assert_eq!(lab.online().reservations(), []);
}
