use flurm_calendar::{DateOrder, MAX_BYTES, MAX_ROWS};

use super::*;

const HEAD: &str = "name,feature,nodes,start,end\n";

fn start(text: &str, dates: Option<DateOrder>) -> String {
    let mut options = ReadOptions::default();
    options.dates = dates;
    let lines = read_with(format!("{HEAD}a,beam,1,\"{text}\",2027-12-24 08:00"), &options);
    lines[0].split('|').nth(3).unwrap_or(&lines[0]).to_owned()
}

#[test]
fn a_sheet_reads_alike_however_it_was_saved() {
    let clean =
        ["Müller 1|beam|4|03-04 07:00|03-05 07:00|", "b|beam|n[1,3]|04-25 06:00|04-25 22:00|=x, y"];
    let messy = "sep=;\r\nBeamtime; spring\r\n\r\n;END ;Contact;Nodes;Note;Start;FEATURE;Name:\r\n;;;;;;;Week 9\r\n\
                 ;05.03.2027 08:00;\"a;\nb\";4,0;;4.3.27 8.00;Beam;Müller\u{a0} 1\r\n;;;;;;;\r\n\
                 ;END;Contact;Nodes;Note;Start;FEATURE;Name\r\n;25.04.2027 24:00;;n3, n1;'=x, y;25 avr. 2027 8h;beam;b\r\n";
    let in_columns = "Name\tFeature\tNodes\tStart Date\tStart Time\tEnd Date\tEnd Time\tNote\r\
                      Müller 1\tbeam\t4\t3/4/2027\t8:00 AM\t3/5/2027\t8:00 AM\r\
                      b\tbeam\tn[1,3]\t4/25/2027\t8:00:00 AM\t4/26/2027\t12:00 AM\t=x, y\r";
    let utf16: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(in_columns.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for file in
        [messy.as_bytes(), format!("\u{feff}{messy}").as_bytes(), in_columns.as_bytes(), &utf16]
    {
        assert_eq!(read(file), clean);
    }
}

#[test]
fn a_date_is_read_in_any_spelling_that_has_one_meaning() {
    for text in [
        "2027-03-24 08:00",
        "2027-03-24T08:00:00.000",
        "2027-03-24T07:00:00Z",
        "2027-03-24 09:00 +02:00",
        "2027/3/24 8:00",
        "20270324T080000",
        "24.03.2027 08:00 Uhr",
        "24. März 2027 um 8:00",
        "24/03/27 08:00",
        "24-03-2027 08:00",
        "3/24/2027 8:00\u{202f}a.m.",
        "24-Mar-27 8am",
        "Wednesday, March 24th, 2027 at 8:00 AM",
        "24 de marzo de 2027, 8:00",
        "2027年3月24日 上午8:00",
        "2027. 3. 24. 오전 8:00",
        "24/3/2027 8 h 00",
        "Wed 2027-03-24 08:00 CET",
    ] {
        assert_eq!(start(text, None), "03-24 07:00", "{text}");
    }
    for text in
        ["2027/3/24 下午 8:00", "2027-03-24 PM 8:00", "24/3/2027 8:00:00 p. m.", "24.3.2027 20 Uhr"]
    {
        assert_eq!(start(text, None), "03-24 19:00", "{text}");
    }
    assert_eq!(start("2027-03-24", None), "03-23 23:00");
    assert_eq!(start("03/04/2027 08:00", Some(DateOrder::DayFirst)), "04-03 06:00");
    assert_eq!(start("03/04/2027 08:00", Some(DateOrder::MonthFirst)), "03-04 07:00");
}

#[test]
fn a_date_that_could_mean_two_things_is_refused() {
    for (text, why) in [
        ("03/04/2027 08:00", "two ways"),
        ("27.03.28 08:00", "two ways"),
        ("04/03/04 08:00", "four digits"),
        ("24.03. 08:00", "not a date"),
        ("tomorrow 08:00", "not a date"),
        ("46470,33", "is a number"),
        ("31.04.2027 08:00", "no day"),
        ("2027-03-28 02:30", "does not exist"),
        ("2027-10-31 02:30", "comes twice"),
        ("2027-03-24 08:00 EST", "write its offset"),
        ("2027-03-24 abends 8:00", "no time of day"),
        ("2027-03-24 0.25", "no time of day"),
        ("2027-03-24 08:00-16:00", "no time of day"),
    ] {
        assert!(start(text, None).contains(why), "{text}: {}", start(text, None));
    }
    let mixed = "a,beam,1,13/03/2027,03/14/2027 08:00\nb,beam,1,03/04/2027,2027-05-01 08:00";
    assert_has(
        &read(format!("{HEAD}{mixed}")),
        &["a|", "line 3 (b): start: '03/04/2027' can be read in two ways"],
    );
}

#[test]
fn every_bad_row_is_named_by_its_line() {
    let rows = "\n\na,bean,1,2027-03-04,2027-03-05 08:00\nb,beam,1.5,2027-03-04,2027-03-05 08:00\n\n\
                c,beam,1,2027-03-04,2027-03-05\n,beam,1,2027-03-04,2027-03-05 08:00\ne,beam,n[2-,2027-03-04,2027-03-05 08:00\n\
                f,beam,1,2027-03-04,2027-03-05 08:00,\"open\ng,beam,1,2027-03-04,2027-03-05 08:00\n";
    let faults = [
        "line 4 (a): unknown feature 'bean'",
        "line 5 (b): '1.5' is neither",
        "line 7 (c): end: '2027-03-05' may mean",
        "line 8: it has no name",
        "line 9 (e): ",
        "line 10 (f): a quote is not closed",
    ];
    assert_has(&read(format!("{HEAD}{rows}")), &faults);
    assert_has(
        &read([HEAD.as_bytes(), b"M\xfcller,beam,1,2027-03-04,2027-03-05 08:00"].concat()),
        &["CSV UTF-8"],
    );
}

#[test]
fn a_file_that_is_no_schedule_is_refused_whole() {
    assert_has(&read(""), &["name is missing"]);
    assert_has(&read("name;feature;start;end\n"), &["nodes is missing"]);
    assert_has(&read("name,feature,nodes,start,end,Start\n"), &["'start' twice"]);
    assert_has(&read(b"PK\x03\x04\0\0"), &["not text"]);
    assert_has(&read(vec![b'a'; MAX_BYTES + 1]), &["larger than 8 MiB"]);
    let rows =
        |count| read(HEAD.to_owned() + &"a,beam,1,2027-03-04,2027-03-05 08:00\n".repeat(count));
    assert_eq!(rows(MAX_ROWS).len(), MAX_ROWS);
    assert_has(&rows(MAX_ROWS + 1), &["more than 10000"]);
}
