//! Listens to the hooks, proves that they work, and decides when an answer may leave.

use std::fs;
use std::io::{self, Read, Write};
use std::mem::take;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use health_core::lease::Durability;
use rustix::net::sockopt::{Timeout, set_socket_timeout, socket_peercred};
use rustix::process::Pid;

use super::job_files::JobFileSyncer;
use crate::error::{Context, DurabilityObstacle, Error, Result};
use crate::event::Event;
use crate::files;
use crate::lease_deadline::LeaseDeadline;
use crate::process_table::{Process, descendants};
use crate::protocol::{notice, reply};
use crate::settings::DurabilityMode;
use crate::state_dir::{self, JOB_STATE};
use crate::status::{StatusUpdate, StatusWriter};
use crate::volume::TermState;

const TICK: Duration = Duration::from_millis(200);
/// Slurm 26.05, the newest whose source the hooks have been checked against.
const NEWEST_PROTOCOL: u8 = 45;
/// The first save only shows the hooks which thread saves, and the second is the proof.
const MAX_SAVES_FOR_PROOF: u32 = 5;
/// A `job_state` that has changed for this many ticks without a notice was saved without the hooks.
const MAX_TICKS_SINCE_UNSEEN_SAVE: u32 = 25;

/// What the gate needs of the rest of the guard.
pub struct GateContext {
    pub mode: DurabilityMode,
    pub state: TermState,
    pub status: StatusWriter,
    pub lease: LeaseDeadline,
    pub events: Sender<Event>,
}

impl GateContext {
    /// Says why answers are not durable. An error if the site requires them to be.
    pub fn give_up(&self, obstacle: DurabilityObstacle) -> Result<()> {
        if self.mode == DurabilityMode::Required {
            return Err(Error::NotDurable(obstacle));
        }
        let why = obstacle.to_string();
        self.status.update(StatusUpdate::Durability(Durability::Unavailable { why }));
        Ok(())
    }
}

/// How far the hooks have been shown to work in this slurmctld.
enum Proof {
    AwaitingSlurmctld,
    Running { saves: u32 },
    Done,
    Failed,
}

struct Save {
    /// The answers that waited when it began.
    answers: Vec<UnixStream>,
    /// Whether the saver's pause before it went through a hook, and so can be shortened.
    spacing_seen: bool,
    /// The inode of the new `job_state`, once the files of its jobs are synced.
    written: Result<u64>,
}

pub struct AnswerGate {
    context: GateContext,
    job_files: JobFileSyncer,
    proof: Proof,
    /// The last process that was found to be ours.
    slurmctld: Option<Pid>,
    /// The answers that wait for the next save. An answer whose connection is dropped is never sent.
    waiting: Vec<UnixStream>,
    save: Option<Save>,
    /// The inode of the `job_state` that the last notice of a save left.
    last_seen_save: Option<u64>,
    ticks_since_unseen_save: u32,
    /// Whether Slurm may have saved a job whose files could not be synced.
    has_unsynced_job: bool,
    /// Whether slurmctld is being stopped because it must not answer without the disk.
    is_stopping: bool,
}

impl AnswerGate {
    pub fn new(context: GateContext) -> Result<Self> {
        Ok(Self {
            job_files: JobFileSyncer::new(&context.state.dir)?,
            proof: Proof::AwaitingSlurmctld,
            slurmctld: None,
            waiting: Vec::new(),
            save: None,
            last_seen_save: inode(&context.state.dir.join(JOB_STATE)).ok(),
            ticks_since_unseen_save: 0,
            has_unsynced_job: false,
            is_stopping: false,
            context,
        })
    }

    pub fn serve(mut self, listener: &UnixListener) {
        _ = set_socket_timeout(listener, Timeout::Recv, Some(TICK));
        loop {
            match rustix::net::accept_with(listener, rustix::net::SocketFlags::CLOEXEC) {
                Ok(connection) => _ = self.accept(connection.into()),
                Err(rustix::io::Errno::AGAIN) => self.look_for_missing_hooks(),
                Err(_) => thread::sleep(TICK / 10),
            }
        }
    }

