//! How a node knows that it has rebooted.

use serde::{Deserialize, Serialize};

/// One life of the node's services. A reboot of any kind begins another.
///
/// The kernel's boot id alone will not do, since `systemctl soft-reboot` keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Boot(String);

impl Boot {
    pub(super) fn new(kernel_boot_id: &str, soft_reboots: u32) -> Self {
        match soft_reboots {
            0 => Self(kernel_boot_id.to_owned()),
            count => Self(format!("{kernel_boot_id}+{count}")),
        }
    }

    /// Whether the kernel was running before it began.
    pub(super) fn is_soft(&self) -> bool {
        self.0.contains('+')
    }
}
