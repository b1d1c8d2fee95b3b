use crate::*;

pub const MATRIX: &str = ",230,235,240.5\n290,1.5,-2.25,3\n294,4,,6.125\n298,NA,8e-3,9\n";
pub const LONG: &str = "site,day,ion,level\n\
    Ås,10,Na,1.5\nÅs,10,K,-2.25\nÅs,0.5,Na,3\nBø,0.5,K,\nBø,10,Na,NaN\nBø,0.5,Na,6.125\nBø,10,K,7\n";
const BARE: &str = "0.25,1.5,-2.25,3\n7,4,,6.125\n-1,NA,8e-3,9\n";
const NAMED: &str = "gene,low,high\nb7,1.5,-2.25\na2,4,\nc1,0.5,9\n";

/// Comparable, although NaN is not.
fn summary(text: impl AsRef<[u8]>) -> String {
    format!("{:?}", read("x.csv", text))
}

fn values(data: &Dataset) -> String {
    format!("{:?}", reals(data, Layout::C))
}

fn value(name: &str) -> ReadOptions {
    ReadOptions { value: Some(name.into()), ..ReadOptions::default() }
}

#[test]
fn a_matrix_keeps_its_labels() {
    let data = read("x.csv", MATRIX).unwrap();
    assert_eq!(values(&data), "[1.5, -2.25, 3.0, 4.0, NaN, 6.125, NaN, 0.008, 9.0]");
    assert_eq!(labels(&data, 0), ["290", "294", "298"]);
    assert_eq!(data.labels[1].numbers(), Some(vec![230.0, 235.0, 240.5]));

    let named = read("x.csv", NAMED).unwrap();
    assert_eq!([labels(&named, 0), labels(&named, 1)], [&["b7", "a2", "c1"][..], &["low", "high"]]);
    assert_eq!(named.labels[0].name.as_deref(), Some("gene"));
}

#[test]
fn either_edge_may_be_labelled() {
    let body = ["1.5,7,2,9.5,4", "8,0.5,3,1,6", "2,5,9.5,3,1", "7,1,4,8,2.5", "3,9,0.5,2,5"];
    let expected = values(&read("x.csv", body.join("\n")).unwrap());
    let (names, numbers) = (["a,", "b,", "c,", "d,", "e,"], ["10,", "20,", "30,", "40,", "50,"]);
    for (top, side, labelled) in [
        ("", [""; 5], [false, false]),
        ("p,q,r,s,t\n", [""; 5], [false, true]),
        ("", names, [true, false]),
        ("", numbers, [true, false]),
        ("p,q,r,s,t\n", names, [true, true]),
        ("1,2,3,4,5\n", numbers, [true, true]),
        ("time,p,q,r,s,t\n", numbers, [true, true]),
        (",p,q,r,s,t\n", numbers, [true, true]),
        ("id,1,2,3,4,5\n", names, [true, true]),
        ("Em/Ex,230,235,245,260,280\n", numbers, [true, true]),
        ("0,230,235,240,245,250\n", numbers, [true, true]),
        ("NaN,230,235,240,245,250\n", numbers, [true, true]),
    ] {
        let rows: String =
            side.iter().zip(body).map(|(label, row)| format!("{label}{row}\n")).collect();
        let data = read("x.csv", format!("{top}{rows}")).unwrap();
        assert_eq!(values(&data), expected, "{top}{rows}");
        assert_eq!([0, 1].map(|mode| data.labels[mode].labels.is_some()), labelled, "{top}{rows}");
    }
    let counted = read("x.csv", "0,1,2,3,4\n5,6,7,8,9\n10,11,12,13,14\n15,16,17,18,19\n").unwrap();
    assert_eq!(counted.tensor.shape(), [4, 5]);
}

#[test]
fn a_long_table_sorts_numbers_and_leaves_gaps() {
    let data = read("x.csv", LONG).unwrap();
    assert_eq!(values(&data), "[3.0, NaN, 1.5, -2.25, 6.125, NaN, NaN, 7.0]");
    assert_eq!(
        [0, 1, 2].map(|mode| labels(&data, mode)),
        [["Ås", "Bø"], ["0.5", "10"], ["Na", "K"]]
    );
    assert_eq!(data.labels[1].name.as_deref(), Some("day"));

    let numbered: String =
        LONG.lines().enumerate().map(|(n, row)| format!("{n},{row}\n")).collect();
    assert_eq!(summary(&numbered[1..]), summary(LONG));
    assert_eq!(summary(LONG.replacen("Ås,10,K", "A\u{30a}s,10.0,K", 1)), summary(LONG));
}

#[test]
fn the_value_column_can_be_any() {
    let row = |n: usize| format!("{n}.5,{},{},{},0.{}1\n", n / 4, n / 2 % 2, n % 2, n);
    let table = format!("mean,i,j,k,sd\n{}", (0..8).map(row).collect::<String>());
    let data = read_with("x.csv", &table, value("Mean")).unwrap();
    assert_eq!(data.tensor.shape(), [2, 2, 2]);
    assert_eq!(values(&data), "[0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5]");
    assert_rejected(read_with("x.csv", &table, value("max")), &["mean, i, j, k, sd"]);
    let without_sd: Vec<_> = table.lines().map(|row| row.rsplit_once(',').unwrap().0).collect();
    assert_rejected(read("x.csv", without_sd.join("\n")), &["\"mean\"", "value="]);
}

