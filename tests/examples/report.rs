use std::io::Write;

use tempfile::NamedTempFile;

use crate::support::{Finished, assert_in_order, run};

const SALES: &str = "\
sales: slope +1.30 per step, forecast 7.30
  6.50 |         *
       |
       |     * *
       |   *
  1.00 | *

";

fn report_on(content: impl AsRef<[u8]>) -> Finished {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    run("report", &[file.path().to_str().unwrap()])
}

#[test]
fn a_known_series_gets_its_slope_forecast_and_chart() {
    let report = report_on("sales 1 2 3.5 4 6.5\n");
    assert!(report.status.success(), "{report:?}");
    assert_eq!(report.stdout, SALES);
    assert_eq!(report.stderr, "");
}

#[test]
fn without_a_file_it_reports_on_the_samples() {
    let report = run("report", &[]);
    assert!(report.status.success(), "{report:?}");
    assert_in_order(
        &report.stdout,
        &[
            "visitors: slope +14.85",
            "temperature: slope -0.71",
            "backlog: slope -0.70",
        ],
    );
}

#[test]
fn input_as_people_save_it_gives_the_same_report() {
    for saved in [
        "sales,1,2,3.5,4,6.5",
        "sales 1, 2, 3.5, 4, 6.5\n",
        "sales, 1 2,3.5 4 ,6.5\n",
        "  sales\t1\t2\t3.5\t4\t6.5\t\n",
        "\u{feff}sales,1,2,3.5,4,6.5\r\n\r\n",
        "# weekly\r\rsales 1 2 3.5 4 6.5\r",
        ",,,\nsales,1,2,3.5,4,6.5,,\n",
        "\"sales\",\"1\",\"2\",\"3,5\",\"4\",\"6.5\"\n",
        "sales;1;2;3,5;4;6,5\n",
        "sales\u{a0}+1 2. 35E-1 4.0 6.50\n",
    ] {
        let report = report_on(saved);
        assert_eq!(report.stdout, SALES, "{saved:?}: {report:?}");
        assert!(report.status.success(), "{saved:?}: {report:?}");
    }
}

#[test]
fn a_header_row_is_skipped() {
    for header in [
        &b"name,q1,q2,q3,q4,q5"[..],
        b"name q1 q2",
        b"Region\tJan\tFeb",
        b"\xef\xbb\xbf;Jan;Feb",
        b"\r\n# exported\r\nname,2024-01,2024-02",
        b"\"name\",\"Q1 2024\",\"Q2 2024\"",
        b"ann\xe9e,inf,sup",
    ] {
        let report = report_on([header, b"\r\nsales,1,2,3.5,4,6.5\r\n"].concat());
        assert_eq!(
            (&*report.stdout, &*report.stderr),
            (SALES, ""),
            "{report:?}"
        );
        assert!(report.status.success(), "{report:?}");
    }
}

#[test]
fn only_a_first_row_with_no_number_is_a_header() {
    for (content, complaint) in [
        ("typo,x,2\n", "line 1: \"x\" is not a number"),
        ("typo;x;\"−2,5\"\n", "line 1: \"x\" is not a number"),
        ("name,q1\nname,q1\n", "line 2: \"q1\" is not a number"),
        ("a\0,\x001\0,\x002\0", "line 1: this is not UTF-8 text"),
        ("name,q1,q2\n", "the file has no series"),
    ] {
        let report = report_on(content);
        assert_in_order(&report.stderr, &[complaint]);
        assert_eq!(report.status.code(), Some(1));
    }
}

#[test]
fn a_name_may_have_several_words() {
    let report = report_on("North America, 1, 2\n\"Store 7, east\" 2 4\n#8 Store;−3;−6\n");
    assert_in_order(
        &report.stdout,
        &[
            "North America: slope +1.00",
            "Store 7, east: slope +2.00",
            "#8 Store: slope -3.00",
        ],
    );
}

#[test]
fn a_bad_line_is_named_and_the_other_reports_still_come() {
    for (line, complaint) in [
        (&b"typo 1 2x 3"[..], "\"2x\" is not a number"),
        (b"typo x 2 3", "\"x\" is not a number"),
        (b"short 1", "\"short\" has 1"),
        (b"title", "\"title\" has 0"),
        (b"gap,1,,3", "a value is missing"),
        (b"gap,,2,3", "a value is missing"),
        (b",1,2", "needs a printable name"),
        (b"\x1b[2J 1 2", "needs a printable name"),
        (b"void 1 NaN", "NaN is not a number"),
        (b"vast 1e308 -1e308", "1e308 is not a number within"),
        (b"decimal 1,5 2,5", "\"1,5\" is ambiguous"),
        (b"grouped 980 1,020", "\"1,020\" is ambiguous"),
        (b"grouped,980,\"1,020\"", "\"1,020\" is ambiguous"),
        (b"caf\xe9 1 2", "save the file as UTF-8"),
    ] {
        let report = report_on([b"before 1 2\r\n\r\n", line, b"\r\nafter 2 1\r\n"].concat());
        assert_in_order(&report.stderr, &["line 3: ", complaint]);
        assert_eq!(report.stdout.matches("slope").count(), 2, "{report:?}");
        assert_in_order(
            &report.stdout,
            &["before: slope +1.00", "after: slope -1.00"],
        );
        assert_eq!(report.status.code(), Some(1));
    }
}

