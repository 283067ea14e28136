//! The lending commands of the manual, each run as its page has it.

use std::fs;

use slurm_lab::{Host, Lab, Section};

const GPUS: &str = "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n";
const TUTORIAL: &str = "docs/tutorial.md";

fn read(page: &str) -> String {
    fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn words(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs a command, which the page must have as a line or in backquotes, and gives its output.
#[track_caller]
fn as_written(page: &str, host: &Host, command: &str) -> String {
    let joined = read(page).replace("\\\n", "");
    let mut lines = joined.lines().map(|line| words(line.split(" # ").next().unwrap_or(line)));
    let is_there = lines.any(|line| {
        line.trim_start_matches("$ ") == command || line.contains(&format!("`{command}`"))
    });
    assert!(is_there, "{page} no longer has: {command}");
    host.ok(command)
}

/// Runs a command of the tutorial, which must print every line that the page shows below it.
#[track_caller]
fn prints_as_shown(host: &Host, command: &str, exit_code: i32) {
    let page = read(TUTORIAL);
    let (_, below) = page.split_once(&format!("$ {command}\n")).unwrap();
    let output = host.run(command);
    assert_eq!(output.code, Some(exit_code), "{output}");
    for shown in below.lines().map(words).take_while(|line| !line.is_empty()) {
        let is_printed = output.stdout.lines().any(|line| words(line) == shown);
        assert!(is_printed || shown == "...", "{TUTORIAL} shows '{shown}':\n{output}");
    }
}

/// The tutorial's code block in this language, with the names of the lab's controllers.
#[track_caller]
fn tutorial_file(language: &str) -> String {
    let page = read(TUTORIAL);
    let (_, below) = page.split_once(&format!("```{language}\n")).unwrap();
    below.split_once("```").unwrap().0.replace("controller-", "ctl")
}

#[test]
#[ignore = "needs the lab"]
fn the_tutorial_leads_to_a_first_loan() {
    // Slurm 22.05 does not start with neither a node nor room for one.
    let unprepare = "sed -i -E '/beamline1|^(SlurmctldParameters|MaxNodeCount|TreeWidth)=/d' \
                     /etc/slurm/slurm.conf; echo NodeName=own State=FUTURE >>/etc/slurm/slurm.conf";
    let lab = Lab::builder()
        .not_enrolled()
        .on_disk("ctlb", unprepare)
        .file_everywhere("/opt/flurm/etc/clusters.ini", &tutorial_file("ini"))
        .start();
    let (login, n1, online) = (lab.login(), lab.host("n1"), lab.online());
    let controller = online.controller();

    prints_as_shown(&login, "flurm-agent doctor", 1);
    let slurm_conf = controller.read("/etc/slurm/slurm.conf");
    controller.write("/etc/slurm/slurm.conf", &format!("{slurm_conf}\n{}", tutorial_file("conf")));
    as_written(TUTORIAL, controller, "systemctl restart slurmctld");
    login.wait_ok("flurm-agent doctor");

    as_written(TUTORIAL, &n1, "flurm-agent doctor");
    as_written(TUTORIAL, &n1, "flurm-agent install --home main");
    prints_as_shown(&login, "flurm-status --all", 0);

    prints_as_shown(&login, "flurm-reserve -p beamline1 -w n1 -d 2h --wait", 0);
    prints_as_shown(controller, "srun -p beamline1 hostname", 0);
    assert!(as_written(TUTORIAL, &n1, "journalctl -t flurm-agent").contains("beamline1"));
    prints_as_shown(&login, "flurm-reserve return -w n1 --wait", 0);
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
        as_written("README.md", &node, "flurm-agent install --home main");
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
    assert!(
        booking("flurm-reserve free -p beamline1 --start 'tomorrow 08:00' -d 2")
            .starts_with("2 free")
    );
    as_written("docs/schedules.md", &login, "flurm-reserve list --ical");
    as_written("docs/balance.md", &login, "flurm-agent install --login --balance");
    as_written("docs/balance.md", &login, "flurm-reserve balance");
    assert!(booking("journalctl -t flurm-reserve").contains("root"));
    as_written("docs/installing.md", &login, "sudo flurm-agent manuals /usr/local/share");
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
    as_written("docs/security.md", &n1, "flurm-agent pause");
    as_written("docs/installing.md", &n1, "flurm-agent install --refresh");
    as_written("docs/runbook-lending.md", &n1, "flurm-agent resume");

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
