//! The tickets of the lease, one small file each.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use health_core::lease::{Term, Ticket, Tickets};

use crate::error::{Context, Result};
use crate::files::{self, optional};

const PREFIX: &str = "ticket.";
/// One sector, always rewritten whole and in place: that works on a full disk, and an NFS client
/// sees it at its next `open`.
const TICKET_LEN: usize = 512;

#[derive(Clone)]
pub struct TicketDir(pub PathBuf);

impl TicketDir {
    pub fn read(&self) -> Result<Tickets> {
        let mut tickets = Tickets::new();
        for (number, path) in files::numbered(&self.0, PREFIX)? {
            if let Some(json) = optional(fs::read(&path)).context("read", &path)? {
                tickets.insert(Term(number), serde_json::from_slice(&json).ok());
            }
        }
        Ok(tickets)
    }

    /// Returns false if another guard drew `term` first.
    pub fn draw(&self, term: Term, ticket: &Ticket) -> Result<bool> {
        let (draft, path) = (self.0.join(format!("draft.{}", ticket.pod)), self.path(term));
        // A draft left by a crash may be a second name of a ticket.
        optional(fs::remove_file(&draft)).context("remove", &draft)?;
        files::write_synced(&draft, &self.encode(ticket)?)?;
        let linked = fs::hard_link(&draft, &path);
        fs::remove_file(&draft).context("remove", &draft)?;
        match linked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => linked.context("hard-link", &path).map(|()| true),
        }
    }

    /// Does not bring back a ticket that a successor has removed.
    pub fn rewrite(&self, term: Term, ticket: &Ticket) -> Result<()> {
        let (path, bytes) = (self.path(term), self.encode(ticket)?);
        let write = |mut file: File| file.write_all(&bytes).and_then(|()| file.sync_data());
        optional(File::options().write(true).open(&path).and_then(write))
            .context("write", &path)
            .map(drop)
    }

    pub fn remove_before(&self, term: Term) -> Result<()> {
        for (number, path) in files::numbered(&self.0, PREFIX)? {
            if Term(number) < term {
                optional(fs::remove_file(&path)).context("remove", &path)?;
            }
        }
        Ok(())
    }

    fn path(&self, term: Term) -> PathBuf {
        self.0.join(format!("{PREFIX}{term}"))
    }

    fn encode(&self, ticket: &Ticket) -> Result<Vec<u8>> {
        let json = serde_json::to_string(ticket).context("write a ticket in", &self.0)?;
        Ok(format!("{json:<width$}\n", width = TICKET_LEN - 1).into_bytes())
    }
}