#[test]
fn flat_tiny_and_long_series_stay_readable() {
    let spike: String = (0..1000)
        .map(|step| if step == 500 { " 9" } else { " 0" })
        .collect();
    let report = report_on(format!("flat 5 5 5\ntiny 0.001 0.002 0.003\nspike{spike}"));
    assert_in_order(
        &report.stdout,
        &[
            "flat: slope +0.00 per step, forecast 5.00\n  5.00 | * * *\n\n",
            "tiny: slope +0.00100 per step, forecast 0.00400\n",
            &format!("  9.00 |{} *\n", "  ".repeat(16)),
            &format!("  0.00 |{}\n", " *".repeat(32)),
        ],
    );
}

#[test]
fn many_reports_come_in_the_order_of_their_lines() {
    let report = report_on(
        (0..1000)
            .map(|n| format!("s{n} 0 {n}\n"))
            .collect::<String>(),
    );
    let summaries: Vec<_> = report
        .stdout
        .lines()
        .filter(|line| line.starts_with('s'))
        .collect();
    let expected: Vec<_> = (0..1000)
        .map(|n| format!("s{n}: slope +{n}.00 per step, forecast {}.00", 2 * n))
        .collect();
    assert_eq!(summaries, expected);
}

#[test]
fn a_panic_in_the_plotter_names_the_part_and_the_cause() {
    let report = run("report", &["--fail-plotter"]);
    assert_eq!(report.status.code(), Some(1));
    assert_eq!(report.stdout, "");
    assert_in_order(
        &report.stderr,
        &[
            "line 1: ReportParts.trajectory: Plot to Plotter (core 1) failed: panicked at examples/report/forecast/plotter.rs:",
            "out of ink\nline 2: ReportParts.trajectory: ",
            "out of ink\nline 3: ReportParts.trajectory: ",
            "out of ink",
        ],
    );
}

#[test]
fn a_wrong_argument_or_an_empty_file_is_explained() {
    for (report, complaint) in [
        (run("report", &["no-such-file"]), "cannot read no-such-file"),
        (run("report", &["--fail"]), "usage: report"),
        (report_on("\n\n"), "the file has no series"),
    ] {
        assert_eq!(report.status.code(), Some(1));
        assert_in_order(&report.stderr, &[complaint]);
    }
}

#[test]
fn what_a_spreadsheet_puts_around_the_series_gives_the_clean_files_reports() {
    let (header, rows) = ("name;q1;q2\n", "tea;1200;1350,5\ncoffee;0,25;−2\n");
    let clean = report_on(rows);
    assert_eq!(clean.stdout.matches("slope").count(), 2);
    for saved in [
        format!("sep=;\n{header}{rows}"),
        format!("\u{feff}\"sep=;\"\r\n{rows}"),
        format!("Sales report;;\n;;\n{header}{rows}"),
        format!("sep=;\nSales in 2024\nExported 2025-01-05\n{header}{rows}"),
        format!("{header}{rows}Total;1200,25;1348,5\n"),
        format!("{header}{rows}Subtotal drinks;1200;1349\nGrand Total:;1200;1349\n"),
    ] {
        let report = report_on(&saved);
        assert_eq!(
            (&report.stdout, &*report.stderr),
            (&clean.stdout, ""),
            "{saved:?}"
        );
        assert!(report.status.success(), "{saved:?}");
    }
}

#[test]
fn a_row_that_can_be_read_in_two_ways_gives_no_report_and_names_the_cause() {
    for (content, complaint) in [
        (
            "ok;1,5;2\nbad;1.200;1.350\n",
            "line 2: the point in \"1.200\" is ambiguous",
        ),
        (
            "bad;1.200;980\nok;1;2\n",
            "line 1: the point in \"1.200\" is ambiguous",
        ),
        (
            "ok,\"1,5\",2\nbad,1.200,980\n",
            "line 2: the point in \"1.200\" is ambiguous",
        ),
        ("ok;1;2\nbad;1.200,5;2\n", "without thousands separators"),
        ("ok;1;2\nbad;1\u{a0}200;2\n", "without thousands separators"),
        (
            "ok\t1\t2\nbad\t21,5\t22\n",
            "line 2: the comma in \"21,5\" is ambiguous",
        ),
        (
            "ok,1,2\nTotal,7,9\n",
            "line 2: \"Total\" looks like a total row",
        ),
        (
            "name,2023,2024\nok,1,2\n",
            "line 1: these look like the years of a header",
        ),
        ("name,q1,q2\n,kg,kg\nok,1,2\n", "belongs to the header"),
        ("Sales report\nname q1 q2\nok 1 2\n", "is a title"),
        ("Sales 2024\nok,1,2\n", "is a title"),
        ("ok,1,2\nbad,1,2,checked\n", "a name and then only numbers"),
    ] {
        let report = report_on(content);
        assert_in_order(&report.stderr, &[complaint]);
        assert!(report.stdout.starts_with("ok: "), "{report:?}");
        assert_eq!(report.stdout.matches("slope").count(), 1, "{report:?}");
        assert_eq!(report.status.code(), Some(1));
    }
}

#[test]
fn three_decimals_and_a_series_named_after_a_total_are_still_read() {
    for (content, summary) in [
        ("a,1.200,2.200\n", "a: slope +1.00"),
        ("a;1.200;2.200\nb;2.5;3\n", "a: slope +1.00"),
        ("a;0.200;1,2\n", "a: slope +1.00"),
        ("total 1 2\nerrors 0 1\n", "total: slope +1.00"),
        ("errors,0,1\ntotal sales,1,2\n", "total sales: slope +1.00"),
        ("name,q1,q2\na,2023,2024\n", "a: slope +1.00"),
    ] {
        let report = report_on(content);
        assert_in_order(&report.stdout, &[summary]);
        assert!(report.status.success(), "{report:?}");
    }
}
