//! Takes a diskless node, in the middle of its boot, to the place that Slurm has named.

use flurm_core::config::{Config, Place};
use flurm_core::ports::{PortResult, Systemd};

use crate::bus::Mode;
use crate::{Manager, units};

impl Manager {
    /// Begins to start the place's target, with the mounts that a boot into it would have.
    pub fn enter(&self, config: &Config, place: Place<'_>) -> PortResult<()> {
        let target = config.target(place);
        self.set_default_target(&target)?;
        let mounts: Vec<_> = units::overridden_mounts(place).collect();
        if !mounts.is_empty() {
            // Remote mounts wait for this process. Local ones have the options of fstab by now.
            for unit in &mounts {
                if self.is_active(unit)? {
                    self.bus.stop(unit)?.wait()?;
                }
            }
            self.bus.reload()?;
        }
        self.bus.start(&target, Mode::Replace).map(drop)
    }
}
