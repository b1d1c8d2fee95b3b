//! Tables that have more than one interpretation. Each is rejected with options, and the options in
//! the error give the expected tensor.

use tensor_io::{ErrorKind, Setting, SettingValue};

use crate::*;

/// Irregular values with four decimals.
fn make_value(seed: usize) -> f64 {
    (seed * seed * 7919 + seed * 104_729 + 4321).rem_euclid(90_001) as f64 / 1e4
}

fn make_values(range: std::ops::Range<usize>) -> String {
    Vec::from_iter(range.map(|seed| make_value(seed).to_string())).join(",")
}

fn make_table(header: &str, row_count: usize, make_row: impl Fn(usize) -> String) -> String {
    let rows = (0..row_count).map(|row| make_row(row) + "\n");
    header.lines().map(|line| format!("{line}\n")).chain(rows).collect()
}

fn apply_setting(options: &mut ReadOptions, Setting { option, value }: &Setting) {
    match (*option, value.clone()) {
        ("key_columns", SettingValue::List(names)) => options.key_columns = Some(names),
        ("value", SettingValue::Text(name)) => options.value = Some(name),
        ("header", SettingValue::Bool(flag)) => options.header = Some(flag),
        ("index_base", SettingValue::Number(base)) => options.index_base = Some(base),
        ("empty_slices", SettingValue::Text(name)) => options.empty_slices = name.parse().ok(),
        ("matrix_order", SettingValue::Text(name)) => options.matrix_order = name.parse().ok(),
        _ => panic!("unexpected setting {option}={value:?}"),
    }
}

/// The tensor for each remedy of the error that default options give.
#[track_caller]
pub fn read_with_remedies(name: &str, text: &str) -> Vec<Dataset> {
    let error = read(name, text).expect_err("the layout is ambiguous");
    assert!(matches!(error.kind(), ErrorKind::AmbiguousLayout(_)), "{error}");
    assert!(!error.remedies().is_empty(), "{error}");
    let mut datasets = Vec::new();
    for remedy in error.remedies() {
        let mut options = ReadOptions::default();
        remedy.settings.iter().for_each(|setting| apply_setting(&mut options, setting));
        datasets.push(read_with(name, text, options).unwrap_or_else(|e| panic!("{error}\n{e}")));
    }
    datasets
}

#[track_caller]
fn assert_remedy_shapes(text: &str, expected: &[&[usize]]) -> Dataset {
    let mut datasets = read_with_remedies("x.csv", text);
    assert_eq!(Vec::from_iter(datasets.iter().map(|data| data.tensor.shape())), expected, "{text}");
    datasets.remove(0)
}

fn assert_values(data: &Dataset) {
    let actual = reals(data, Layout::C);
    assert_eq!(actual, Vec::from_iter((0..actual.len()).map(make_value)));
}

#[test]
fn a_column_that_depends_on_others_is_no_mode() {
    let group = make_table("rat,cage,day,ion,level", 72, |n| {
        format!("r{},c{},{},i{},{}", n / 12, n / 36, n / 4 % 3, n % 4, make_value(n))
    });
    assert_values(&assert_remedy_shapes(&group, &[&[6, 3, 4]]));

    let synonym = make_table("rat,visit,day,ion,level", 72, |n| {
        format!("r{},{},{},i{},{}", n / 12, n / 4 % 3, n / 4 % 3 * 7, n % 4, make_value(n))
    });
    assert_values(&assert_remedy_shapes(&synonym, &[&[6, 3, 4], &[6, 3, 4, 2]]));

    let joint = make_table("rat,day,batch,ion,level", 72, |n| {
        format!("r{},{},b{},i{},{}", n / 12, n / 4 % 3, n / 4 % 2, n % 4, make_value(n))
    });
    assert_values(&assert_remedy_shapes(&joint, &[&[6, 3, 4]]));
}

