//! The three kinds of reboot.

use std::path::{Path, PathBuf};

use flurm_core::Span;
use flurm_core::config::RebootKind;
use flurm_core::ports::{PortError, PortResult};

use crate::bus::{Bus, Mode};
use crate::{command, files, inhibitors};

const KEXEC_LOADED: &str = "/sys/kernel/kexec_loaded";
const KEXEC_TIMEOUT: Span = Span::from_secs(120);

pub(crate) fn begin(bus: &Bus, kind: RebootKind) -> PortResult<()> {
    inhibitors::check(bus)?;
    let target = match kind {
        RebootKind::Kexec => load_kernel().map(|()| "kexec.target")?,
        // Without the count, the node could not tell that it has rebooted.
        RebootKind::SoftReboot if bus.soft_reboots()?.is_none() => {
            return Err(PortError::Refused("soft-reboot takes systemd 256 or later".into()));
        }
        RebootKind::SoftReboot => "soft-reboot.target",
        _ => "reboot.target",
    };
    // logind is not asked, because any user's inhibitor could then keep the node from home.
    bus.start(target, Mode::Irreversibly).map(drop)
}

/// Loads the running kernel again, unless the site has loaded one.
fn load_kernel() -> PortResult<()> {
    match files::read_text(Path::new(KEXEC_LOADED))?.as_deref().map(str::trim) {
        None => return Err(PortError::Refused("this kernel has no kexec".into())),
        Some("1") => return Ok(()),
        Some(_) => {}
    }
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let find = |names: &[String]| {
        let mut paths = names.iter().map(|name| PathBuf::from("/boot").join(name));
        paths.find(|path| path.is_file()).ok_or_else(|| {
            PortError::Refused(format!(
                "kexec needs /boot/{}, or a kernel loaded before",
                names.join(" or ")
            ))
        })
    };
    let kernel = find(&[format!("vmlinuz-{release}")])?;
    let initrd = find(&[format!("initrd.img-{release}"), format!("initramfs-{release}.img")])?;
    let mut kexec = flurm_os::clean_command("kexec");
    kexec
        .args(["--kexec-syscall-auto", "--reuse-cmdline", "--initrd"])
        .arg(initrd)
        .arg("--load")
        .arg(kernel);
    command::run(&mut kexec, KEXEC_TIMEOUT).map(drop)
}
