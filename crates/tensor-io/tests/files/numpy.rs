use std::io::{Cursor, Write};

use tensor_core::c32;
use tensor_io::{NpyFile, ScalarType, write_tensor};
use zip::write::SimpleFileOptions;

use crate::*;

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Deflated.
pub fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn cube() -> Vec<u8> {
    npy("|u1", false, "(2, 3, 4)", &(1..=24).collect::<Vec<u8>>())
}

#[test]
fn every_type_reads_in_both_byte_orders() {
    macro_rules! check {
        ($($code:literal $type:ty),*) => {$(
            let values = [<$type>::MIN, 7 as $type, <$type>::MAX];
            let (little, big) = (values.map(<$type>::to_le_bytes), values.map(<$type>::to_be_bytes));
            for (order, bytes) in [('<', little), ('>', big)] {
                let file = npy(&format!("{order}{}", $code), false, "(3,)", bytes.as_flattened());
                assert_eq!(reals(&read("x.npy", file).unwrap(), Layout::C), values.map(|x| x as f64));
            }
        )*};
    }
    check!("i1" i8, "i2" i16, "i4" i32, "i8" i64, "u1" u8, "u2" u16, "u4" u32, "u8" u64);
    check!("f4" f32, "f8" f64);

    let truths = read("x.npy", npy("|b1", false, "(3,)", &[0, 1, 255])).unwrap();
    assert_eq!((truths.dtype, reals(&truths, Layout::C)), ("bool", vec![0.0, 1.0, 1.0]));

    let bits = [0xc100, 0x7bff, 0x0001, 0xfc00, 0x7e00].map(u16::to_le_bytes);
    let halves = read("x.npy", npy("<f2", false, "(5,)", bits.as_flattened())).unwrap();
    assert_eq!(halves.tensor.scalar_type(), ScalarType::F32);
    let halves = reals(&halves, Layout::C);
    assert_eq!(halves[..4], [-2.5, 65504.0, 2f64.powi(-24), f64::NEG_INFINITY]);
    assert!(halves[4].is_nan());

    let parts = [1.5, -2.0].map(f32::to_be_bytes);
    let complex = read("x.npy", npy(">c8", false, "(1,)", parts.as_flattened())).unwrap();
    assert_eq!(entries(&complex.tensor, Layout::C), [c64::new(1.5, -2.0)]);
}

#[test]
fn both_memory_orders_stack_alike() {
    let directory = Directory::new();
    let floats = [1.0, 4.0, 2.0, 5.0, 3.0, 6.5].map(f32::to_le_bytes);
    let single = directory.file("a.npy", npy("<f4", true, "(2, 3)", floats.as_flattened()));
    let bytes = directory.file("b.npy", npy("|u1", false, "(2, 3)", &[7, 8, 9, 10, 11, 12]));
    let stack = read_tensor(&[&single, &bytes], &ReadOptions::default()).unwrap();
    let mut expected = counting(12);
    expected[5] = 6.5;
    assert_eq!((stack.tensor.shape(), stack.dtype), (&[2, 2, 3][..], "float64"));
    assert_eq!((reals(&stack, Layout::C), labels(&stack, 0)), (expected, vec!["a", "b"]));

    let other = directory.file("c.npy", cube());
    assert_rejected(
        read_tensor(&[single, other], &ReadOptions::default()),
        &["c.npy", "2×3×4", "a.npy"],
    );
}

#[test]
fn an_archive_gives_its_only_tensor_or_asks() {
    let axis = ("axis", npy("|u1", false, "(2,)", &[1, 2]));
    let one = npz(&[axis.clone(), ("x", cube())]);
    assert_eq!(reals(&read("a.npz", &one).unwrap(), Layout::C), counting(24));
    assert_rejected(read_with("a.npz", &one, var("y")), &["no array named y", "x (2×3×4)"]);

    let two = npz(&[("x", cube()), ("y", npy("|u1", false, "(2, 1, 2)", &[1, 2, 3, 4])), axis]);
    assert_rejected(read("a.npz", &two), &["var=", "x (2×3×4), y (2×1×2)"]);
    assert_eq!(reals(&read_with("a.npz", &two, var("y")).unwrap(), Layout::C), counting(4));
}