#[test]
fn the_values_are_the_last_column_of_numbers() {
    let remark = make_table("rat,day,level,unit,comment", 12, |n| {
        format!("r{},{},{},mg,", n / 4, n % 4, make_value(n))
    });
    let data = read("x.csv", remark).unwrap();
    assert!(data.tensor.shape() == [3, 4] && data.notes[0].ends_with("unit, comment"));
    assert_values(&data);
    let first =
        make_table("level,rat,day", 12, |n| format!("{},r{},d{}", make_value(n), n / 4, n % 4));
    assert_values(&read("x.csv", first).unwrap());

    let middle =
        make_table("rat,level,day", 12, |n| format!("r{},{},{}", n / 4, make_value(n), n % 4));
    assert_values(&assert_remedy_shapes(&middle, &[&[3, 4]]));

    let small = make_table("rat,cage,a,b", 5, |n| {
        format!("r{n},c{},{}", n / 3, make_values(2 * n..2 * n + 2))
    });
    assert_values(&assert_remedy_shapes(&small, &[&[5, 2]]));
    let reversed = make_table("a,b,rat", 9, |n| format!("{},r{n}", make_values(2 * n..2 * n + 2)));
    assert_values(&assert_remedy_shapes(&reversed, &[&[9, 2]]));
}

#[test]
fn a_sparse_table_of_independent_columns_is_read() {
    let offsets = Vec::from_iter((0..1000).filter(|&n| make_value(n) < 0.9));
    let table = make_table("i,j,k,value", offsets.len(), |n| {
        format!("{},{},{},{n}", offsets[n] / 100, offsets[n] / 10 % 10, offsets[n] % 10)
    });
    assert_eq!(read("x.csv", table).unwrap().tensor.shape(), [10, 10, 10]);
}

#[test]
fn numeric_identifiers_are_not_fitted() {
    let ids = [512, 77, 903, 140, 141, 8];
    let make_row = |n: usize| format!("{},{}", ids[n], make_values(3 * n..3 * n + 3));
    let data = assert_remedy_shapes(&make_table("id,a1,a2,a3", 6, make_row), &[&[6, 3], &[6, 4]]);
    assert_values(&data);
    assert_eq!(labels(&data, 0), ids.map(|id| id.to_string()));
    assert_eq!(data.labels[0].name.as_deref(), Some("id"));
    assert_values(&assert_remedy_shapes(&make_table("", 6, make_row), &[&[6, 3], &[6, 4]]));

    let counts = |header| make_table(header, 6, |n| format!("{},{},{}", ids[n], n * n % 7, n % 4));
    assert_remedy_shapes(&counts("patient,gene1,gene2"), &[&[6, 2], &[6, 3]]);
}

#[test]
fn key_columns_beside_features_give_a_last_mode() {
    for prefix in ["", "s"] {
        let make_row =
            |n: usize| format!("{prefix}{},{},{}", n / 3, n % 3 * 7, make_values(4 * n..4 * n + 4));
        for header in ["mouse,day,m0,m1,m2,m3", "mouse,day,250,260,275,280"] {
            let table = make_table(header, 15, make_row);
            let data = read_with_remedies("x.csv", &table).remove(0);
            assert_eq!(data.tensor.shape(), [5, 3, 4], "{table}");
            assert_values(&data);
            assert_eq!(labels(&data, 1), ["0", "7", "14"]);
            assert_eq!(labels(&data, 2), Vec::from_iter(header.split(',').skip(2)));
        }
        let counts = make_table("mouse,day,m0,m1,m2", 15, |n| {
            format!("{prefix}{},{},{},{},{}", n / 3, n % 3, n * n % 5, n * 7 % 4, n % 2)
        });
        let shapes =
            read_with_remedies("x.csv", &counts).into_iter().map(|d| d.tensor.shape().to_vec());
        assert!(shapes.into_iter().any(|shape| shape == [5, 3, 3]));
    }
}

#[test]
fn declared_keys_leave_out_text_columns_with_a_note() {
    let table = make_table("site,remark,day,a,b", 6, |n| {
        format!("s{},ok,{},{}", n / 3, n % 3, make_values(2 * n..2 * n + 2))
    });
    let with_keys = |keys: &[&str]| {
        let key_columns = Some(keys.iter().map(|&key| key.into()).collect());
        read_with("x.csv", &table, ReadOptions { key_columns, ..ReadOptions::default() })
    };
    let data = with_keys(&["site", "DAY"]).unwrap();
    assert_values(&data);
    assert!(data.notes[0].ends_with("remark"));
    assert_eq!(with_keys(&["1", "3"]).unwrap(), data);
    assert_eq!(with_keys(&["day", "site"]).unwrap().tensor.shape(), [3, 2, 2]);
    assert_rejected(with_keys(&["site", "week"]), &["key_columns=", "site, remark, day", "week"]);
    assert_rejected(with_keys(&["site", "1"]), &["twice"]);
    assert_rejected(with_keys(&["site"]), &["line 3", "repeated"]);
}

