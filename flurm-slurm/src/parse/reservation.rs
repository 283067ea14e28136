//! `scontrol -o show reservations`

use flurm_core::hostlist;
use flurm_core::slurm::{Reservation, Schedule, Scope};

use super::{list, timestamp};

const FIRST_KEY: &str = "ReservationName=";
const NEXT_RECORD: &str = "\nReservationName=";
const LAST_KEY: &str = " MaxStartDelay=";
/// In the order in which Slurm heeds them.
const SCHEDULES: [(&str, Schedule); 6] = [
    ("TIME_FLOAT", Schedule::Floating),
    ("HOURLY", Schedule::Hourly),
    ("DAILY", Schedule::Daily),
    ("WEEKDAY", Schedule::Weekdays),
    ("WEEKEND", Schedule::Weekends),
    ("WEEKLY", Schedule::Weekly),
];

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
    let pairs = fields.split_ascii_whitespace().filter_map(|word| word.split_once('='));
    let pairs: Vec<_> = pairs.collect();
    let field = |key: &str| pairs.iter().find(|(it, _)| *it == key).map(|(_, value)| *value);
    let nodes = match field("Nodes")? {
        "(null)" => Vec::new(),
        list => hostlist::expand(list).ok()?,
    };
    let (start, end) = (timestamp(field("StartTime")?)?, timestamp(field("EndTime")?));
    let mut reservation = Reservation::new(name.to_owned(), nodes, start, end);
    let flags = field("Flags")?;
    let has = |wanted: &str| flags.split(',').any(|flag| flag == wanted);
    reservation.overlaps = has("OVERLAP") || has("MAINT");
    reservation.is_maintenance = has("MAINT");
    if let Some((_, schedule)) = SCHEDULES.into_iter().find(|(flag, _)| has(flag)) {
        reservation.schedule = schedule;
    }
    if has("ALL_NODES") {
        reservation.scope = Scope::Cluster;
    } else if has("PART_NODES") {
        reservation.scope = Scope::Partition(field("PartitionName")?.to_owned());
    }
    let admitted = ["Users", "Groups", "Accounts", "QOS", "AllowedPartitions"];
    let mut admitted = admitted.into_iter().flat_map(|key| list(field(key)));
    reservation.is_for_jobs = !has("MAINT") && admitted.any(|name| name != "root");
    Some(reservation)
}