#[test]
fn claims_and_types_are_checked_before_reading() {
    let huge = npy("<f8", false, "(100000, 100000, 1000)", &[0; 16]);
    assert_rejected(read("x.npy", &huge), &["x.npy", "80000000000000 bytes", "holds 16"]);
    assert_rejected(read("x.npz", npz(&[("x", huge)])), &["80000000000000 bytes", "holds 16"]);
    assert_rejected(
        read("x.npy", npy("<f8", false, "(4294967296, 4294967296, 0)", &[])),
        &["too large"],
    );
    assert_rejected(
        read("x.npy", npy("<f8", false, &format!("({})", "1,".repeat(33)), &[0; 8])),
        &["33 modes"],
    );
    assert_rejected(read("x.npy", npy("|O", false, "(1,)", &[0; 8])), &["Python objects"]);
    assert_rejected(read("x.npy", "1,2,3,4,5,6"), &["not a .npy file"]);
    assert_rejected(
        read_tensor(&["nowhere.npy"], &ReadOptions::default()),
        &["nowhere.npy", "no such file"],
    );
}

#[test]
fn any_run_of_entries_reads_from_a_file_on_disk() {
    // As f64 this spans more than one of the pieces that threads read.
    let count = 2_200_000;
    let stored: Vec<u8> = (0..count).flat_map(|n| (n as i32).to_be_bytes()).collect();
    let directory = Directory::new();
    let file = NpyFile::open(directory.file("x.npy", npy(">i4", true, "(1100, 1000, 2)", &stored)))
        .unwrap();
    assert_eq!(
        (file.shape(), file.layout(), file.dtype()),
        (&[1100, 1000, 2][..], Layout::Fortran, "int32")
    );
    for (start, length) in [(5, 3), (17, count - 17), (count, 0)] {
        let mut run = vec![0f64; length];
        file.read_into(start, &mut run).unwrap();
        assert!(run.iter().zip(start..).all(|(&value, n)| value == n as f64));
    }
    assert_rejected(file.read_into(count - 1, &mut [0f64; 2]), &["go past"]);
    assert_rejected(file.read_into(0, &mut [0f32; 2]), &["float32"]);
}

#[test]
fn a_file_that_is_rewritten_between_two_reads_is_an_error() {
    let directory = Directory::new();
    let path = directory.file("x.npy", cube());
    let set_old_time =
        fs::File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH);
    set_old_time.unwrap();
    let file = NpyFile::open(&path).unwrap();
    file.read_into(0, &mut [0f64; 24]).unwrap();
    fs::write(&path, npy("|u1", false, "(2, 3, 4)", &[7; 24])).unwrap();
    let error = file.read_into(0, &mut [0f64; 24]).unwrap_err();
    assert_eq!(error.kind(), &tensor_io::ErrorKind::FileChanged);
}

#[test]
fn a_change_between_two_passes_is_an_error_even_if_the_file_keeps_its_time() {
    use tensor_core::{PassRequest, TensorOperator};
    let directory = Directory::new();
    let path = directory.file("x.npy", cube());
    let modified = path.metadata().unwrap().modified().unwrap();
    let slabs = tensor_io::Slabs::new(NpyFile::open(&path).unwrap(), 64);
    let run_pass = || slabs.run_pass(&PassRequest::<f64>::default(), &|| false).map(drop);
    assert_eq!([run_pass(), run_pass()], [Ok(()), Ok(())]);

    let mut bytes = cube();
    *bytes.last_mut().unwrap() += 1;
    fs::write(&path, bytes).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert!(run_pass().unwrap_err().to_string().contains("changed while it was read"));
}

#[test]
fn written_tensors_read_back() {
    let directory = Directory::new();
    let value = |i: &[usize]| 0.1 + (i[0] + 10 * i[1] + 100 * i[2]) as f64;
    for layout in [Layout::C, Layout::Fortran] {
        let real = Tensor::from_fn(&[3, 1, 5], layout, value).unwrap();
        let complex =
            Tensor::from_fn(&[3, 3, 5], layout, |i| c32::new(value(i) as f32, i[1] as f32))
                .unwrap();
        for name in ["x.npy", "x.npz", "x.MAT", "x.tns"] {
            let path = directory.path(name);
            let back = || read_tensor(&[&path], &ReadOptions::default()).unwrap().tensor;
            write_tensor(&path, real.view()).unwrap();
            assert_eq!(back().shape(), real.shape());
            assert_eq!(entries(&back(), layout), entries(&AnyTensor::F64(real.clone()), layout));
            if name == "x.tns" {
                assert_rejected(write_tensor(&path, complex.view()), &["no complex numbers"]);
                assert_eq!(back().shape(), real.shape(), "a failed write leaves the old file");
                continue;
            }
            write_tensor(&path, complex.view()).unwrap();
            assert_eq!(back().scalar_type(), ScalarType::C32);
            assert_eq!(entries(&back(), layout), entries(&AnyTensor::C32(complex.clone()), layout));
        }
    }
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 4, "no scratch file is left");
}
