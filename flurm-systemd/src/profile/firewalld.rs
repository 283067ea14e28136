//! Makes a profile's zone the default of firewalld.

use flurm_core::Span;
use flurm_core::ports::{PortError, PortResult};
use serde::{Deserialize, Serialize};

use crate::{Layout, StateFile, command, files};

const TIMEOUT: Span = Span::from_secs(30);

pub(super) fn check(zone: &str) -> PortResult<()> {
    if firewall_cmd("--get-zones")?.split_whitespace().any(|known| known == zone) {
        return Ok(());
    }
    Err(PortError::Refused(format!(
        "firewalld has no zone '{zone}': create it, or correct firewalld_zone in flurm.toml"
    )))
}

/// firewalld keeps its default zone over a reboot, so the site's is kept on the disk too.
#[derive(Default, Serialize, Deserialize)]
struct Zones {
    site: Option<String>,
}

pub(super) fn apply(layout: &Layout, wanted: Option<&str>) -> PortResult<()> {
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
