//! Reads flurm.toml, checks it, and joins it to the clusters.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::settings::{AgentSettings, BalanceSettings, BookingSettings, Policy};
use super::{Access, Cluster, Config, ConfigError, Place, Profile, Source};
use crate::text::did_you_mean;
use crate::{NodeName, Span, printable};

/// A check makes several calls, and systemd ends it after an hour.
const LONGEST_MESSAGE_TIMEOUT: Span = Span::from_secs(600);

/// Refuses what cannot be a group's name. Spaces are allowed, as in `domain users`.
fn check_groups(names: &[String]) -> Result<(), String> {
    if let Some(list) = names.iter().find(|name| name.contains([',', ';'])) {
        let parts = list.split([',', ';']).map(printable).filter(|it| !it.is_empty());
        let parts: Vec<_> = parts.collect();
        return Err(format!("give each group its own quotes: write {parts:?}"));
    }
    let is_wrong = |name: &&String| {
        name.is_empty()
            || name.trim() != *name
            || name.starts_with(['%', '@'])
            || name.contains(|c: char| c == ':' || c.is_control())
    };
    names.iter().find(is_wrong).map_or(Ok(()), |name| {
        let name: String = name.chars().take(64).collect();
        Err(format!("{name:?} is not the name of a group: write it as id -Gn prints it"))
    })
}

type Tables<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    agent: AgentSettings,
    balance: BalanceSettings,
    booking: BookingSettings,
    cluster: Tables<Access>,
    profile: Tables<Profile>,
    policy: Tables<Policy>,
}

pub(super) fn combine(
    mut clusters: Vec<Cluster>,
    source: Source<'_>,
) -> Result<Config, ConfigError> {
    let reader = Reader { source, text: source.text()? };
    let file = reader.parse()?;
    if file.agent.interval == Span::ZERO || file.agent.arrival_timeout == Span::ZERO {
        return Err(source.error("[agent] interval and arrival_timeout must be at least 1s"));
    }
    if file.balance.interval == Span::ZERO {
        return Err(source.error("[balance] interval must be at least 1s"));
    }
    let ids: Vec<_> = clusters.iter().map(|cluster| cluster.id.to_string()).collect();
    let features: Vec<_> =
        clusters.iter().flat_map(|cluster| &cluster.features).map(ToString::to_string).collect();

    let mut access =
        reader.resolve("cluster", file.cluster, &ids, &[], |_, access| check_access(access))?;
    let unless_accepted =
        |check: Result<(), String>| if source.is_accepted { Ok(()) } else { check };
    unless_accepted(check_groups(&file.booking.admin_groups))
        .map_err(|why| source.error(format!("[booking] admin_groups: {why}")))?;
    let written = reader.resolve("profile", file.profile, &ids, &features, |_, profile| {
        unless_accepted(profile.motd.as_deref().map_or(Ok(()), super::motd::check))?;
        profile.check()
    })?;
    let policies = reader.resolve("policy", file.policy, &ids, &features, |name, policy| {
        unless_accepted(policy.groups.as_deref().map_or(Ok(()), check_groups))?;
        Ok(policy.check(features.contains(name), ids.contains(name))?)
    })?;

    let mut profiles = BTreeMap::new();
    let mut cluster_targets = BTreeMap::new();
    for cluster in &mut clusters {
        cluster.access = access.remove(cluster.id.as_str()).unwrap_or_default();
        // A table whose name is both a cluster's and a feature's is the feature's.
        let shared = written
            .get(cluster.id.as_str())
            .filter(|_| !features.contains(&cluster.id.to_string()));
        let shared = shared.cloned().unwrap_or_default();
        cluster_targets.extend(shared.target.clone().map(|target| (cluster.id.clone(), target)));
        for feature in &cluster.features {
            let profile =
                shared.clone().with(written.get(feature.as_str()).cloned().unwrap_or_default());
            profile.check().map_err(|why| {
                source.error(format!("[profile.{feature}] with its cluster's: {why}"))
            })?;
            profiles.insert(feature.clone(), profile);
        }
    }
    let (agent, balance, admin_groups) = (file.agent, file.balance, file.booking.admin_groups);
    let features = profiles.keys().cloned().collect();
    let config = Config {
        clusters,
        features,
        agent,
        balance,
        admin_groups,
        profiles,
        cluster_targets,
        policies,
    };
    check_whole(&config).map_err(|message| source.error(message))?;
    Ok(config)
}

fn check_access(access: &Access) -> Result<(), String> {
    if access.slurm_user.as_ref().is_some_and(|user| user.parse::<NodeName>().is_err()) {
        return Err("slurm_user is not a user name".into());
    }
    let munge = access.munge_key.as_ref().or(access.munge_socket.as_ref());
    if munge.iter().count() + access.slurm_key.iter().chain(&access.slurm_jwks).count() > 1 {
        return Err("a cluster uses either munge, slurm_key or slurm_jwks: keep one".into());
    }
    let splits = |c: char| c.is_whitespace() || ",#\"\\".contains(c);
    if access.tls_ca.as_ref().is_some_and(|path| path.to_string_lossy().contains(splits)) {
        return Err(
            "Slurm cannot read a tls_ca with a space, ',', '#', '\"' or '\\': rename it".into()
        );
    }
    if !(1..=LONGEST_MESSAGE_TIMEOUT.secs()).contains(&access.message_timeout().secs()) {
        return Err(format!("message_timeout must be from 1s to {LONGEST_MESSAGE_TIMEOUT}"));
    }
    Ok(())
}

