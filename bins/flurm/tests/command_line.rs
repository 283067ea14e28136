//! What the commands do before they ask any controller.

#![allow(clippy::unwrap_used, reason = "helpers of tests are test code too")]

use std::fs;
use std::process::{Command, Output};

const AGENT: &str = env!("CARGO_BIN_EXE_flurm-agent");
const RESERVE: &str = env!("CARGO_BIN_EXE_flurm-reserve");
const STATUS: &str = env!("CARGO_BIN_EXE_flurm-status");
const INI: &str = include_str!("../../../examples/config/clusters.ini");
/// Should a command get as far as Slurm, it finds no client to run.
const NO_SLURM: &str = "[cluster.offline]\nscontrol = '/nonexistent/scontrol'\n\
                        [cluster.online]\nscontrol = '/nonexistent/scontrol'\n";

fn run(program: &str, ini: &str, arguments: &str, variables: &[(&str, &str)]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("clusters.ini"), ini).unwrap();
    fs::write(dir.path().join("flurm.toml"), NO_SLURM).unwrap();
    let mut command = Command::new(program);
    command.env_clear().env("FLURM_CONFIG_DIR", dir.path()).envs(variables.iter().copied());
    command.args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn assert_fails(output: &Output, code: i32, words: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.starts_with("error: ") && said.contains(words), "{said}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(code), 0), "{said}");
}

#[test]
fn bad_usage_exits_2_with_the_cause() {
    let cases = [
        ("-p beamline1 -n 1", "--duration"),
        ("-p beamline1 -n 0 -d 1", "--count"),
        ("-p beamline1 -n 1 -w n1 -d 1", "cannot be used with"),
        ("-p beamline1 -n 1 -d 1.5", "not a length of time"),
        ("-p beamline1 -n 1 -d 0", "at least 1m"),
        ("-p beamline1 -n 1 -d 365", "--permanent"),
        ("-p beamline1 -w n[1-9999999999] -d 1", "more than 65536 nodes"),
        ("-p beamline1 -w , -d 1", "names no node"),
        ("-p beamline1 -n 1 --until 03/04/27", "ambiguous"),
        ("-p beamline1 -n 1 -d 1 --start 2099-02-30", "not a day of the calendar"),
        ("-p beamline1 -n 1 -d 1 --start 2020-01-01", "has passed"),
        ("-p beamline1 -n 1 --start now+2h --until now+1h", "is not after the start"),
        ("-p beamline1 -n 1 -d 1 --from beamline1", "other than beamline1"),
        ("-p beamline1 -n 1 -d 1 --from ofline", "did you mean 'offline'"),
        ("return", "--booking"),
        ("extend -w n1", "--until"),
        ("-w n1 return -p beamline1", "put the command first"),
    ];
    for (arguments, words) in cases {
        assert_fails(&run(RESERVE, INI, arguments, &[]), 2, words);
    }
}

#[test]
fn under_sudo_the_caller_cannot_choose_the_config() {
    for (program, arguments) in [(RESERVE, "list"), (STATUS, "--all"), (STATUS, "--json")] {
        assert_fails(&run(program, INI, arguments, &[("SUDO_USER", "alice")]), 2, "under sudo");
    }
}

#[test]
fn with_no_cluster_in_sight_there_is_no_empty_list() {
    for (program, arguments) in [(RESERVE, "list --json"), (STATUS, "--all")] {
        assert_fails(&run(program, INI, arguments, &[]), 1, "online is missing");
    }
}

#[test]
fn the_offline_doctor_prints_the_config_as_understood() {
    let offline = |ini: &str| run(AGENT, ini, "doctor --offline", &[]);
    let clean = offline(INI);
    let text = String::from_utf8_lossy(&clean.stdout);
    assert!(clean.status.success() && text.contains("[online]\ncluster=cluster-b\n"), "{text}");
    assert!(text.contains("interval = \"10m\""), "{text}");
    let untidy =
        format!("\u{feff}{}", INI.replace("server=", "Server = ").replace('\n', " ; c\r\n"));
    assert_eq!(offline(&untidy), clean);
    let typo = offline(&INI.replace("features=main", "feature=main"));
    assert_fails(&typo, 2, "clusters.ini: [offline]: unknown key 'feature'");
}

#[test]
fn the_manuals_document_and_complete_the_commands() {
    let share = tempfile::tempdir().unwrap();
    let written = Command::new(AGENT).arg("manuals").arg(share.path()).output().unwrap();
    assert!(written.status.success());
    let page = |name| fs::read_to_string(share.path().join("man/man1").join(name)).unwrap();
    assert!(page("flurm-reserve.1").contains("ready\\-by"));
    assert!(page("flurm-reserve-extend.1").contains(".SH EXAMPLES"));

    let complete = |words: &str| {
        let script = format!(
            ". bash-completion/completions/flurm-reserve; COMP_WORDS=({words}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             $(complete -p flurm-reserve | grep -o '_flurm[^ ]*') \
             flurm-reserve \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo -n \"${{COMPREPLY[*]}}\""
        );
        let output = Command::new("bash").args(["-c", &script]).current_dir(&share).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(complete("flurm-reserve ext"), "extend");
    assert_eq!(complete("flurm-reserve extend --boo"), "--booking");
}
