//! slurmd's command line: the site's, and the same for another place.

use std::fmt;

use flurm_core::config::Place;
use flurm_core::ports::{PortError, PortResult};
use flurm_core::slurm::{ENROLLED_FEATURE, OUR_PREFIX};
use flurm_core::{Feature, NodeName, printable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    /// The `Key=value` words of `--conf`.
    conf: Vec<String>,
    conf_server: Option<String>,
    others: Vec<String>,
}

impl Options {
    pub(super) fn parse(text: &str) -> PortResult<Self> {
        let mut words = shlex::split(text)
            .ok_or_else(|| {
                refusal(&format!("has a quote that is not closed: {}", printable(text)))
            })?
            .into_iter();
        let mut options = Self::default();
        while let Some(word) = words.next() {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(a, b)| (a, Some(b)));
            let mut argument = || attached.map(str::to_owned).or_else(|| words.next());
            match name {
                "--conf" => options.conf = settings(&argument().unwrap_or_default()),
                "--conf-server" => options.conf_server = argument(),
                _ => options.others.push(word),
            }
        }
        Ok(options)
    }

    pub(crate) fn check_movable(&self, node: &NodeName) -> PortResult<()> {
        let has_flag = |word: &String| {
            word.strip_prefix('-')
                .is_some_and(|flags| !flags.starts_with('-') && flags.contains('Z'))
        };
        if !self.others.iter().any(has_flag) {
            return Err(refusal(
                "lacks -Z, and only a dynamic node can move: take the node out of slurm.conf, and \
                 start slurmd with -Z --conf Feature=FEATURE --conf-server CONTROLLER",
            ));
        }
        let named = self.others.iter().enumerate().find_map(|(index, word)| {
            let attached = Some(word.strip_prefix("-N")?).filter(|name| !name.is_empty());
            attached.or(self.others.get(index + 1).map(String::as_str))
        });
        match named.filter(|name| *name != node.as_str()) {
            Some(name) => Err(refusal(&format!(
                "names the node '{}', and Flurm knows it by its host name, {node}: remove -N",
                printable(name)
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = &str> {
        self.list(&["Feature", "Features"])
    }

    pub(crate) fn gres(&self) -> Vec<String> {
        self.list(&["Gres"]).map(str::to_owned).collect()
    }

    fn list(&self, keys: &[&str]) -> impl Iterator<Item = &str> {
        let value = self.conf.iter().rev().find_map(|setting| value_of(setting, keys));
        value.unwrap_or_default().trim_matches('"').split(',').filter(|item| !item.is_empty())
    }

    /// The same node at `place`, and at none of the other `places`. A new record is born drained.
    pub(crate) fn for_place(&self, place: Place<'_>, places: &[Feature]) -> Self {
        let ours = [place.feature.as_str(), ENROLLED_FEATURE];
        let is_the_sites =
            |name: &&str| !ours.contains(name) && places.iter().all(|it| it.as_str() != *name);
        let features: Vec<_> =
            ours.into_iter().chain(self.features().filter(is_the_sites)).collect();

        let mut conf = self.conf.clone();
        conf.retain(|it| value_of(it, &["Feature", "Features", "State", "Reason"]).is_none());
        conf.push(format!("Feature={}", features.join(",")));
        conf.extend(["State=DRAIN".into(), format!("Reason=\"{OUR_PREFIX} arriving\"")]);
        Self { conf, conf_server: Some(place.cluster.server_list()), others: self.others.clone() }
    }
}

/// The options as systemd splits them again.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conf = self.conf.join(" ");
        let server = self.conf_server.iter().flat_map(|server| ["--conf-server", server]);
        let words = self.others.iter().map(String::as_str).chain(["--conf", &conf]).chain(server);
        f.write_str(&words.map(quoted).collect::<Vec<_>>().join(" "))
    }
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,.:/".contains(c))
    {
        return word.to_owned();
    }
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Splits at the spaces that are outside double quotes, and keeps the quotes for Slurm.
fn settings(conf: &str) -> Vec<String> {
    let mut in_quotes = false;
    let separates = |c: char| {
        in_quotes ^= c == '"';
        c.is_whitespace() && !in_quotes
    };
    conf.split(separates).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn value_of<'a>(setting: &'a str, keys: &[&str]) -> Option<&'a str> {
    let (key, value) = setting.split_once('=')?;
    keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(key)).then_some(value)
}

fn refusal(problem: &str) -> PortError {
    PortError::Refused(format!(
        "SLURMD_OPTIONS (in /etc/default/slurmd or /etc/sysconfig/slurmd) {problem}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::tests::config;

    #[test]
    fn only_the_place_changes() {
        let config = config("");
        let places: Vec<_> = config.places().map(|place| place.feature.clone()).collect();
        let site = r#"-Z -v --conf-server=old --conf 'gres=gpu:a100:4,nic:1 FEATURES=big,main
            Reason="new node" State=DOWN RealMemory=500' -L "/var/log/a b""#;
        let site = Options::parse(site).unwrap();
        assert_eq!(site.gres(), ["gpu:a100:4", "nic:1"]);

        let moved = site.for_place(config.place("beam").unwrap(), &places);
        let expected = r#"-Z -v -L "/var/log/a b" --conf "gres=gpu:a100:4,nic:1 RealMemory=500 Feature=beam,flurm,big State=DRAIN Reason=\"flurm: arriving\"" --conf-server b1,b2"#;
        assert_eq!(moved.to_string(), expected);
        assert_eq!(Options::parse(expected).unwrap(), moved);
    }

    #[test]
    fn static_and_renamed_nodes_are_refused() {
        let check = |text| Options::parse(text).unwrap().check_movable(&"n1".parse().unwrap());
        assert_eq!(check("-vZ -N n1"), Ok(()));
        assert!(check("--conf-server Zeus").unwrap_err().to_string().contains("lacks -Z"));
        assert!(check("-Z -Nother").unwrap_err().to_string().contains("remove -N"));
    }
}