fn check_whole(config: &Config) -> Result<(), String> {
    let clusters = config.clusters();
    // While a node has one cluster's key, its own munged reaches no other.
    let keyless = clusters
        .iter()
        .find(|cluster| cluster.access.munge_key.is_none() && cluster.access.sack_key().is_none());
    if let Some(keyless) =
        keyless.filter(|_| clusters.iter().any(|cluster| cluster.access.munge_key.is_some()))
    {
        return Err(format!(
            "one cluster has a munge_key, so all need theirs: add it to [cluster.{}]",
            keyless.id
        ));
    }
    let mut replaced =
        config.places().flat_map(|place| &place.profile.files).map(|file| &file.path);
    let is_a_ca =
        |path: &&PathBuf| clusters.iter().any(|it| it.access.tls_ca.as_ref() == Some(path));
    if let Some(path) = replaced.find(is_a_ca) {
        return Err(format!("a profile replaces {}: name a copy of it as tls_ca", path.display()));
    }
    for Place { feature, .. } in config.places() {
        let Some(terms) = &config.policy(feature.as_str()).on_demand else { continue };
        let fail = |why: &dyn Display| format!("[policy.{feature}] on_demand: {why}");
        if config.lenders(feature, terms.from.as_deref()).map_err(|it| fail(&it))?.is_empty() {
            return Err(fail(&format_args!("from must name a feature other than {feature}")));
        }
    }
    let mut targets: Vec<_> = config.places().map(|place| config.target(place)).collect();
    targets.extend(config.cluster_targets.values().cloned());
    targets.sort();
    match targets.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(format!("two profiles have the target {}: give each its own", pair[0])),
        None => Ok(()),
    }
}

struct Reader<'a> {
    source: Source<'a>,
    text: String,
}

impl Reader<'_> {
    fn lines_before(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    fn line_at(&self, offset: usize) -> &str {
        self.text.lines().nth(self.lines_before(offset)).unwrap_or_default()
    }

    fn error(&self, offset: usize, message: String) -> ConfigError {
        self.source.error_at(self.lines_before(offset) + 1, message)
    }

    fn parse(&self) -> Result<File, ConfigError> {
        let code =
            |line: &str| line.split('#').next().is_some_and(|code| code.contains('\u{fffd}'));
        if let Some(index) = self.text.lines().position(code) {
            return Err(self
                .source
                .error_at(index + 1, "this is not UTF-8: save the file as UTF-8"));
        }
        toml::from_str(&self.text).map_err(|error| {
            // serde words it as: unknown field `typo`, expected one of `a`, `b`
            let mut quoted = error.message().split('`').skip(1).step_by(2);
            let typo = quoted.next().filter(|_| error.message().starts_with("unknown "));
            let hint = typo.map(|typo| did_you_mean(typo, quoted)).unwrap_or_default();
            let at = error.span().map_or(0, |span| span.start);
            let pasted = self.line_at(at).contains(['\u{a0}', '“', '”', '‘', '’']);
            let advice =
                if pasted { "; retype the line's no-break spaces or curly quotes" } else { "" };
            self.error(at, format!("{}{hint}{advice}", printable(error.message())))
        })
    }

    /// Keys each table by the cluster or feature that it names, and checks it.
    fn resolve<T>(
        &self,
        kind: &str,
        tables: Tables<T>,
        clusters: &[String],
        features: &[String],
        check: impl Fn(&String, &T) -> Result<(), String>,
    ) -> Result<BTreeMap<String, T>, ConfigError> {
        let mut resolved = BTreeMap::new();
        for (key, table) in tables {
            let written = key.get_ref();
            let fail = |why: &str| {
                self.error(key.span().start, format!("[{kind}.{}]: {why}", printable(written)))
            };
            let name = features.iter().find(|feature| *feature == written);
            let name = name.or_else(|| clusters.iter().find(|id| id.eq_ignore_ascii_case(written)));
            let name = name.ok_or_else(|| {
                let hint =
                    did_you_mean(written, clusters.iter().chain(features).map(String::as_str));
                let wanted = if features.is_empty() { "section" } else { "section or feature" };
                fail(&format!("clusters.ini has no such {wanted}{hint}"))
            })?;
            check(name, &table).map_err(|why| fail(&why))?;
            if resolved.insert(name.clone(), table).is_some() {
                return Err(fail("it is there twice, in different letter case: merge the two"));
            }
        }
        Ok(resolved)
    }
}
