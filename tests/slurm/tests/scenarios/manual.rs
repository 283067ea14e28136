//! The lending commands of the manual, each run as its page has it.

use std::fs;

use slurm_lab::{Host, Lab, Section};

const GPUS: &str = "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n";

/// Runs a command, which the page must have as a line or in backquotes, and gives its output.
#[track_caller]
fn as_written(page: &str, host: &Host, command: &str) -> String {
    let text = fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let joined = text.replace("\\\n", "");
    let mut lines = joined.lines().map(|line| words(line.split(" # ").next().unwrap_or(line)));
    let is_there = lines.any(|line| {
        line.trim_start_matches("$ ") == command || line.contains(&format!("`{command}`"))
    });
    assert!(is_there, "{page} no longer has: {command}");
    host.ok(command)
}

#[test]
#[ignore = "needs the lab"]
fn the_readme_and_the_booking_page_work_as_written() {
    let mut builder = Lab::builder().nodes(6).not_enrolled().slurmd_conf("Gres=gpu:2");
    for (section, controller) in [(Section::Offline, "ctla"), (Section::Online, "ctlb")] {
        builder = builder.slurm_conf(section, "GresTypes=gpu");
        builder = builder.file(controller, "/etc/slurm/gres.conf", GPUS);
    }
    let lab = builder.start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    let readme = |command| as_written("README.md", &login, command);
    let booking = |command| as_written("docs/booking.md", &login, command);

    for node in lab.nodes() {
        as_written("README.md", &node, "flurm-agent install");
    }
    readme("flurm-reserve -p beamline1 -c online -n 4 -d 3 --wait");
    assert!(readme("flurm-status --all").contains("n[1-4]"));
    assert!(as_written("docs/nodes.md", &n1, "flurm-status").contains("Current cluster online"));
    assert!(as_written("docs/nodes.md", &n1, "journalctl -t flurm-agent").contains("beamline1"));
    login.ok("flurm-reserve return -p beamline1 --wait");
    lab.offline().wait_no_reservations();

    booking("flurm-reserve -p beamline1 -n 4 -d 3");
    login.ok("flurm-reserve wait -p beamline1");
    booking("flurm-reserve -p beamline1 -n 2 -d 8h --ready-by 'tomorrow 08:00' --gres gpu:2");
    booking("flurm-reserve extend -p beamline1 -d 6h");
    booking("flurm-reserve return -w 'n[3-4]' --wait");
    assert!(lab.offline().node("n4").is_open() && lab.online().node("n2").is_open());
    assert!(booking("flurm-reserve list").contains("n[5-6]"));
    assert!(booking("journalctl -t flurm-reserve").contains("root"));
    booking("flurm-agent manuals /usr/local/share");
    login.ok("test -s /usr/local/share/man/man1/flurm-reserve.1");
}

#[test]
#[ignore = "needs the lab"]
fn the_page_on_nodes_works_as_written() {
    let lab = Lab::builder().start();
    let n1 = lab.host("n1");
    let config = "flurm-agent doctor --offline";
    assert!(as_written("docs/configuration.md", &n1, config).contains("beamline1"));
    as_written("docs/nodes.md", &n1, "flurm-agent doctor");
    as_written("docs/installing.md", &n1, "flurm-agent pause");
    as_written("docs/installing.md", &n1, "flurm-agent install --refresh");
    as_written("docs/installing.md", &n1, "flurm-agent resume");

    let trigger = "scontrol create reservation reservationname=flurm_beamline1_monday users=root \
                   nodes=n1 starttime=now duration=3-00:00:00 flags=ignore_jobs";
    as_written("docs/nodes.md", lab.offline().controller(), trigger);
    n1.run("systemctl --no-block start flurm-check.service");
    lab.online().wait_open("n1");

    as_written("docs/installing.md", &lab.login(), "flurm-reserve return -w n1 --wait");
    lab.offline().wait_no_reservations();
    n1.check();
    as_written("docs/installing.md", &n1, "flurm-agent uninstall");
}
