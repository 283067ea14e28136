use super::*;

/// As Outlook describes it.
const WINDOWS_ZONE: &str = "BEGIN:VTIMEZONE\nTZID:Eastern Standard Time\n\
    BEGIN:STANDARD\nDTSTART:16011104T020000\nRRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11\nTZOFFSETFROM:-0400\nTZOFFSETTO:-0500\nEND:STANDARD\n\
    BEGIN:DAYLIGHT\nDTSTART:16010311T020000\nRRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3\nTZOFFSETFROM:-0500\nTZOFFSETTO:-0400\nEND:DAYLIGHT\n\
    END:VTIMEZONE\n";

fn event(lines: &str) -> String {
    format!(
        "BEGIN:VEVENT\n{lines}\nUID:1\nSUMMARY:a\nLOCATION:beam\nDESCRIPTION:Nodes: 2\nEND:VEVENT\n"
    )
}

fn calendar(parts: &str) -> Vec<String> {
    read(
        format!("BEGIN:VCALENDAR\nVERSION:2.0\n{parts}{WINDOWS_ZONE}END:VCALENDAR\n")
            .replace('\n', "\r\n"),
    )
}

#[test]
fn each_kind_of_time_is_in_its_own_zone() {
    for (lines, times) in [
        ("DTSTART:20270304T080000Z\nDTEND:20270304T090000Z", "03-04 08:00|03-04 09:00"),
        ("DTSTART:20270304T080000\nDURATION:P1DT30M", "03-04 07:00|03-05 07:30"),
        (
            "DTSTART;TZID=Asia/Tokyo:20270304T090000\nDTEND:20270304T090000Z",
            "03-04 00:00|03-04 09:00",
        ),
        (
            "DTSTART;TZID=\"Eastern Standard Time\":20270313T080000\nDURATION:P1D",
            "03-13 13:00|03-14 12:00",
        ),
        ("DTSTART;VALUE=DATE:20270327\nDTEND;VALUE=DATE:20270329", "03-26 23:00|03-28 22:00"),
        ("DTSTART;TZID=Europe/Zurich:20271031T023000\nDURATION:PT1H", "10-31 00:30|10-31 01:30"),
    ] {
        assert_eq!(calendar(&event(lines)), [format!("a|beam|2|{times}|")], "{lines}");
    }
}

#[test]
fn a_series_follows_its_own_clock_and_its_exceptions() {
    let series = event(
        "DTSTART;TZID=Europe/Zurich:20260105T080000\nDTEND;TZID=Europe/Zurich:20260105T120000\n\
         RRULE:FREQ=WEEKLY;BYDAY=MO;UNTIL=20270412T060000Z\nEXDATE;VALUE=DATE:20270201,20270208,20270215,20270222\n\
         EXDATE;TZID=Europe/Zurich:20270301T080000,20270308T080000",
    );
    let moved = "BEGIN:VEVENT\nUID:1\nRECURRENCE-ID:20270315T070000Z\nDTSTART:20270316T100000Z\nDURATION:PT1H\nEND:VEVENT\n";
    let cancelled =
        event("RECURRENCE-ID:20270405T060000Z\nDTSTART:20270405T060000Z\nSTATUS:CANCELLED");
    let expected = [
        "a 2027-03-15 08:00|beam|2|03-16 10:00|03-16 11:00|",
        "a 2027-03-22 08:00|beam|2|03-22 07:00|03-22 11:00|",
        "a 2027-03-29 08:00|beam|2|03-29 06:00|03-29 10:00|",
        "a 2027-04-12 08:00|beam|2|04-12 06:00|04-12 10:00|",
    ];
    assert_eq!(calendar(&format!("{moved}{series}{cancelled}")), expected);
    assert_eq!(
        calendar(&event("DTSTART:20270301T080000Z\nDURATION:PT1H\nRRULE:FREQ=MONTHLY")).len(),
        12
    );
}

#[test]
fn words_come_through_folds_escapes_markup_and_alarms() {
    let lines = "DTSTART:20270304T080000Z\nDURATION:PT1H\nSUMMARY;LANGUAGE=de:Müller\\, r\n un 1\n\
                 DESCRIPTION:<b>Feature</b>: BEAM<br>nodes:&nbsp;n[1\\,3]<br>note: a &amp\\; b\n\
                 BEGIN:VALARM\nDESCRIPTION:nodes: 9\nEND:VALARM ";
    assert_eq!(
        calendar(&event(lines)),
        ["Müller, run 1|beam|n[1,3]|03-04 08:00|03-04 09:00|a & b"]
    );
}

#[test]
fn every_bad_event_is_named_by_its_line() {
    let events = [
        "DTSTART;TZID=Mars:20270304T080000\nDURATION:PT1H",
        "DTSTART:20270304T080000Z",
        "DTSTART:20270304T080000Z\nDURATION:PT1H\nRRULE:FREQ=SECONDLY",
        "DTSTART:20270304T080000Z\nDURATION:PT1H\nDESCRIPTION:lunch",
    ];
    let faults = [
        "line 3 (a): the time zone 'Mars'",
        "line 11 (a): it has no end",
        "hourly at most",
        "it has no nodes",
    ];
    assert_has(&calendar(&events.map(event).concat()), &faults);
    assert_has(
        &read(format!("BEGIN:VCALENDAR\n{}", event("DTSTART:20270304T080000Z"))),
        &["cut off"],
    );
    assert_has(&read("BEGIN:VCALENDAR\n".repeat(100_000)), &["not iCalendar"]);
    assert_eq!(read("BEGIN:VCALENDAR\nEND:VCALENDAR"), [""; 0]);
}

#[test]
fn a_fold_may_cut_a_letter_in_two() {
    let head = b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:M\xc3\r\n \xbcller\r\n";
    let rest = "LOCATION:beam\nDESCRIPTION:nodes: 1\nDTSTART:20270304\nEND:VEVENT\nEND:VCALENDAR";
    assert_has(&read([head, rest.as_bytes()].concat()), &["Müller|"]);
}
