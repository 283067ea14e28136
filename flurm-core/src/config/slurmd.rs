//! What slurmd announces in one cluster, where that differs from the node's own options.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{NodeName, hostlist, printable};

/// Flurm sets these for each place.
const RESERVED_KEYS: [&str; 5] = ["Feature", "Features", "NodeName", "State", "Reason"];
/// Options that say where the node belongs and what it is called, with what to use in their place.
const RESERVED_OPTIONS: [(&str, &str); 6] = [
    ("--conf", "slurmd_conf"),
    ("--conf-server", "server in clusters.ini"),
    ("--ca-cert-file", "tls_ca"),
    ("-N", "SLURMD_OPTIONS on the node"),
    ("-f", "the controller's configless files"),
    ("-F", "-Z in SLURMD_OPTIONS on the node"),
];

/// The `Key=value` words of `slurmd --conf`. Letter case does not count in a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeConf(Vec<String>);

impl NodeConf {
    /// Splits at the spaces that are outside double quotes, and keeps the quotes for Slurm.
    pub fn parse(text: &str) -> Self {
        let mut in_quotes = false;
        let separates = |c: char| {
            in_quotes ^= c == '"';
            c.is_whitespace() && !in_quotes
        };
        Self(text.split(separates).filter(|word| !word.is_empty()).map(str::to_owned).collect())
    }

    /// The items of the last value that any of `keys` has, if one is set.
    pub fn list(&self, keys: &[&str]) -> Option<impl Iterator<Item = &str> + use<'_>> {
        let value = self.0.iter().rev().find_map(|word| value_of(word, keys))?;
        Some(value.trim_matches('"').split(',').filter(|item| !item.is_empty()))
    }

    /// Puts each of `changes` in place of the setting with its key. `Key=` only removes that.
    #[must_use]
    pub fn with(mut self, changes: &Self) -> Self {
        for change in &changes.0 {
            let (key, value) = change.split_once('=').unwrap_or((change, ""));
            self.0.retain(|word| value_of(word, &[key]).is_none());
            self.0.extend((!value.is_empty()).then(|| change.clone()));
        }
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn followed_by(mut self, more: &Self) -> Self {
        self.0.extend(more.0.iter().cloned());
        self
    }
}

impl fmt::Display for NodeConf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

impl Serialize for NodeConf {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

fn value_of<'a>(word: &'a str, keys: &[&str]) -> Option<&'a str> {
    let (key, value) = word.split_once('=')?;
    keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(key)).then_some(value)
}

/// One entry of a cluster's `nodes`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NodeGroup {
    #[serde(deserialize_with = "node_names", serialize_with = "as_hostlist")]
    pub(super) names: BTreeSet<NodeName>,
    #[serde(deserialize_with = "conf_changes")]
    pub(super) slurmd_conf: NodeConf,
}

fn as_hostlist<S: Serializer>(names: &BTreeSet<NodeName>, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(&hostlist::fold(names))
}

fn node_names<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeSet<NodeName>, D::Error> {
    hostlist::expand(&String::deserialize(input)?)
        .map(BTreeSet::from_iter)
        .map_err(de::Error::custom)
}

pub(super) fn conf_changes<'de, D: Deserializer<'de>>(input: D) -> Result<NodeConf, D::Error> {
    let conf = NodeConf::parse(&String::deserialize(input)?);
    conf.0.iter().try_for_each(|word| check_change(word)).map_err(de::Error::custom)?;
    Ok(conf)
}

fn check_change(word: &str) -> Result<(), String> {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric());
    let is_whole = word.matches('"').count().is_multiple_of(2) && !word.contains(char::is_control);
    if !is_whole || !word.split_once('=').is_some_and(|(key, _)| is_key(key)) {
        return Err(format!("'{}' is not a setting such as Weight=10", printable(word)));
    }
    match value_of(word, &RESERVED_KEYS) {
        Some(_) => Err(format!("remove '{}': Flurm sets that for each place", printable(word))),
        None => Ok(()),
    }
}

pub(super) fn more_options<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let words = Vec::<String>::deserialize(input)?;
    words.iter().try_for_each(|word| check_option(word)).map_err(de::Error::custom)?;
    Ok(words)
}

fn check_option(word: &str) -> Result<(), String> {
    if word.contains(char::is_control) || (word.starts_with('-') && name_of(word).contains(' ')) {
        return Err(format!("'{}' is not one word: write [\"-d\", \"PATH\"]", printable(word)));
    }
    let is_given = |option: &str| match option.starts_with("--") {
        true => name_of(word) == option,
        false => word.starts_with(option),
    };
    match RESERVED_OPTIONS.iter().find(|(option, _)| is_given(option)) {
        Some((option, instead)) => Err(format!("remove {option}, and use {instead}")),
        None => Ok(()),
    }
}

fn name_of(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}
