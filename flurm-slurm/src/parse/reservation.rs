//! `scontrol -o show reservations`

use flurm_core::hostlist;
use flurm_core::slurm::Reservation;

use super::{field, timestamp};

const FIRST_KEY: &str = "ReservationName=";
const NEXT_RECORD: &str = "\nReservationName=";
const LAST_KEY: &str = " MaxStartDelay=";

pub(crate) fn reservations(text: &str) -> Result<Vec<Reservation>, &str> {
    let mut found: Vec<Reservation> = Vec::new();
    if text.trim_end() == "No reservations in the system" {
        return Ok(found);
    }
    let mut rest = text.strip_prefix(FIRST_KEY).ok_or(text)?;
    loop {
        let Some((reservation, after)) = first(rest) else {
            // What looked like one more record can only be the end of a comment.
            return if found.last().is_some_and(|last| last.comment.is_some()) {
                Ok(found)
            } else {
                Err(rest)
            };
        };
        found.push(reservation);
        match after {
            Some(after) => rest = after,
            None => return Ok(found),
        }
    }
}

/// Reads the record that begins with its name at `text`, and returns the next one's text.
fn first(text: &str) -> Option<(Reservation, Option<&str>)> {
    text.match_indices(LAST_KEY).find_map(|(last_key, _)| {
        let value = &text[last_key + LAST_KEY.len()..];
        let after = &value[value.find([' ', '\n']).unwrap_or(value.len())..];
        let (tail, next) =
            after.split_once(NEXT_RECORD).map_or((after, None), |(tail, next)| (tail, Some(next)));
        let comment = tail.trim().strip_prefix("Comment=");
        // More text here means that these fields were only part of the name.
        if comment.is_none() && tail.contains(" StartTime=") {
            return None;
        }
        let (name, fields) = text[..last_key].split_at(text[..last_key].rfind(" StartTime=")?);
        let mut reservation = from_fields(name, fields)?;
        reservation.comment = comment.map(str::to_owned);
        Some((reservation, next))
    })
}

fn from_fields(name: &str, fields: &str) -> Option<Reservation> {
    let nodes = match field(fields, "Nodes")? {
        "(null)" => Vec::new(),
        list => hostlist::expand(list).ok()?,
    };
    let (start, end) =
        (timestamp(field(fields, "StartTime")?)?, timestamp(field(fields, "EndTime")?));
    let mut reservation = Reservation::new(name.to_owned(), nodes, start, end);
    reservation.overlaps =
        field(fields, "Flags")?.split(',').any(|flag| matches!(flag, "OVERLAP" | "MAINT"));
    Some(reservation)
}