#[test]
fn files_saved_in_other_ways_read_the_same() {
    for clean in [MATRIX, LONG, BARE, NAMED] {
        let each_line =
            |change: &dyn Fn(&str) -> String| clean.lines().map(change).collect::<String>();
        let commas = ",".repeat(clean.lines().next().unwrap().matches(',').count());
        let decimal_commas = clean.replace(',', ";").replace('.', ",");
        let variants = [
            clean.replace(',', "\t"),
            clean.replace(',', ";"),
            clean.replace(',', " , "),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            // Without row labels, a row of separators could be missing values.
            clean.replace('\n', &format!("\n\n  \n{}\n", if clean == BARE { "" } else { &commas })),
            clean.replace(",-", ",−"),
            clean.trim_end().into(),
            format!("\u{feff}{clean}"),
            format!("Run 3; spring, 2024\n\n{clean}"),
            format!("Results{commas}\nOperator,Kim{}\n{commas}\n{clean}", &commas[1..]),
            format!("sep=;\r\n{decimal_commas}"),
            decimal_commas.replace(';', "\t"),
            each_line(&|line| format!("\"{}\"\n", line.replace(',', "\",\"").replace('.', ","))),
            each_line(&|line| format!("{line},,\n")),
            each_line(&|line| format!(",{line}\n")),
        ];
        assert!(summary(clean).starts_with("Ok"));
        for variant in variants {
            assert_eq!(summary(&variant), summary(clean), "{variant}");
        }
        let utf16 = format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        assert_eq!(summary(utf16), summary(clean));
    }
    let spaced = format!("# made by hand\n{}", BARE.replace(",,", ",nan,").replace(',', "   "));
    assert_eq!(summary(spaced), summary(BARE));
}

#[test]
fn faults_and_ambiguities_name_their_line() {
    let cases: [(String, &[&str]); 14] = [
        (
            format!("{LONG}\nÅs,10,K,1\n").replace('\n', "\r\n"),
            &["x.csv: line 10", "day = \"10\"", "repeated"],
        ),
        (LONG.replace("6.125", "oops"), &["line 7", "\"oops\"", "not a number"]),
        (LONG.replace("Bø,10,K,7", "Bø,10"), &["line 8", "2 cells"]),
        (LONG.replace("Bø,10,K", "Bø,10,k"), &["line 8", "only in case"]),
        (format!("{}Ås,0.5,K.,1\n", LONG), &["line 9", "\"K.\"", "mistyped"]),
        (format!("{LONG}Total,,,15\n"), &["line 9", "no label"]),
        (LONG.split_once('\n').unwrap().1.into(), &["line 1", "needs a header"]),
        (format!("{MATRIX}Total,1,2,3\n"), &["line 5", "Total"]),
        (NAMED.replace("c1", "c1,0,1\na2"), &["line 5", "label \"a2\"", "repeated"]),
        (MATRIX.replace("1.5", "\"1,500\""), &["line 2", "one decimal mark"]),
        ("1,250\t17\n3\t12,500\n".into(), &["line 1", "\"1,250\"", "thousands"]),
        ("17;1.250\n3;12.500\n".into(), &["line 1", "\"1.250\"", "thousands"]),
        ("1,2,3,4,5\n7,2,9,4,4\n3,8,1,1,6\n".into(), &["line 1", "labels or values"]),
        ("\n \n".into(), &["empty"]),
    ];
    for (text, parts) in cases {
        assert_rejected(read("x.csv", text), parts);
    }
    let make_row =
        |n: usize| format!("a{},b{},c{},1\n", n / 2, n.div_ceil(2) % 1000, (n + 501) % 1000);
    let sparse = format!("a,b,c,value\n{}", String::from_iter((0..2000).map(make_row)));
    assert_rejected(read("x.csv", sparse), &["1000×1000×1000", "too sparse"]);
}

#[test]
fn a_directory_stacks_in_the_order_of_its_numbers() {
    let directory = Directory::new();
    directory.file("s10.csv", MATRIX.replace("1.5", "10"));
    directory.file("s2.CSV", MATRIX.replace("1.5", "2").replace("290", "290.0"));
    directory.file("README.txt", "Two samples.");
    let stack = || read_tensor(&[&directory.0], &ReadOptions::default());
    let data = stack().unwrap();
    assert_eq!(
        (labels(&data, 0), labels(&data, 1)),
        (vec!["s2", "s10"], vec!["290", "294", "298"])
    );
    assert_eq!([0, 9].map(|offset| reals(&data, Layout::C)[offset]), [2.0, 10.0]);

    directory.file("s11.csv", MATRIX.replace("298", "299"));
    assert_rejected(stack(), &["s11.csv: line 4", "has \"299\"", "s2.CSV does not"]);
    directory.file("s11.csv", format!("Title\n{}", MATRIX.replace("235", "236")));
    assert_rejected(stack(), &["s11.csv: line 2", "\"236\""]);
    directory.file("s11.csv", "1,7,3\n9,2,6\n5,8,4\n");
    assert_rejected(stack(), &["s11.csv: line 1", "has labels"]);
}

#[test]
fn a_large_shuffled_table_reads_in_full() {
    // Two whole batches of rows, and more; labels of every length around a word's eight bytes.
    for count in [8192, 10_240] {
        let row = |n: usize| format!("{},{},{n}\n", n / 16, "x".repeat(1 + n % 16));
        let first = (0..16).map(row);
        let rest = (0..count).map(|n| n * 7919 % count).filter(|&n| n >= 16).map(row);
        let table = format!("i,name,value\n{}", first.chain(rest).collect::<String>());
        let data = read("x.csv", &table).unwrap();
        assert!(reals(&data, Layout::C).into_iter().eq((0..count).map(|n| n as f64)));
        assert_rejected(
            read("x.csv", table + &row(5)),
            &[&format!("line {}", count + 2), "repeated"],
        );
    }
}
