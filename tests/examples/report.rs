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
