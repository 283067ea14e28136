//! What the probes need from slurm.conf, and the private config that they run with.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Obstacle;

/// What decides whether slurmctld believes a client.
const CLIENT_KEYS: [&str; 9] = [
    "ClusterName",
    "SlurmUser",
    "AuthType",
    "AuthInfo",
    "CommunicationParameters",
    "HashPlugin",
    "PluginDir",
    "TLSType",
    "TLSParameters",
];
const OTHER_KEYS: [&str; 3] = ["SlurmctldHost", "SlurmctldPort", "StateSaveLocation"];
const DEFAULT_PORT: u16 = 6817;
const DEFAULT_STATE_DIRECTORY: &str = "/var/spool";
/// Also ends an `Include` cycle.
const MAX_FILES: usize = 64;

/// What the probes need from slurm.conf.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlurmConfig {
    /// SlurmctldPort.
    pub port: u16,
    /// StateSaveLocation, with its symbolic links resolved.
    pub state_directory: String,
    /// The lines that a client needs in order to be believed.
    pub settings: Vec<String>,
}

impl SlurmConfig {
    /// A slurm.conf for a client beside slurmctld. It involves no DNS, Service or shared disk.
    pub fn for_loopback(&self, message_timeout_seconds: u64) -> String {
        // Slurm resolves only the address families that the pod has, and /etc/hosts has both.
        let address = if self.has_ipv6() { "localhost" } else { "127.0.0.1" };
        format!(
            "{}\nSlurmctldHost=localhost({address})\nSlurmctldPort={}\nMessageTimeout={}",
            self.settings.join("\n"),
            self.port,
            message_timeout_seconds
        )
    }

    /// Whether slurmctld listens on IPv6.
    pub fn has_ipv6(&self) -> bool {
        let mut lines = self.settings.iter().map(|line| line.to_lowercase());
        lines
            .any(|line| line.starts_with("communicationparameters=") && line.contains("enableipv6"))
    }

    pub(crate) fn probes_like(&self, other: &Self) -> bool {
        self.port == other.port && self.settings == other.settings
    }
}

/// Parses slurm.conf, asking its caller for each file in turn.
#[derive(Debug)]
pub struct ConfigReader {
    directory: PathBuf,
    pending: VecDeque<Item>,
    values: BTreeMap<&'static str, String>,
    hosts: Vec<String>,
    files: usize,
}

