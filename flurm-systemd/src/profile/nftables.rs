//! Loads a profile's nftables file, and undoes exactly the tables that it touched.
//!
//! A reboot forgets the rules by itself. The undoing is for a live switch, or an edited file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use flurm_core::Span;
use flurm_core::ports::PortResult;
use flurm_os::Access;
use serde::{Deserialize, Serialize};

use super::sources;
use crate::files::{self, cannot};
use crate::{Layout, command, trust};

const TIMEOUT: Span = Span::from_secs(30);
/// nft's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;

/// The text of each table, by its first words, such as `table inet filter`.
type Tables = BTreeMap<String, String>;

/// Lines of a table, each with the head of its chain or set.
type Lines = BTreeSet<(String, String)>;

#[derive(Default, Serialize, Deserialize)]
struct Loaded {
    rules: Option<Vec<u8>>,
    /// The tables that the rules made, changed or removed, as they were before.
    touched: BTreeMap<String, Option<String>>,
    /// The lines that they added to each. They are in force while all of these are there.
    added: Option<BTreeMap<String, Lines>>,
}

pub(super) fn check(layout: &Layout, file: &Path) -> PortResult<()> {
    require_includes(file, &sources::refresh(layout, file, &[])?.bytes, MAX_INCLUDE_DEPTH)?;
    command::run(nft(Some(file)).args(["--check", "--file"]).arg(file), TIMEOUT).map(drop)
}

pub(super) fn apply(layout: &Layout, file: Option<&Path>) -> PortResult<()> {
    let [record, script_path] = ["nftables.json", "switch.nft"].map(|it| layout.run_dir().join(it));
    let keep = |path: &Path, bytes: &[u8]| {
        files::write(path, bytes, Access::PRIVATE).map_err(cannot("write", path))
    };
    let rules = file.map(|file| sources::read(layout, file, &[])).transpose()?.map(|it| it.bytes);
    let loaded = files::read(&record)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let loaded: Loaded = loaded.unwrap_or_default();
    if rules.is_none() && loaded.rules.is_none() {
        return Ok(());
    }
    let present = lines_of(&tables(Detail::Terse)?);
    let missing = |table: &String, lines: &Lines| {
        lines.iter().filter(|line| !present.get(table).is_some_and(|it| it.contains(line))).count()
    };
    let is_whole = |added: &BTreeMap<_, _>| added.iter().all(|(name, it)| missing(name, it) == 0);
    if rules == loaded.rules && loaded.added.as_ref().is_some_and(is_whole) {
        return Ok(());
    }
    if let Some((file, rules)) = file.zip(rules.as_ref()) {
        require_includes(file, rules, MAX_INCLUDE_DEPTH)?;
    }

    let (mut site, mut script) = (tables(Detail::Whole)?, Vec::new());
    for (table, original) in loaded.touched {
        // The site has loaded this table anew, and that is now the one to give back.
        let lines = loaded.added.as_ref().and_then(|added| added.get(&table));
        if lines.is_some_and(|it| !it.is_empty() && missing(&table, it) == it.len()) {
            continue;
        }
        // Declaring it first lets the deletion succeed if it is gone.
        let undo = format!("{table}\ndelete {table}\n{}", original.as_deref().unwrap_or_default());
        script.extend(undo.into_bytes());
        match original {
            Some(text) => site.insert(table, text),
            None => site.remove(&table),
        };
    }
    script.extend(rules.iter().flatten());
    keep(&script_path, &script)?;
    // One file is one transaction: no packet meets half of the rules.
    command::run(nft(file).arg("--file").arg(&script_path), TIMEOUT)?;

    let now = tables(Detail::Whole)?;
    let touched = site.keys().chain(now.keys()).filter(|it| site.get(*it) != now.get(*it));
    let touched: BTreeMap<_, _> = touched.map(|it| (it.clone(), site.get(it).cloned())).collect();
    let (before, mut added) = (lines_of(&site), lines_of(&now));
    let terse = lines_of(&tables(Detail::Terse)?);
    added.retain(|table, _| touched.contains_key(table));
    for (table, lines) in &mut added {
        let is_in = |tables: &BTreeMap<String, Lines>, line: &_| {
            tables.get(table).is_some_and(|it| it.contains(line))
        };
        lines.retain(|line| is_in(&terse, line) && !is_in(&before, line));
    }
    // Rules that seem to add nothing may have been flushed meanwhile, so they are loaded again.
    let is_known = !added.is_empty() || (rules == loaded.rules && loaded.added.is_none());
    let loaded = Loaded { rules, touched, added: is_known.then_some(added) };
    keep(&record, &serde_json::to_vec(&loaded).unwrap_or_default())
}

/// nft reads the included files as root too.
fn require_includes(file: &Path, rules: &[u8], depth: usize) -> PortResult<()> {
    let text = String::from_utf8_lossy(rules);
    let names = text.lines().filter_map(|it| it.trim().strip_prefix("include")?.split('"').nth(1));
    for path in names.map(|name| file.with_file_name("").join(name)) {
        trust::require(&path, &[])?;
        for included in matching(&path).iter().filter(|_| depth > 0) {
            trust::require(included, &[])?;
            require_includes(file, &files::read(included)?.unwrap_or_default(), depth - 1)?;
        }
    }
    Ok(())
}

fn matching(pattern: &Path) -> Vec<PathBuf> {
    let paths = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
    paths.filter(|path| path.is_file()).collect()
}

fn nft(file: Option<&Path>) -> Command {
    let mut nft = flurm_os::clean_command("nft");
    if let Some(directory) = file.and_then(Path::parent) {
        nft.arg("--includepath").arg(directory);
    }
    nft
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Whole,
    /// Without the elements of sets, which come and go.
    Terse,
}

fn lines_of(tables: &Tables) -> BTreeMap<String, Lines> {
    let lines = |text: &str| {
        let (mut lines, mut head) = (Lines::new(), "");
        for line in text.lines() {
            if line.starts_with("\t\t") {
                lines.insert((head.to_owned(), line.trim().to_owned()));
            } else {
                head = line.trim();
            }
        }
        lines
    };
    tables.iter().map(|(name, text)| (name.clone(), lines(text))).collect()
}

fn tables(detail: Detail) -> PortResult<Tables> {
    let mut nft = nft(None);
    nft.args((detail == Detail::Terse).then_some("--terse"));
    let listing = command::output(nft.args(["--stateless", "list", "ruleset"]), TIMEOUT)?;
    let (mut tables, mut current) = (Tables::new(), String::new());
    for line in listing.split_inclusive('\n').filter(|line| !line.starts_with('#')) {
        if let Some((head, _)) = line.split_once(" {").filter(|_| line.starts_with("table ")) {
            current = head.to_owned();
        }
        tables.entry(current.clone()).or_default().push_str(line);
    }
    Ok(tables)
}
