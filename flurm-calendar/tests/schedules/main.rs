//! Files as people and programs save them.

#![allow(clippy::unwrap_used, reason = "helpers of tests are test code too")]

mod calendars;
mod sheets;

use flurm_calendar::{ReadOptions, Schedule};
use flurm_core::booking::{End, Request, Start, Wanted};
use flurm_core::config::{Config, Source};
use flurm_core::{Timestamp, Zone, hostlist};

/// 2027-03-01 00:00 UTC.
const NOW: Timestamp = Timestamp::from_epoch(1_803_859_200);

/// Each booking as a line with its times in UTC, then each fault. The site is in Zurich.
fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Vec<String> {
    let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n[online]\ncluster=b\nserver=b\nfeatures=beam\n";
    let config = Config::parse(Source::new("ini", ini), None).unwrap();
    let zone =
        Zone::from_tzif(&std::fs::read("/usr/share/zoneinfo/Europe/Zurich").unwrap()).unwrap();
    match Schedule::read(bytes.as_ref(), &config, &zone, NOW, options) {
        Ok(Schedule { requests, faults, .. }) => {
            requests.iter().map(line).chain(faults.iter().map(ToString::to_string)).collect()
        }
        Err(error) => vec![error.to_string()],
    }
}

fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes, &ReadOptions::default())
}

fn line(request: &Request) -> String {
    let (Start::At(start), End::At(end)) = (request.start, request.end) else { unreachable!() };
    let nodes = match &request.wanted {
        Wanted::Named(nodes) => hostlist::fold(nodes),
        Wanted::Any(count, _) => count.to_string(),
        _ => unreachable!(),
    };
    let [start, end] = [start, end].map(|time| time.utc().format("%m-%d %R"));
    let (name, note) =
        (request.name.as_deref().unwrap(), request.note.as_deref().unwrap_or_default());
    format!("{name}|{}|{nodes}|{start}|{end}|{note}", request.to)
}

#[track_caller]
fn assert_has(lines: &[String], words: &[&str]) {
    assert_eq!(lines.len(), words.len(), "{lines:#?}");
    lines
        .iter()
        .zip(words)
        .for_each(|(line, words)| assert!(line.contains(words), "no '{words}' in {lines:#?}"));
}