#[derive(Debug)]
enum Item {
    Include(String),
    Setting(&'static str, String),
}

impl ConfigReader {
    /// Starts at the slurm.conf with this path.
    pub fn new(path: &str) -> Self {
        let path = Path::new(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self {
            directory: path.parent().unwrap_or(path).to_owned(),
            pending: [Item::Include(name)].into(),
            values: BTreeMap::new(),
            hosts: Vec::new(),
            files: 0,
        }
    }

    /// The path of the file to [`feed`](Self::feed) next, until there is none.
    pub fn next_file(&mut self) -> Result<Option<String>, Obstacle> {
        while let Some(item) = self.pending.pop_front() {
            match item {
                Item::Setting("SlurmctldHost", host) => self.hosts.push(host),
                Item::Setting(key, value) => drop(self.values.insert(key, value)),
                Item::Include(_) if self.files == MAX_FILES => {
                    return Err(unusable(&format!("includes over {MAX_FILES} files")));
                }
                Item::Include(path) => {
                    self.files += 1;
                    let cluster = self.values.get("ClusterName").map(|name| name.to_lowercase());
                    let path = path.replace("%c", &cluster.unwrap_or_default());
                    return Ok(Some(self.directory.join(path).to_string_lossy().into_owned()));
                }
            }
        }
        Ok(None)
    }

    /// Takes in the text of the file last asked for.
    pub fn feed(&mut self, text: &str) {
        let (mut items, mut line) = (VecDeque::new(), String::new());
        for part in text.trim_start_matches('\u{feff}').lines().chain([""]) {
            let part = without_comment(part).trim_end();
            line.push_str(part.strip_suffix('\\').unwrap_or(part));
            if !part.ends_with('\\') {
                parse_line(&line, &mut items);
                line.clear();
            }
        }
        items.append(&mut self.pending);
        self.pending = items;
    }

    /// The last value so far of `SlurmctldPort`, or of a key that clients need.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Every `SlurmctldHost` so far.
    pub fn controller_hosts(&self) -> &[String] {
        &self.hosts
    }

    /// What all the files add up to.
    pub fn finish(mut self) -> Result<SlurmConfig, Obstacle> {
        // Slurm insists on it too, so this file is not the one, or is still being written.
        if !self.values.contains_key("ClusterName") {
            return Err(unusable("has no ClusterName"));
        }
        let port = match self.values.remove("SlurmctldPort") {
            None => DEFAULT_PORT,
            Some(range) => (range.split('-').next().and_then(|first| first.parse().ok()))
                .ok_or_else(|| unusable(&format!("has SlurmctldPort={range:?}, not a port")))?,
        };
        let state_directory = self.values.remove("StateSaveLocation");
        Ok(SlurmConfig {
            port,
            state_directory: state_directory.unwrap_or_else(|| DEFAULT_STATE_DIRECTORY.to_owned()),
            settings: self.values.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect(),
        })
    }
}

fn without_comment(line: &str) -> &str {
    let mut hashes = line.match_indices('#').map(|(index, _)| &line[..index]);
    hashes.find(|before| !before.ends_with('\\')).unwrap_or(line)
}

fn parse_line(line: &str, items: &mut VecDeque<Item>) {
    if let Some((word, path)) = line.trim().split_once(char::is_whitespace)
        && word.eq_ignore_ascii_case("include")
    {
        return items.push_back(Item::Include(path.trim().to_owned()));
    }
    let mut rest = line;
    while let Some((key, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => after.split_once(char::is_whitespace).unwrap_or((after, "")),
        };
        let mut known = CLIENT_KEYS.into_iter().chain(OTHER_KEYS);
        let key = known.find(|known| known.eq_ignore_ascii_case(key.trim()));
        items.extend(key.map(|key| Item::Setting(key, value.to_owned())));
        rest = after;
    }
}

fn unusable(why: &str) -> Obstacle {
    Obstacle::CannotProbe(format!("slurm.conf {why}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<SlurmConfig, Obstacle> {
        let mut reader = ConfigReader::new(files[0].0);
        while let Some(path) = reader.next_file()? {
            reader.feed(files.iter().find(|(name, _)| *name == path).map_or("", |(_, text)| text));
        }
        reader.finish()
    }

    #[test]
    fn only_what_a_client_needs_is_copied() {
        let text = "ClusterName=a\nSlurmctldHost=c(svc)\nSlurmUser=slurm\nSlurmctldPort=7000-7003\n\
                    AuthInfo=socket=/run/m\nStateSaveLocation=/state\nNodeName=n[1-9] CPUs=4";
        let config = read(&[("/etc/slurm.conf", text)]).unwrap();
        assert_eq!(config.state_directory, "/state");
        assert_eq!(
            config.for_loopback(30),
            "AuthInfo=\"socket=/run/m\"\nClusterName=\"a\"\nSlurmUser=\"slurm\"\n\
             SlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort=7000\nMessageTimeout=30"
        );
    }

    #[test]
    fn with_ipv6_the_loopback_address_is_left_to_the_pod() {
        let text = "ClusterName=a\ncommunicationparameters=DisableIPv4,enableIPv6";
        assert!(
            read(&[("/s.conf", text)]).unwrap().for_loopback(1).contains("localhost(localhost)")
        );
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read(&[("/s.conf", "ClusterName=a\nSlurmUser=slurm\n")]);
        for text in [
            "\u{feff}clustername = a # ours\r\n\r\n  SLURMUSER=\"slurm\"\r\n#SlurmUser=root",
            "ClusterName=a \\\n SlurmUser=slurm\\",
            "SlurmUser=root\nClusterName=a\tSlurmUser=slurm",
        ] {
            assert_eq!(read(&[("/s.conf", text)]), clean, "{text:?}");
        }
    }

    #[test]
    fn includes_are_read_in_place() {
        let config = read(&[
            ("/etc/slurm.conf", "ClusterName=A\ninclude %c.conf\nSlurmctldPort=2"),
            ("/etc/a.conf", "SlurmctldPort=1\nInclude /other/b.conf"),
            ("/other/b.conf", "StateSaveLocation=/b"),
        ]);
        assert_eq!(
            config.map(|config| (config.port, config.state_directory)),
            Ok((2, "/b".into()))
        );
    }

    #[test]
    fn an_unusable_file_is_named_as_such() {
        for (text, why) in [
            ("", "no ClusterName"),
            ("Include s.conf", "over 64 files"),
            ("ClusterName=a SlurmctldPort=99999", "not a port"),
        ] {
            let error = read(&[("/s.conf", text)]).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }

    proptest! {
        #[test]
        fn no_text_adds_a_line_to_the_private_config(text in "[a=\"#\\\\ \r\né]{0,30}") {
            let config = read(&[("/s.conf", &format!("ClusterName={text}"))]);
            prop_assert!(config.iter().flat_map(|c| &c.settings).all(|line| !line.contains('\n')));
        }
    }
}