#[test]
fn a_list_of_entries_is_not_a_matrix() {
    let make_row = |n: usize, value: String| format!("{} {} {} {value}", n / 12, n / 4 % 3, n % 4);
    let shuffled = make_table("", 24, |n| make_row(n * 7 % 24, make_value(n * 7 % 24).to_string()));
    assert_values(&assert_remedy_shapes(&shuffled, &[&[2, 3, 4], &[24, 4]]));
    let counts = make_table("", 24, |n| make_row(n, (n * n % 5).to_string()));
    assert_remedy_shapes(&counts, &[&[2, 3, 4], &[24, 4]]);
}

#[test]
fn a_first_row_of_numbers_could_be_a_header() {
    for header in ["250,260", "250,260,270", "1,2,4,8,24", "0.5,1,2,4", "0,1,2,3,4,5", "907,15,333"]
    {
        let width = header.split(',').count();
        let table = make_table(header, 7, |n| make_values(n * width..(n + 1) * width));
        let data = assert_remedy_shapes(&table, &[&[7, width], &[8, width]]);
        assert_values(&data);
        assert_eq!(labels(&data, 1).join(","), header);
    }
    assert_remedy_shapes("250,265,300\n3,9,4\n7,1,8\n6,6,2\n", &[&[3, 3], &[4, 3]]);
    assert_remedy_shapes("s0,1,2,3,4,5\ns1,7.5,2,9,4,4\ns2,3,8,1.5,1,6\n", &[&[2, 5], &[3, 5]]);
}

#[test]
fn ordinary_matrices_need_no_options() {
    for (rows, columns) in [(2, 2), (3, 3), (7, 5), (40, 3), (3, 40), (500, 9)] {
        for start in (0..4000).step_by(97) {
            let make_row = |n: usize| make_values(start + n * columns..start + (n + 1) * columns);
            let data = read("x.csv", make_table("", rows, make_row)).unwrap();
            assert_eq!(data.tensor.shape(), [rows, columns]);
        }
    }
}

#[test]
fn an_empty_row_or_column_inside_a_matrix_could_be_missing() {
    let data = assert_remedy_shapes("1.5,7,2\n,,\n8,0.5,3\n", &[&[3, 3], &[2, 3]]);
    assert!(reals(&data, Layout::C)[3..6].iter().all(|x| x.is_nan()));
    assert_remedy_shapes("a,b,c\n1.5,7,2\n,,\n,,\n8,0.5,3\n", &[&[4, 3], &[2, 3]]);
    assert_remedy_shapes("1.5,,7,2\n8,,0.5,3\n", &[&[2, 4], &[2, 3]]);
}

#[test]
fn only_cells_that_are_used_need_the_encoding() {
    let encoding =
        |name: &str| ReadOptions { encoding: Some(name.into()), ..ReadOptions::default() };
    let labelled = b"gene,a,b\nB\xf8,1,2\nc,3,4\n";
    assert_rejected(read("x.csv", labelled), &["line 2", "UTF-8", "encoding="]);
    assert_rejected(read_with("x.csv", labelled, encoding("utf-8")), &["line 2", "encoding="]);
    assert_rejected(read_with("x.csv", labelled, encoding("klingon")), &["encoding=", "klingon"]);
    assert_rejected(read("x.csv", b"g,a,b\nB,1,2\xb5\nc,3,4\n"), &["line 2", "encoding="]);
    assert_eq!(labels(&read_with("x.csv", labelled, encoding("cp1252")).unwrap(), 0), ["Bø", "c"]);

    let unused = b"M\xe5ling\nsite,day,p\xe5 stedet,v\na,1,\xf8,1\na,2,\xf8,2\n";
    let keys = ReadOptions {
        key_columns: Some(vec!["site".into(), "day".into()]),
        ..ReadOptions::default()
    };
    assert_eq!(reals(&read_with("x.csv", unused, keys).unwrap(), Layout::C), [1.0, 2.0]);
}
