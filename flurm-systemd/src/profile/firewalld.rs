//! Makes a profile's zone the default of firewalld, and that of every interface and source.

use std::collections::BTreeMap;

use flurm_core::Span;
use flurm_core::ports::{PortError, PortResult};
use serde::{Deserialize, Serialize};

use crate::{Layout, StateFile, command, files};

const TIMEOUT: Span = Span::from_secs(30);

pub(super) fn check(zone: &str) -> PortResult<()> {
    if firewall_cmd(&["--get-zones"])?.split_whitespace().any(|known| known == zone) {
        return Ok(());
    }
    Err(PortError::Refused(format!(
        "firewalld has no zone '{zone}': create it, or correct firewalld_zone in flurm.toml"
    )))
}

/// The zone of each interface and source, by firewall-cmd's option that changes it.
type Bindings = BTreeMap<String, String>;

/// firewalld keeps its default zone over a reboot, so the site's is kept on the disk too.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Zones {
    site: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    moved: Bindings,
}

pub(super) fn apply(layout: &Layout, wanted: Option<&str>, except: &[String]) -> PortResult<()> {
    let file = StateFile::named(layout, "zone.json");
    let mut zones: Zones = file.load_record()?.unwrap_or_default();
    let Some(default) = wanted.map(str::to_owned).or(zones.site.clone()) else { return Ok(()) };
    let present = firewall_cmd(&["--get-default-zone"])?.trim().to_owned();
    if zones.site.is_none() {
        zones.site = Some(present.clone());
        file.save_record(&zones)?;
    }
    if present != default {
        firewall_cmd(&[&format!("--set-default-zone={default}")])?;
    }

    // An earlier release set the zone in this boot, and left the interfaces where they were. Jobs
    // may depend on that, so they move at the next boot.
    let earlier = layout.run_dir().join("zone");
    if wanted.is_some() && files::read_text(&earlier)?.as_deref() == wanted {
        return Ok(());
    }
    files::remove(&earlier)?;

    let is_excepted = |option: &str| {
        option
            .split_once('=')
            .is_some_and(|(_, it)| it == "lo" || except.iter().any(|own| own == it))
    };
    for (option, present) in bindings(&firewall_cmd(&["--get-active-zones"])?) {
        let own = zones.moved.get(&option).map(String::as_str);
        let zone = wanted.filter(|_| !is_excepted(&option)).or(own).unwrap_or(&present).to_owned();
        if zone == present {
            continue;
        }
        if own.is_none() {
            zones.moved.insert(option.clone(), present);
            file.save_record(&zones)?;
        }
        firewall_cmd(&[&format!("--zone={zone}"), &option])?;
    }
    if wanted.is_none() { file.save_record(&Zones::default()) } else { Ok(()) }
}

fn bindings(active_zones: &str) -> Bindings {
    let (mut bindings, mut zone) = (Bindings::new(), "");
    for line in active_zones.lines() {
        let mut words = line.split_whitespace();
        let option = match words.next() {
            Some("interfaces:") => "--change-interface",
            Some("sources:") => "--change-source",
            first => {
                zone = first.unwrap_or(zone);
                continue;
            }
        };
        bindings.extend(words.map(|name| (format!("{option}={name}"), zone.to_owned())));
    }
    bindings
}

fn firewall_cmd(arguments: &[&str]) -> PortResult<String> {
    command::output(flurm_os::clean_command("firewall-cmd").args(arguments), TIMEOUT)
}
