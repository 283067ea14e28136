//! The JSON that scripts rely on. `FLURM_BLESS=1` rewrites the golden files: only to add a key.

#![allow(clippy::unwrap_used, reason = "helpers of tests are test code too")]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use flurm_site::booking::Outcome;
use flurm_site::fleet::{Alert, LoanPhase};
use serde_json::json;

const RESERVE: &str = env!("CARGO_BIN_EXE_flurm-reserve");
const STATUS: &str = env!("CARGO_BIN_EXE_flurm-status");

/// The values of these depend on the clock, so only their shape is kept.
const TIMED_KEYS: [&str; 7] = ["time", "start", "end", "booking", "reservation", "id", "n2"];

fn keeps(name: &str, text: &str) {
    let path = format!("{}/tests/golden/{name}.json", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("FLURM_BLESS").is_some() {
        fs::write(&path, text).unwrap();
    }
    assert!(text == fs::read_to_string(&path).unwrap(), "{path} would now be:\n{text}");
}

fn without_clock(text: &str) -> String {
    let mask = |line: &str| match line.split('"').nth(1) {
        Some(key) if TIMED_KEYS.contains(&key) => line.replace(|c: char| c.is_ascii_digit(), "0"),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(mask).collect()
}

/// Sentences are for people, and may be reworded.
fn without_prose(text: &str) -> String {
    let is_prose = |index: usize, part: &str| index % 2 == 1 && part.contains(' ');
    let parts = text.split('"').enumerate();
    parts
        .map(|(at, part)| if is_prose(at, part) { "..." } else { part })
        .collect::<Vec<_>>()
        .join("\"")
}

fn id(flag: &str) -> String {
    String::from_utf8(Command::new("id").arg(flag).output().unwrap().stdout).unwrap().trim().into()
}

#[test]
fn each_command_keeps_its_json() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(dir.path().join(name), text).unwrap();
    for (name, script) in [("scontrol", include_str!("scontrol.sh")), ("squeue", "#!/bin/sh\n")] {
        write(name, script);
        fs::set_permissions(dir.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let (mut ini, mut toml) = (String::new(), String::from("[agent]\nwake_port = 0\n"));
    for (id, feature) in [("offline", "main"), ("online", "beam"), ("spare", "extra")] {
        ini += &format!("[{id}]\ncluster={id}\nserver={id}.invalid\nfeatures={feature}\n");
        toml += &format!("[cluster.{id}]\nscontrol = '{}/scontrol'\n", dir.path().display());
    }
    let group = id("-gn");
    toml += &format!("[balance]\nlog = '{}/events'\n", dir.path().display());
    let configure = |ini: &str, toml: &str| {
        write("clusters.ini", ini);
        write("flurm.toml", &format!("{toml}[booking]\nadmin_groups = ['{group}']"));
    };
    configure(&ini, &toml);
    let me = format!("\"requester\": \"{}\"", id("-un"));

    let cases = [
        ("status-all", STATUS, "--all"),
        ("reserve-list", RESERVE, "list"),
        ("reserve-book", RESERVE, "-p beam -w n1 -d 2h --dry-run"),
        ("reserve-extend", RESERVE, "extend -w n2 -d 1h --dry-run"),
        ("reserve-wait", RESERVE, "wait -w n2"),
        ("reserve-free", RESERVE, "free -p beam -d 2h"),
        ("reserve-balance", RESERVE, "balance --dry-run"),
        ("reserve-change", RESERVE, "change -b flurm_offline_beam_20270304000000 -n 2 --dry-run"),
    ];
    for (name, program, arguments) in cases {
        // It refuses while a cluster is missing.
        if name == "reserve-change" {
            configure(
                &ini[..ini.find("[spare]").unwrap()],
                &toml.replace("[cluster.spare]\nscontrol", "#"),
            );
        }
        let mut command = Command::new(program);
        command.env_clear().env("FLURM_CONFIG_DIR", dir.path());
        let output = command.args(arguments.split(' ')).arg("--json").output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        keeps(name, &without_prose(&without_clock(&text)).replace(&me, "\"requester\": \"me\""));
    }
}

#[test]
fn the_words_keep_their_spelling() {
    use LoanPhase as P;
    use Outcome as O;
    let words = json!({
        "alert": [Alert::Overdue, Alert::Failed, Alert::Broken, Alert::Blocked, Alert::Paused],
        "outcome": [O::Booked, O::Extended, O::Returning, O::Cancelled, O::Kept, O::Unchanged, O::Shortened],
        "phase": [P::Home, P::Booked, P::Draining, P::InTransit, P::Lent, P::Returning, P::Unknown],
    });
    keeps("words", &format!("{words:#}\n"));
}