    fn accept(&mut self, mut connection: UnixStream) -> io::Result<()> {
        let peer = Some(socket_peercred(&connection)?.pid);
        if peer != self.slurmctld && !descendants().iter().any(|ours| Some(ours.pid) == peer) {
            return Ok(());
        }
        self.slurmctld = peer;
        let mut bytes = [0; 2];
        connection.read_exact(&mut bytes)?;
        self.handle(bytes[0], bytes[1] != 0, connection)
    }

    fn handle(&mut self, kind: u8, flag: bool, mut connection: UnixStream) -> io::Result<()> {
        match kind {
            notice::LOADED if flag => {
                self.proof = Proof::Running { saves: 0 };
                self.save = None;
                self.job_files.forget_unsaved();
                self.publish(Durability::Proving);
            }
            notice::LOADED => self.give_up(DurabilityObstacle::UnknownBuild),
            notice::HOLD => {
                self.waiting.push(connection);
                match self.proof {
                    Proof::Failed => self.stop_holding_answers(),
                    _ if flag => self.give_up(DurabilityObstacle::RpcQueue),
                    _ => {}
                }
            }
            _ if matches!(self.proof, Proof::Failed) => {}
            notice::SAVE_BEGINS => {
                let (answers, written) = (take(&mut self.waiting), Err(Error::SaveFailed));
                self.save = Some(Save { answers, spacing_seen: flag, written });
            }
            notice::SAVE_WRITTEN if self.is_saving_elsewhere() => {
                self.give_up(DurabilityObstacle::OtherStateLocation);
                connection.write_all(&[reply::GO_ON])?;
            }
            notice::SAVE_WRITTEN => {
                let written = self.while_syncing(Self::sync_job_files);
                if let Some(save) = &mut self.save {
                    save.written = written;
                }
                connection.write_all(&[reply::GO_ON])?;
            }
            notice::SAVE_ENDED => {
                let again = self.end_save(flag);
                connection.write_all(&[if again { reply::SAVE_AGAIN } else { reply::GO_ON }])?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Lets the health controller know that it is the disk that slurmctld is waiting for.
    fn while_syncing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.context.status.update(StatusUpdate::Syncing(true));
        let result = work(self);
        self.context.status.update(StatusUpdate::Syncing(false));
        result
    }

    fn draft(&self) -> PathBuf {
        self.context.state.dir.join(JOB_STATE).with_extension("new")
    }

    fn is_saving_elsewhere(&self) -> bool {
        !matches!(self.proof, Proof::Done) && matches!(files::exists(&self.draft()), Ok(false))
    }

    fn sync_job_files(&mut self) -> Result<u64> {
        let draft = self.draft();
        files::start_writeback(&draft);
        let synced = self.job_files.sync_new_jobs();
        // Without the mark, the next start reads the files of recent jobs before it trusts them.
        if matches!(self.proof, Proof::Done)
            && self.has_unsynced_job != synced.is_err()
            && self.context.state.mark_durable(synced.is_ok()).is_ok()
        {
            self.has_unsynced_job = synced.is_err();
        }
        synced?;
        inode(&draft)
    }

    /// Returns whether another save is wanted at once.
    fn end_save(&mut self, sync_failed: bool) -> bool {
        (self.last_seen_save, self.ticks_since_unseen_save) = (self.saved_inode().ok(), 0);
        let Some(Save { mut answers, spacing_seen, written }) = self.save.take() else {
            self.count_save_without_proof();
            return !matches!(self.proof, Proof::Failed);
        };
        let written = if sync_failed { Err(Error::SaveFailed) } else { written };
        let mut outcome = written.and_then(|inode| self.while_syncing(|this| this.commit(inode)));
        if matches!(self.proof, Proof::Running { .. }) {
            outcome = outcome.and_then(|()| self.finish_proof(spacing_seen));
        }
        if let Err(error) = outcome {
            self.publish(Durability::Failing { why: error.to_string() });
            return false;
        }
        self.job_files.note_saved();
        match self.proof {
            Proof::Done => {
                self.publish(Durability::Proven);
                release(answers);
            }
            Proof::Failed => {
                self.waiting.append(&mut answers);
                self.stop_holding_answers();
            }
            Proof::AwaitingSlurmctld | Proof::Running { .. } => {
                self.waiting.append(&mut answers);
                return true;
            }
        }
        false
    }

    fn commit(&self, written: u64) -> Result<()> {
        if self.saved_inode()? != written {
            return Err(Error::SaveFailed);
        }
        files::sync(&self.context.state.dir)?;
        // A successor that had begun by now might have copied the state without this save.
        while !self.context.lease.is_fresh() {
            thread::sleep(TICK / 10);
        }
        Ok(())
    }

    /// A whole save has gone through the hooks. This looks at what is left to prove.
    fn finish_proof(&mut self, spacing_seen: bool) -> Result<()> {
        let protocol = match state_dir::last_save(&self.context.state.dir)? {
            Some(save) => save.map(|save| save.protocol()),
            None => return Err(Error::SaveFailed),
        };
        let has_queue = |slurmctld: Process| slurmctld.has_thread_named("rpcq");
        match protocol {
            Err(why) => self.give_up(DurabilityObstacle::UnknownRelease(why)),
            Ok(protocol) if protocol > NEWEST_PROTOCOL => {
                self.give_up(DurabilityObstacle::NewerRelease(protocol));
            }
            Ok(_) if descendants().into_iter().any(has_queue) => {
                self.give_up(DurabilityObstacle::RpcQueue)
            }
            Ok(_) if !spacing_seen => self.count_save_without_proof(),
            Ok(_) => {
                // Without the mark, a crash is only reported with more caution than it needs.
                _ = self.context.state.mark_durable(true);
                (self.proof, self.has_unsynced_job) = (Proof::Done, false);
            }
        }
        Ok(())
    }

    fn count_save_without_proof(&mut self) {
        match self.proof {
            Proof::Running { saves: MAX_SAVES_FOR_PROOF } => {
                self.give_up(DurabilityObstacle::UnseenSaves)
            }
            Proof::Running { saves } => self.proof = Proof::Running { saves: saves + 1 },
            _ => self.proof = Proof::Running { saves: 1 },
        }
    }

    fn look_for_missing_hooks(&mut self) {
        // The hooks send their first notice before slurmctld has a second thread.
        let is_running = |process: &Process| process.is_slurmctld() && process.threads().len() > 1;
        match self.proof {
            Proof::Failed => {}
            Proof::AwaitingSlurmctld if descendants().iter().any(is_running) => {
                self.give_up(DurabilityObstacle::NotLoaded);
            }
            _ if self.save.is_some() || !self.has_unseen_save() => {}
            _ if self.ticks_since_unseen_save < MAX_TICKS_SINCE_UNSEEN_SAVE => {
                self.ticks_since_unseen_save += 1
            }
            _ => self.give_up(DurabilityObstacle::UnseenSaves),
        }
    }

    fn saved_inode(&self) -> Result<u64> {
        inode(&self.context.state.dir.join(JOB_STATE))
    }

    /// Every save makes a new file. One that is touched, deleted or unreadable says nothing of the
    /// hooks, and a failing disk must not be a reason to stop holding answers.
    fn has_unseen_save(&self) -> bool {
        self.saved_inode().is_ok_and(|inode| Some(inode) != self.last_seen_save)
    }

    fn give_up(&mut self, obstacle: DurabilityObstacle) {
        self.proof = Proof::Failed;
        self.waiting.extend(self.save.take().into_iter().flat_map(|save| save.answers));
        let unmarked = self.context.state.mark_durable(false);
        if let Err(error) = unmarked.and_then(|()| self.context.give_up(obstacle)) {
            self.is_stopping = true;
            _ = self.context.events.send(Event::MustStop(error));
        }
        self.stop_holding_answers();
    }

    /// With no proof, answers leave as they would without the guard, unless slurmctld must stop.
    fn stop_holding_answers(&mut self) {
        let answers = take(&mut self.waiting);
        if !self.is_stopping {
            release(answers);
        }
    }

    fn publish(&self, durability: Durability) {
        self.context.status.update(StatusUpdate::Durability(durability));
    }
}

fn release(answers: Vec<UnixStream>) {
    for mut answer in answers {
        _ = answer.write_all(&[reply::GO_ON]);
    }
}

fn inode(path: &Path) -> Result<u64> {
    fs::metadata(path).map(|file| file.ino()).context("look at", path)
}

#[cfg(test)]
mod tests;
