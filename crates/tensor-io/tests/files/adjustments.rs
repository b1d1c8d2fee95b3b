//! Alignment, selection, masks and the memory limit.

use tensor_io::{ErrorKind, write_tensor};

use crate::*;

const MATRIX: &str = "nm,a,b,c\n250,1,2,3\n260,4,5,6\n275,7,-999,9\n280,10,11,12\n290,13,14,15\n";

fn select(select: &[&str], exclude: &[&str]) -> ReadOptions {
    let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    ReadOptions { select: parse(select), exclude: parse(exclude), ..ReadOptions::default() }
}

fn read_labelled(options: ReadOptions) -> Result<Dataset, Error> {
    read_with("x.csv", MATRIX, ReadOptions { key_columns: Some(vec!["nm".into()]), ..options })
}

#[test]
fn slices_are_selected_by_label_and_range() {
    let data = read_labelled(select(&["nm=255:280", "1=c,a"], &["0=275.0"])).unwrap();
    assert_eq!(reals(&data, Layout::C), [4.0, 6.0, 10.0, 12.0]);
    assert_eq!([labels(&data, 0), labels(&data, 1)], [["260", "280"], ["a", "c"]]);
    assert_eq!(
        labels(&read_labelled(select(&["nm=:250", "nm=290:"], &[])).unwrap(), 0),
        ["250", "290"]
    );

    assert_rejected(read_labelled(select(&["time=1"], &[])), &["no mode named time", "0 (nm), 1"]);
    assert_rejected(read_labelled(select(&[], &["1=d"])), &["no label named \"d\"", "a, b, c"]);
    assert_rejected(read_labelled(select(&["nm=0:3"], &[])), &["select=", "spans 250:290"]);
    assert_rejected(read_labelled(select(&["1=0:1"], &[])), &["text labels"]);
    assert_rejected(read_labelled(select(&[], &["1=a,b,c"])), &["exclude=", "mode 1 empty"]);
}

#[test]
fn modes_without_labels_are_selected_by_index_in_both_layouts() {
    let directory = Directory::new();
    let get_value = |i: &[usize]| (100 * i[0] + 10 * i[1] + i[2]) as f64;
    for layout in [Layout::C, Layout::Fortran] {
        let tensor = Tensor::from_fn(&[3, 4, 5], layout, get_value).unwrap();
        write_tensor(directory.path("x.npy"), tensor.view()).unwrap();
        let mode_names = Some(["i", "j", "k"].map(String::from).into());
        let options = ReadOptions { mode_names, ..select(&["j=1:2", "k=4,0"], &["i=1"]) };
        let data = read_tensor(&[directory.path("x.npy")], &options).unwrap();
        assert_eq!(reals(&data, Layout::C), [10., 14., 20., 24., 210., 214., 220., 224.]);
    }
}

#[test]
fn a_value_or_an_aligned_mask_marks_missing_entries() {
    let find_missing = |options| {
        let values = reals(&read_labelled(options).unwrap(), Layout::C);
        Vec::from_iter((0..values.len()).filter(|&offset| values[offset].is_nan()))
    };
    assert_eq!(
        find_missing(ReadOptions { missing_value: Some(-999.0), ..ReadOptions::default() }),
        [7]
    );

    let directory = Directory::new();
    let with_mask = |text: &str| ReadOptions {
        mask: Some(directory.file("m.csv", text)),
        ..ReadOptions::default()
    };
    let reversed = ",c,b,a\n290,0,1,1\n280,1,1,1\n275,1,1,1\n260,1,1,1\n250,1,NA,1\n";
    assert_eq!(find_missing(with_mask(reversed)), [1, 14]);
    assert_rejected(read_labelled(with_mask("1,1\n1,1\n")), &["m.csv", "2×2", "5×3"]);

    let single = Tensor::new(vec![-999.9f32, 1.0], &[1, 2], Layout::C).unwrap();
    write_tensor(directory.path("x.npy"), single.view()).unwrap();
    let options = ReadOptions { missing_value: Some(-999.9), ..ReadOptions::default() };
    assert!(
        reals(&read_tensor(&[directory.path("x.npy")], &options).unwrap(), Layout::C)[0].is_nan()
    );
}

#[test]
fn samples_are_aligned_by_mode_name_and_label() {
    let directory = Directory::new();
    directory.file("a.csv", "site,ion,value\nx,Na,1\nx,K,2\ny,Na,3\ny,K,4\n");
    directory.file("b.csv", "ion,site,value\nK,y,8\nK,x,6\nNa,y,7\nNa,x,5\n");
    let data = read_tensor(&[&directory.0], &ReadOptions::default()).unwrap();
    assert_eq!(reals(&data, Layout::C), counting(8));
}

#[test]
fn a_directory_of_mixed_formats_gives_its_samples_or_an_error() {
    let directory = Directory::new();
    let stack = || read_tensor(&[&directory.0], &ReadOptions::default());
    directory.file("notes.txt", "1.5 2\n3 0.5\n");
    directory.file("a.npy", numpy::cube());
    assert_rejected(stack(), &["notes.txt", "*.npy"]);
    directory.file("b.npy", numpy::cube());
    assert_eq!(stack().unwrap().tensor.shape(), [2, 2, 3, 4]);
    assert!(stack().unwrap().notes[0].contains("notes.txt"));
    directory.file("more.txt", "1.5 2\n3 0.5\n");
    assert_rejected(stack(), &["could be"]);
}

#[test]
fn every_reader_respects_the_memory_limit() {
    let column = "1.5\n".repeat(5000);
    let rows: String = (0..5000).map(|n| format!("a{},b{},1\n", n / 50, n % 50)).collect();
    let files: [(&str, Vec<u8>); 7] = [
        ("x.npy", numpy::npy("|u1", false, "(5000,)", &[0; 5000])),
        ("x.npz", numpy::npz(&[("x", numpy::npy("|u1", false, "(5000,)", &[0; 5000]))])),
        ("x.mat", mat::LITTLE.file(&[mat::LITTLE.counting("x", &[50, 100])])),
        ("x.h5", hdf5::file(&[10, 10, 50], Some(&[1, 10, 50]))),
        ("x.tns", "1 1 1\n50 100 1\n".into()),
        ("x.csv", column.into()),
        ("x.csv", format!("a,b,value\n{rows}").into()),
    ];
    for (name, bytes) in files {
        let read = |limit| {
            read_with(
                name,
                &bytes,
                ReadOptions { max_bytes: Some(limit), ..ReadOptions::default() },
            )
        };
        let error = read(39_000).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::OutOfMemory { required: 39_001.. }), "{error}");
        assert!(read(200_000).is_ok(), "{name}");
    }
}

#[test]
fn a_stack_that_exceeds_the_memory_limit_names_its_input() {
    let directory = Directory::new();
    (0..10).for_each(|n| drop(directory.file(&format!("{n}.npy"), numpy::cube())));
    let options = ReadOptions { max_bytes: Some(2000), ..ReadOptions::default() };
    let error = read_tensor(&[&directory.0], &options).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::OutOfMemory { .. }), "{error}");
    assert_eq!(error.path(), Some(&*directory.0));
}

#[test]
fn files_of_r_and_classic_netcdf_are_named() {
    use std::io::Write;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(b"RDX3\nX\n\0\0\0\x03").unwrap();
    assert_rejected(read("x.dat", encoder.finish().unwrap()), &["R's data", "write.csv"]);
    assert_rejected(read("x.rds", b"BZh91AY"), &["R's data"]);
    assert_rejected(read("x.nc", b"CDF\x01\0\0\0\0"), &["classic netCDF", "nccopy"]);
}
