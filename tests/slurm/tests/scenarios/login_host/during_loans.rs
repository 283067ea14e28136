//! What the login host says and refuses while nodes are lent.

use slurm_lab::{Lab, Section, now, wait_until};

use super::{Case, TOML, assert_line, restart_online, run_all};
use crate::steps::{assert_refused, lend};

const WAIT: &str = "flurm-reserve wait -w n1 --timeout 1s";
const SETTINGS: &str = r#"
[agent]
interval = "12h"
save_window = "1s"
notify = ["/bin/sh", "-c", "echo $(hostname -s) $FLURM_NODE $FLURM_EVENT $FLURM_TO_FEATURE $FLURM_FAILURE >>/shared/told"]
"#;

#[test]
#[ignore = "needs the lab"]
fn a_lent_node_that_cannot_work_is_never_shown_as_sound() {
    let lab = Lab::builder()
        .flurm_toml(SETTINGS)
        .reboot_program()
        .slurm_conf(Section::Online, "SlurmdTimeout=9\nNodeName=n50 State=FUTURE")
        .start();
    lend(&lab, "n1");
    let cases: [Case; 8] = [
        ("-w on a lent node", naming_it_cuts_no_loan_short),
        ("extend into the borrower's reservation", extension),
        ("maintenance at the borrower", maintenance),
        ("a closed partition", closed_partition),
        ("under no switch", under_no_switch),
        ("drained", drained),
        ("stuck in a reboot", rebooting),
        ("down", down),
    ];
    let reset = |lab: &Lab| {
        let online = lab.online();
        let theirs = online.reservations().into_iter().filter(|it| !is_return(it));
        theirs.for_each(|it| online.delete_reservation(&it.name));
        online.controller().ok("scontrol update partitionname=xyz state=up
             scontrol update nodename=n1 state=undrain");
        online.wait_open("n1");
        lab.login().ok("flurm-status --check && : >/shared/told");
    };
    run_all(&lab, reset, &cases);
}

fn is_return(reservation: &slurm_lab::Reservation) -> bool {
    reservation.name.starts_with("flurm_online_main_")
}

/// `list` and `--check` show the trouble, and waiting for the node does not succeed.
#[track_caller]
fn is_broken(lab: &Lab, why: &str) {
    let login = lab.login();
    assert_refused(&login.fails("flurm-status --check"), 1, &["broken: n1"]);
    assert_line(&login.run("flurm-reserve list"), &["n1", "BROKEN", why]);
    assert_refused(&login.fails(WAIT), 1, &[why]);
}

fn told_by_login(lab: &Lab) -> Vec<String> {
    let told = lab.login().read("/shared/told");
    told.lines().filter_map(|line| line.strip_prefix("login ")).map(str::to_owned).collect()
}

fn naming_it_cuts_no_loan_short(lab: &Lab) {
    let book = "flurm-reserve -p beamline1 -w n1 -d 2h --start now+1h";
    assert_refused(&lab.login().fails(book), 1, &["n1: lent to xyz until", "--cut-short"]);
    assert!(is_return(&lab.online().only_reservation()));
    lab.login().ok(&format!("{book} --cut-short --dry-run"));
}

fn extension(lab: &Lab) {
    let (login, online) = (lab.login(), lab.online());
    let end = online.only_reservation().start;
    online
        .reserve("repair", &format!("nodes=n1 starttime=uts{} duration=60 flags=maint", end + 600));
    let refused = login.fails("flurm-reserve extend -w n1 -d 11m");
    assert_refused(&refused, 1, &["'repair' of online"]);
    online.scontrol(
        "create reservation reservationname=beam users=alice nodes=n1 starttime=now duration=600",
    );
    login.ok("flurm-reserve extend -w n1 -d 10m && flurm-status --check");
}

fn maintenance(lab: &Lab) {
    lab.online().reserve("repair", "nodes=n1 starttime=now duration=60 flags=maint");
    is_broken(lab, "'repair'");
}

fn closed_partition(lab: &Lab) {
    lab.online().scontrol("update partitionname=xyz state=down");
    is_broken(lab, "xyz of online is DOWN");
}

fn under_no_switch(lab: &Lab) {
    let online = lab.online();
    online.controller().write("/etc/slurm/topology.conf", "SwitchName=leaf Nodes=n50\n");
    restart_online(lab, "1 a TopologyPlugin=topology/tree");
    online.wait_open("n1");
    let (check, wait) = (lab.login().run("flurm-status --check"), lab.login().run(WAIT));
    restart_online(lab, "");
    assert_line(&check, &["n1", "BROKEN", "under no switch of online"]);
    assert_refused(&wait, 1, &["topology.conf"]);
}

fn drained(lab: &Lab) {
    lab.online().scontrol("update nodename=n1 state=drain reason='bad DIMM'");
    is_broken(lab, "bad DIMM");
    assert_eq!(told_by_login(lab), ["n1 broken xyz drained: bad DIMM"]);
}

/// A reboot is no trouble until it takes too long, but no job can start meanwhile.
fn rebooting(lab: &Lab) {
    let (login, online) = (lab.login(), lab.online());
    lab.hold_boots();
    online.scontrol("reboot n1");
    online.wait_node("n1", "rebooting", |node| node.is("REBOOT_ISSUED"));
    let (check, wait) = (login.run("flurm-status --check"), login.run(WAIT));
    login.write(TOML, &format!("{SETTINGS}arrival_timeout = '1s'\n"));
    let issued = now();
    wait_until("the reboot to be late", || now() > issued + 1);
    let late = login.run("flurm-status --check");
    login.write(TOML, SETTINGS);
    lab.release_boots();
    assert!(check.succeeded() && !wait.succeeded(), "{check}{wait}");
    assert_line(&late, &["n1", "BROKEN", "rebooting"]);
    assert_eq!(told_by_login(lab), ["n1 broken xyz Slurm is rebooting it"]);
}

fn down(lab: &Lab) {
    lab.host("n1").power_off();
    lab.online().wait_node("n1", "down", |node| node.is("DOWN"));
    is_broken(lab, "it is down");
    lab.login().fails("flurm-status --check");
    assert_eq!(told_by_login(lab), ["n1 broken xyz it is down"]);
}
