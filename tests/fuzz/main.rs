//! Gives any bytes to every reader of outside text. None may panic, hang or contradict itself.

#![no_main]

// The parsers are private to their crate.
#[allow(dead_code)]
#[path = "../../flurm-slurm/src/parse/mod.rs"]
mod parse;

use std::collections::BTreeSet;

use flurm_calendar::{ReadOptions, Schedule};
use flurm_core::booking::{Constraint, GresWish};
use flurm_core::config::{Config, Source};
use flurm_core::{Span, Timestamp, Zone, hostlist, trigger};

const INI: &[u8] = include_bytes!("../../examples/config/clusters.ini");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    config_files(bytes);
    schedules(bytes);
    let text = String::from_utf8_lossy(bytes);
    arguments(&text);
    slurm_output(&text);
});

fn read(ini: &[u8], toml: &[u8]) -> Option<Config> {
    Config::parse(Source::new("ini", ini), Some(Source::new("toml", toml))).ok()
}

fn config_files(bytes: &[u8]) {
    for config in [read(bytes, b""), read(INI, bytes)].into_iter().flatten() {
        let (ini, toml) = config.describe();
        let again = read(ini.as_bytes(), toml.as_bytes()).map(|again| again.describe());
        assert_eq!(again, Some((ini, toml)));
        trigger::destination(&String::from_utf8_lossy(bytes), &config);
    }
}

fn schedules(bytes: &[u8]) {
    let (config, now) = (read(INI, b"").unwrap(), Timestamp::from_epoch(1_800_000_000));
    let as_a_row = [b"name,feature,nodes,end,start\na,main,n1,2027-03-05 08:00,", bytes].concat();
    let event = b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270304T080000\nDURATION:PT1H\n";
    let in_an_event = [event, bytes, b"\nEND:VEVENT\nEND:VCALENDAR\n"].concat();
    for file in [bytes, &as_a_row, &in_an_event] {
        drop(Schedule::read(file, &config, &Zone::utc(), now, &ReadOptions::default()));
    }
}

fn arguments(text: &str) {
    if let Ok(nodes) = hostlist::expand(text) {
        let again = hostlist::expand(&hostlist::fold(&nodes)).map(BTreeSet::from_iter);
        assert_eq!(again, Ok(BTreeSet::from_iter(nodes)));
    }
    let (zone, now) = (Zone::utc(), Timestamp::from_epoch(1_800_000_000));
    drop(zone.parse(text, now, now).map(|time| zone.show(time)));
    drop((text.parse::<Span>(), text.parse::<Constraint>(), text.parse::<GresWish>()));
}

fn slurm_output(text: &str) {
    drop((parse::nodes(text), parse::reservations(text), parse::jobs(text)));
    drop((parse::outline(text), parse::job_runs(text)));
    drop(parse::waiting_jobs(text, parse::Sharing::Exclusive));
    drop((parse::partitions(text), parse::settings(text), parse::controller_time(text)));

    // Whatever one line of free text holds, the fields that Slurm fills in keep their values.
    if text.contains('\n') {
        return;
    }
    let line =
        format!("NodeName=n1 State=IDLE+DRAIN AllocTRES= Reason={text} [root@1] Comment={text}\n");
    let nodes = parse::nodes(&line).unwrap();
    assert!(
        nodes.len() == 1 && nodes[0].name.as_str() == "n1" && nodes[0].state == ["IDLE", "DRAIN"]
    );
    let fields = "StartTime=5 EndTime=9 Nodes=n1 Flags= MaxStartDelay=(null)";
    let read =
        parse::reservations(&format!("ReservationName=r {fields} Comment={text}\n")).unwrap();
    assert!(read.len() == 1 && read[0].name == "r" && read[0].start.epoch() == 5);
    // Only a name that holds a whole record, comment and all, cannot be told from that record.
    if !(text.contains(" MaxStartDelay=") && text.contains("Comment=")) {
        let read = parse::reservations(&format!("ReservationName={text} {fields}\n")).unwrap();
        assert!(read.len() == 1 && read[0].name == text && read[0].start.epoch() == 5);
    }
}
