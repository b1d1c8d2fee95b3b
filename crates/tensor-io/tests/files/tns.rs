use tensor_io::{AnyKruskal, read_model};

use crate::layouts::read_with_remedies;
use crate::*;

pub const SPARSE: &str = "sptensor\n3\n2 2 2\n2\n1 1 2 5.0\n2 2 2 -1e0\n";

#[test]
fn tensors_are_in_column_order_and_matrices_in_row_order() {
    let tensor = read("x.tns", "tensor\r\n3\r\n2 3 1\r\n1\r\n2\r\n3 4\r\n5\r\n6").unwrap();
    assert_eq!(reals(&tensor, Layout::Fortran), counting(6));
    let matrix = read("x.txt", "matrix\n2 \n2 3 \n1 2 3\n4 5 6\n").unwrap();
    assert_eq!((matrix.tensor.shape(), reals(&matrix, Layout::C)), (&[2, 3][..], counting(6)));
}

#[test]
fn sparse_indices_count_from_1_unless_one_is_0() {
    for text in [SPARSE, "sptensor\n3\n2 2 2\n2\n1 1 1 -1\n0 0 1 5\n"] {
        assert_eq!(
            reals(&read("x.tns", text).unwrap(), Layout::C),
            [0., 5., 0., 0., 0., 0., 0., -1.]
        );
    }
}

#[test]
fn an_order_or_base_that_the_file_does_not_determine_is_an_error() {
    let list_values = |text| {
        Vec::from_iter(read_with_remedies("x.tns", text).iter().map(|data| reals(data, Layout::C)))
    };
    assert_eq!(list_values("matrix\n2\n2 2\n1\n2\n3\n4\n"), [[1., 2., 3., 4.], [1., 3., 2., 4.]]);
    assert_eq!(list_values("sptensor\n2\n2 2\n1\n1 1 5\n"), [[5., 0., 0., 0.], [0., 0., 0., 5.]]);
}

#[test]
fn the_variants_of_frostt_and_genten_are_read() {
    for (name, text) in [
        ("x.tns", "# indices and a value\n1 1 2 5.0\n2 2 2 -1\n"),
        ("x.tns", "0 0 1 5.0\n1 1 1 -1"),
        ("x.txt", "// comment\nsptensor\n3\n2 2 2\n2\n// another\n0 0 1 5\n1 1 1 -1\n"),
        ("x.txt", "sptensor indices-start-at-one\n3\n2 2 2\n2\n1 1 2 5\n2 2 2 -1\n"),
    ] {
        assert_eq!(read(name, text).unwrap(), read("x.tns", SPARSE).unwrap(), "{text}");
    }
    let declared = read("x.tns", "sptensor indices-start-at-zero\n2\n2 2\n1\n1 1 5\n").unwrap();
    assert_eq!(reals(&declared, Layout::C), [0., 0., 0., 5.]);
    assert_rejected(read("x.tns", "1 1 2 5\n2 2 1\n1 1 1 1 1\n"), &["line 2", "3 indices"]);

    let text = "ktensor\n2\n2 1\n2\n5 4\nfacmatrix\n2\n2 2\n1 2\n3 4\nfacmatrix\n2\n1 2\n6 7\n";
    let model = read_model(Directory::new().file("m.tns", text)).unwrap();
    let AnyKruskal::Real(model) = model.kruskal else { panic!("the model is real") };
    assert_eq!((model.weights(), model.factors()[0][(0, 1)]), (&[5.0, 4.0][..], 2.0));
}

#[test]
fn faults_are_named() {
    assert_rejected(
        read("x.tns", "sptensor\n2\n2 2\n2\n1 2 5\n1 2 6\n"),
        &["line 6", "given before"],
    );
    assert_rejected(read("x.tns", "sptensor\n2\n2 2\n2\n0 1 5\n1 2 6\n"), &["line 6", "index 2"]);
    assert_rejected(read("x.tns", "sptensor\n3\n9999 9999 9999\n1\n1 1 0 5\n"), &["too sparse"]);
    assert_rejected(read("x.tns", "tensor\n2\n99999 99999\n1\n"), &["9999800001 values"]);
    assert_rejected(read("x.tns", "tensor\n2\n2 2\n1 2 3\n"), &["cut short"]);
    assert_rejected(read("x.tns", "tensor\n2\n2 1\n1 2\n3\n"), &["line 5", "more values"]);
}
