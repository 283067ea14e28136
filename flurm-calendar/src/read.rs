//! From the bytes of a file to its schedule.

use flurm_core::config::Config;
use flurm_core::{Timestamp, Zone};

use crate::row::{ReadingContext, Row};
use crate::schedule::{FileError, LOOK_BACK, MAX_BYTES, ReadOptions, RowFault, Schedule};
use crate::{ical, sheet};

impl Schedule {
    /// Reads CSV or iCalendar, in UTF-8 or, with a byte order mark, UTF-16.
    ///
    /// Times without a zone are in `zone`. A recurring event is followed for a year from `now`.
    pub fn read(
        bytes: &[u8],
        config: &Config,
        zone: &Zone,
        now: Timestamp,
        options: &ReadOptions,
    ) -> Result<Self, FileError> {
        if bytes.len() > MAX_BYTES {
            return Err(FileError::TooLarge);
        }
        let bytes = ical::with_whole_letters(bytes);
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(FileError::NotText);
        }
        let (text, context) = (
            text.replace("\r\n", "\n").replace('\r', "\n"),
            ReadingContext { config, zone, now, options },
        );
        let mut schedule = Self::default();
        let rows = match ical::is_one(&text) {
            true => ical::rows(&text, &context, &mut schedule.remarks)?,
            false => sheet::rows(&text, &context, &mut schedule.remarks)?,
        };
        for (position, row) in rows {
            // It may well name a feature that is gone.
            let is_long_over = row.as_ref().is_ok_and(|it| it.end + LOOK_BACK < now);
            match row.and_then(|row: Row| row.request(&context)) {
                Ok(Some(request)) => {
                    schedule.requests.push(request);
                    schedule.positions.push(position);
                }
                Ok(None) => {}
                Err(_) if is_long_over => {}
                Err(problem) => schedule.faults.push(RowFault { position, problem }),
            }
        }
        Ok(schedule)
    }
}
