//! Keeps Ctrl-C or a lost connection from leaving half a change.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

/// Handles SIGHUP, SIGINT and SIGTERM for a program that has no handlers of its own.
///
/// They end the process as usual, except from the first write of a change to its last.
pub struct Interrupts {
    hold: Box<dyn Fn() + Send + Sync>,
    may_end: Arc<AtomicBool>,
    came: Arc<AtomicBool>,
}

impl fmt::Debug for Interrupts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupts").field("came", &self.came).finish_non_exhaustive()
    }
}

impl Interrupts {
    /// Installs the handlers, which stay for the life of the process. Call it once.
    pub fn install() -> Self {
        let may_end = Arc::new(AtomicBool::new(true));
        let flag = may_end.clone();
        let hold = Box::new(move || flag.store(false, Ordering::SeqCst));
        let this = Self { hold, may_end, came: Arc::default() };
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            // These fail only for signals that cannot be caught.
            let _ = flag::register_conditional_default(signal, this.may_end.clone());
            let _ = flag::register(signal, this.came.clone());
        }
        this
    }

    /// Whether a signal came during a change. The program should then end by itself.
    pub fn came(&self) -> bool {
        self.came.load(Ordering::SeqCst)
    }

    /// What to call before each write.
    pub(super) fn holder(&self) -> &dyn Fn() {
        &self.hold
    }

    pub(super) fn release(&self) {
        self.may_end.store(true, Ordering::SeqCst);
    }
}
