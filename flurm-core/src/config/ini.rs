//! Reads clusters.ini.
//!
//! rust-ini keeps no line numbers, and takes an indented comment for a key. So comments are cut off
//! here, and it is given one line at a time.

use std::collections::BTreeMap;

use ini::{Ini, ParseOption};

use super::{Access, Cluster, ConfigError, Server, Source};
use crate::names::ENROLLED_FEATURE;
use crate::text::did_you_mean;
use crate::{ClusterId, Feature, printable};

const KEYS: [&str; 3] = ["cluster", "server", "features"];
const DEFAULT_PORT: u16 = 6817;

struct Section {
    id: ClusterId,
    line: usize,
    entries: BTreeMap<&'static str, Entry>,
}

struct Entry {
    line: usize,
    words: Vec<String>,
}

pub(super) fn parse(source: Source<'_>) -> Result<Vec<Cluster>, ConfigError> {
    let mut sections = Vec::new();
    for (line, text) in (1..).zip(source.text()?.lines()) {
        let code = without_comment(text, source.is_accepted);
        code.and_then(|code| read_line(code.trim(), line, &mut sections))
            .map_err(|message| source.error_at(line, message))?;
    }
    let mut clusters: Vec<Cluster> = Vec::new();
    for section in &sections {
        clusters.push(cluster(section, &clusters, source)?);
    }
    if clusters.len() < 2 {
        return Err(source.error(
            "two or more clusters are needed, each a [section] with cluster, server and features",
        ));
    }
    Ok(clusters)
}

fn read_line(text: &str, line: usize, sections: &mut Vec<Section>) -> Result<(), String> {
    if text.is_empty() {
        return Ok(());
    }
    let options = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    let parsed = Ini::load_from_str_opt(text, options).map_err(|_| {
        format!("expected 'key = value' or '[section]', found '{}'", printable(text))
    })?;
    for (name, entries) in &parsed {
        name.map_or(Ok(()), |name| open_section(name, line, sections))?;
        entries.iter().try_for_each(|(key, value)| add_entry(key, value, line, sections))?;
    }
    Ok(())
}

fn open_section(name: &str, line: usize, sections: &mut Vec<Section>) -> Result<(), String> {
    let id: ClusterId = name.parse().map_err(|error| format!("{error}"))?;
    if let Some(first) = sections.iter().find(|section| section.id == id) {
        let first = first.line;
        return Err(format!("[{id}] is already on line {first}: merge the two, or rename one"));
    }
    sections.push(Section { id, line, entries: BTreeMap::new() });
    Ok(())
}

fn add_entry(key: &str, value: &str, line: usize, sections: &mut [Section]) -> Result<(), String> {
    let key = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key)).ok_or_else(|| {
        format!(
            "unknown key '{}'{}; the keys are {}",
            printable(key),
            did_you_mean(key, KEYS),
            KEYS.join(", ")
        )
    })?;
    let section =
        sections.last_mut().ok_or_else(|| format!("'{key}' must come after a [section] header"))?;
    let words: Vec<_> = value
        .split(|c: char| c == ',' || c.is_whitespace())
        .map(|word| word.trim_matches(['"', '\'']).to_owned())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return Err(format!("'{key}' has no value"));
    }
    // A host name may end with a dot. Any other name that does was meant without it.
    if let Some(word) = words.iter().find(|word| key != "server" && word.ends_with('.')) {
        return Err(format!("'{}' ends with a dot: remove it", printable(word)));
    }
    match section.entries.insert(key, Entry { line, words }) {
        Some(first) => Err(format!(
            "'{key}' is already on line {}: keep one, with commas between values",
            first.line
        )),
        None => Ok(()),
    }
}

fn without_comment(text: &str, is_accepted: bool) -> Result<&str, String> {
    let Some((before, after)) = text.split_once(['#', ';']) else { return Ok(text) };
    // In `features=a; b` a list is likelier than a comment, and dropping `b` would go unseen.
    let is_word = |c: char| c.is_alphanumeric() || "_\"'[]".contains(c);
    let key = before.split(['=', ':']).next().unwrap_or_default().trim();
    let is_list = ["server", "features"].iter().any(|list| list.eq_ignore_ascii_case(key));
    let goes_on = match is_list {
        true => {
            before.ends_with(|c: char| !c.is_whitespace())
                && after.trim_start().starts_with(is_word)
        }
        false => {
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)
        }
    };
    if goes_on && !is_accepted && text[before.len()..].starts_with(';') {
        return Err(
            "';' inside a value: separate values with commas, or put a space before a comment"
                .into(),
        );
    }
    Ok(before)
}

fn cluster(
    section: &Section,
    earlier: &[Cluster],
    source: Source<'_>,
) -> Result<Cluster, ConfigError> {
    let entry = |key: &str| {
        let missing = || {
            source.error_at(
                section.line,
                format!("[{}] has no '{key}': add a line {key}=...", section.id),
            )
        };
        section.entries.get(key).ok_or_else(missing)
    };
    let (name, server, listed) = (entry("cluster")?, entry("server")?, entry("features")?);
    Ok(Cluster {
        id: section.id.clone(),
        slurm_name: slurm_name(&name.words, earlier)
            .map_err(|message| source.error_at(name.line, message))?,
        servers: servers(&server.words).map_err(|message| source.error_at(server.line, message))?,
        features: features(&listed.words, earlier)
            .map_err(|message| source.error_at(listed.line, message))?,
        access: Access::default(),
        location: source.location(listed.line),
    })
}

fn slurm_name(words: &[String], earlier: &[Cluster]) -> Result<String, String> {
    let [word] = words else {
        return Err("'cluster' takes one name: the ClusterName in slurm.conf".into());
    };
    let name = word.parse::<ClusterId>().map_err(|error| error.to_string())?.to_string();
    match earlier.iter().find(|cluster| cluster.slurm_name == name) {
        Some(twin) => Err(format!(
            "[{}] is already the cluster '{name}': list all its features there",
            twin.id
        )),
        None => Ok(name),
    }
}

fn servers(words: &[String]) -> Result<Vec<Server>, String> {
    let servers = words.iter().map(|word| Server::parse(word)).collect::<Result<Vec<_>, _>>()?;
    let port = |server: &Server| server.port.unwrap_or(DEFAULT_PORT);
    if servers.windows(2).any(|pair| port(&pair[0]) != port(&pair[1])) {
        return Err("a cluster has one SlurmctldPort: give every server the same port".into());
    }
    Ok(servers)
}

fn features(words: &[String], earlier: &[Cluster]) -> Result<Vec<Feature>, String> {
    let mut features = Vec::new();
    for word in words {
        let feature = word.parse::<Feature>().map_err(|error| error.to_string())?;
        if word == ENROLLED_FEATURE {
            return Err(format!("the feature '{word}' marks enrolled nodes: choose another name"));
        }
        if features.contains(&feature) {
            return Err(format!("the feature '{feature}' is listed twice: remove one"));
        }
        if let Some(owner) = earlier.iter().find(|cluster| cluster.features.contains(&feature)) {
            return Err(format!(
                "the feature '{feature}' already belongs to [{}]: rename one of them",
                owner.id
            ));
        }
        features.push(feature);
    }
    Ok(features)
}
