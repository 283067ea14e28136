//! Loads a profile's nftables file, and undoes exactly the tables that it touched.
//!
//! A reboot forgets the rules by itself. The undoing is for a live switch, or an edited file.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use flurm_core::Span;
use flurm_core::ports::PortResult;
use serde::{Deserialize, Serialize};

use super::sources;
use crate::files::{self, Access, cannot};
use crate::{Layout, command};

const TIMEOUT: Span = Span::from_secs(30);

/// The text of each table, by its first words, such as `table inet filter`.
type Tables = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Loaded {
    rules: Option<Vec<u8>>,
    /// The tables that the rules made, changed or removed, as they were before.
    touched: BTreeMap<String, Option<String>>,
}

pub(super) fn check(file: &Path) -> PortResult<()> {
    command::run(nft(Some(file)).args(["--check", "--file"]).arg(file), TIMEOUT).map(drop)
}

pub(super) fn apply(layout: &Layout, file: Option<&Path>) -> PortResult<()> {
    let [record, script_path] = ["nftables.json", "switch.nft"].map(|it| layout.run_dir().join(it));
    let keep = |path: &Path, bytes: &[u8]| {
        files::write(path, bytes, Access::PRIVATE).map_err(cannot("write", path))
    };
    let rules = file.map(|file| sources::read(layout, file)).transpose()?.map(|it| it.bytes);
    let loaded = files::read(&record)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let loaded: Loaded = loaded.unwrap_or_default();
    if rules == loaded.rules {
        return Ok(());
    }

    let (mut site, mut script) = (tables()?, Vec::new());
    for (table, original) in loaded.touched {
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

    let now = tables()?;
    let touched = site.keys().chain(now.keys()).filter(|it| site.get(*it) != now.get(*it));
    let touched = touched.map(|table| (table.clone(), site.get(table).cloned())).collect();
    keep(&record, &serde_json::to_vec(&Loaded { rules, touched }).unwrap_or_default())
}

fn nft(file: Option<&Path>) -> Command {
    let mut nft = command::clean("nft");
    if let Some(directory) = file.and_then(Path::parent) {
        nft.arg("--includepath").arg(directory);
    }
    nft
}

fn tables() -> PortResult<Tables> {
    let listing = command::output(nft(None).args(["--stateless", "list", "ruleset"]), TIMEOUT)?;
    let (mut tables, mut current) = (Tables::new(), String::new());
    for line in listing.split_inclusive('\n').filter(|line| !line.starts_with('#')) {
        if let Some((head, _)) = line.split_once(" {").filter(|_| line.starts_with("table ")) {
            current = head.to_owned();
        }
        tables.entry(current.clone()).or_default().push_str(line);
    }
    Ok(tables)
}
