//! Reads clusters.ini.

use ini::{Ini, ParseOption, Properties};

use super::{Access, Cluster, ConfigError, Server, Source};
use crate::names::{DISKLESS_FEATURE, ENROLLED_FEATURE};
use crate::text::did_you_mean;
use crate::{ClusterId, Feature, printable};

const KEYS: [&str; 3] = ["cluster", "server", "features"];
const DEFAULT_PORT: u16 = 6817;

pub(super) fn parse(source: Source<'_>) -> Result<Vec<Cluster>, ConfigError> {
    // rust-ini takes an indented comment for a key, and a comment after a value for a part of it.
    let mut code = Vec::new();
    let text = source.text()?;
    for (number, line) in (1..).zip(text.lines()) {
        let line = without_comment(line, source.is_accepted);
        let line = line.map_err(|problem| source.error_at(number, problem))?.trim();
        // rust-ini would join it to the next line, and make one name of two.
        if line.ends_with('\\') {
            return Err(source.error_at(number, "it ends with '\\': put the value on one line"));
        }
        // rust-ini would read on to the next ']'.
        if line.starts_with('[') && !line.contains(']') {
            return Err(source.error_at(number, "a section header must end with ']'"));
        }
        code.push(line);
    }
    let options = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    let ini = Ini::load_from_str_opt(code.join("\n").trim_end(), options).map_err(|error| {
        source.error_at(error.line, not_an_entry(code.get(error.line - 1).unwrap_or(&"")))
    })?;

    let mut clusters = Vec::new();
    for (name, entries) in &ini {
        check_keys(entries).map_err(|problem| match name {
            Some(name) => source.error(format!("[{}]: {problem}", printable(name))),
            None => source.error(problem),
        })?;
        if let Some(name) = name {
            clusters.push(cluster(name, entries, &clusters, source)?);
        } else if let Some((key, _)) = entries.iter().next() {
            return Err(source.error(format!("'{key}' must come after a [section] header")));
        }
    }
    if clusters.len() < 2 {
        return Err(source.error(
            "two or more clusters are needed, each a [section] with cluster, server and features",
        ));
    }
    Ok(clusters)
}

fn not_an_entry(line: &str) -> String {
    format!("expected 'key = value' or '[section]', found '{}'", printable(line))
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

fn check_keys(entries: &Properties) -> Result<(), String> {
    let is_known = |key: &str| KEYS.iter().any(|known| known.eq_ignore_ascii_case(key));
    let Some((key, _)) = entries.iter().find(|(key, _)| !is_known(key)) else { return Ok(()) };
    // To rust-ini, a line without '=' is the beginning of the next line's key.
    if let Some((line, _)) = key.split_once('\n') {
        return Err(not_an_entry(line));
    }
    let (hint, known) = (did_you_mean(key, KEYS), KEYS.join(", "));
    Err(format!("unknown key '{}'{hint}; the keys are {known}", printable(key)))
}

fn cluster(
    name: &str,
    entries: &Properties,
    earlier: &[Cluster],
    source: Source<'_>,
) -> Result<Cluster, ConfigError> {
    let id: ClusterId = name.parse().map_err(|error| source.error(error))?;
    if earlier.iter().any(|cluster| cluster.id == id) {
        return Err(source.error(format!("[{id}] is there twice: merge the two, or rename one")));
    }
    let in_key = |key: &'static str| {
        let id = &id;
        move |problem: String| source.error(format!("[{id}] {key}: {problem}"))
    };
    let read = |key| words(entries, key).map_err(in_key(key));
    Ok(Cluster {
        slurm_name: slurm_name(&read("cluster")?, earlier).map_err(in_key("cluster"))?,
        servers: servers(&read("server")?).map_err(in_key("server"))?,
        features: features(&read("features")?, earlier).map_err(in_key("features"))?,
        access: Access::default(),
        file: source.path.to_owned(),
        id,
    })
}

/// The items of a key's value, which commas or spaces separate.
fn words(entries: &Properties, key: &str) -> Result<Vec<String>, String> {
    let mut values = entries.iter().filter(|(written, _)| written.eq_ignore_ascii_case(key));
    let (_, value) = values.next().ok_or_else(|| format!("it is missing: add a line {key}=..."))?;
    if values.next().is_some() {
        return Err("it is there twice: keep one, with commas between values".into());
    }
    let words: Vec<_> = value
        .split(|c: char| c == ',' || c.is_whitespace())
        .map(|word| word.trim_matches(['"', '\'']).to_owned())
        .filter(|word| !word.is_empty())
        .collect();
    // A host name may end with a dot. Any other name that does was meant without it.
    match words.iter().find(|word| key != "server" && word.ends_with('.')) {
        Some(word) => Err(format!("'{}' ends with a dot: remove it", printable(word))),
        None if words.is_empty() => Err("it has no value".into()),
        None => Ok(words),
    }
}

fn slurm_name(words: &[String], earlier: &[Cluster]) -> Result<String, String> {
    let [word] = words else {
        return Err("it takes one name: the ClusterName in slurm.conf".into());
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
        if [ENROLLED_FEATURE, DISKLESS_FEATURE].contains(&word.as_str()) {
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
