//! A profile's nftables file or firewalld zone.

use std::path::Path;

use flurm_core::Span;
use flurm_core::config::Profile;
use flurm_core::ports::{PortError, PortResult};
use serde::{Deserialize, Serialize};

use crate::files::{self, Access, cannot};
use crate::{Layout, StateFile, command};

const TIMEOUT: Span = Span::from_secs(30);

pub(super) fn check(profile: &Profile) -> PortResult<()> {
    if let Some(file) = &profile.nftables {
        command::run(command::clean("nft").args(["--check", "--file"]).arg(file), TIMEOUT)?;
    }
    match &profile.firewalld_zone {
        Some(zone) if !firewall_cmd("--get-zones")?.split_whitespace().any(|it| it == zone) => {
            Err(PortError::Refused(format!(
                "firewalld has no zone '{zone}': create it, or correct firewalld_zone in flurm.toml"
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn apply(layout: &Layout, profile: &Profile) -> PortResult<()> {
    apply_nftables(layout, profile.nftables.as_deref())?;
    apply_zone(layout, profile.firewalld_zone.as_deref())
}

/// A reboot forgets the rules by itself. For a switch without one, those of the boot are kept.
fn apply_nftables(layout: &Layout, file: Option<&Path>) -> PortResult<()> {
    let [site_path, applied_path, script_path] =
        ["site.nft", "applied.nft", "switch.nft"].map(|name| layout.run_dir().join(name));
    let keep = |path: &Path, bytes: &[u8]| {
        files::write(path, bytes, Access::PRIVATE).map_err(cannot("write", path))
    };
    let wanted = file.map(|file| std::fs::read(file).map_err(cannot("read", file))).transpose()?;
    let site = files::read(&site_path)?;
    if wanted == files::read(&applied_path)? && (wanted.is_some() || site.is_none()) {
        return Ok(());
    }
    let mut script = match site {
        Some(site) => [b"flush ruleset\n".as_slice(), &site].concat(),
        None => {
            let rules = command::output(command::clean("nft").args(["list", "ruleset"]), TIMEOUT)?;
            keep(&site_path, rules.as_bytes())?;
            Vec::new()
        }
    };
    script.extend(wanted.iter().flatten());
    keep(&script_path, &script)?;

    // One file is one transaction: no packet meets half of the rules.
    let mut load = command::clean("nft");
    if let Some(directory) = file.and_then(Path::parent) {
        load.arg("--includepath").arg(directory);
    }
    command::run(load.arg("--file").arg(&script_path), TIMEOUT)?;
    match wanted {
        Some(rules) => keep(&applied_path, &rules),
        None => files::remove(&applied_path).and_then(|()| files::remove(&site_path)),
    }
}

/// firewalld keeps its default zone over a reboot, so the site's is kept on the disk too.
#[derive(Default, Serialize, Deserialize)]
struct Zones {
    site: Option<String>,
}

fn apply_zone(layout: &Layout, wanted: Option<&str>) -> PortResult<()> {
    let (file, applied) = (StateFile::named(layout, "zone.json"), layout.run_dir().join("zone"));
    let site = file.load_record::<Zones>()?.unwrap_or_default().site;
    let set = |zone: &str| firewall_cmd(&format!("--set-default-zone={zone}"));
    match (wanted, site) {
        (None, None) => Ok(()),
        (None, Some(site)) => {
            set(&site)?;
            files::remove(&applied)?;
            file.save_record(&Zones::default())
        }
        (Some(zone), _) if files::read_text(&applied)?.as_deref() == Some(zone) => Ok(()),
        (Some(zone), site) => {
            if site.is_none() {
                let site = Some(firewall_cmd("--get-default-zone")?.trim().to_owned());
                file.save_record(&Zones { site })?;
            }
            set(zone)?;
            files::write_atomically(&applied, zone.as_bytes())
        }
    }
}

fn firewall_cmd(argument: &str) -> PortResult<String> {
    command::output(command::clean("firewall-cmd").arg(argument), TIMEOUT)
}
