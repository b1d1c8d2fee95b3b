use std::io::Write;

use crate::*;

/// Builds elements of MAT version 5.
#[derive(Clone, Copy)]
pub struct Mat {
    pub big_endian: bool,
}

pub const LITTLE: Mat = Mat { big_endian: false };

impl Mat {
    fn words(self, words: &[u32]) -> Vec<u8> {
        let bytes = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        words.iter().copied().flat_map(bytes).collect()
    }

    fn element(self, kind: u32, data: &[u8]) -> Vec<u8> {
        let size = data.len() as u32;
        let tag = if (1..=4).contains(&size) { vec![size << 16 | kind] } else { vec![kind, size] };
        let mut bytes = [&self.words(&tag), data].concat();
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    fn array(self, flags: u32, name: &str, shape: &[u32], content: &[Vec<u8>]) -> Vec<u8> {
        let head = [(6, self.words(&[flags, 0])), (5, self.words(shape)), (1, name.into())];
        let head = head.map(|(kind, data)| self.element(kind, &data));
        self.element(14, &[head.concat(), content.concat()].concat())
    }

    /// Of class double, stored as 32-bit integers.
    pub fn numbers(self, name: &str, shape: &[u32], values: &[u32]) -> Vec<u8> {
        self.array(6, name, shape, &[self.element(6, &self.words(values))])
    }

    pub fn counting(self, name: &str, shape: &[u32]) -> Vec<u8> {
        self.numbers(name, shape, &(1..=shape.iter().product()).collect::<Vec<_>>())
    }

    fn text(self, rows: u32, by_columns: &str) -> Vec<u8> {
        let shape = [rows, by_columns.len() as u32 / rows];
        self.array(4, "", &shape, &[self.element(16, by_columns.as_bytes())])
    }

    pub fn cell(self, name: &str, cells: &[Vec<u8>]) -> Vec<u8> {
        self.array(1, name, &[cells.len() as u32, 1], cells)
    }

    /// An array of structs or, with a class, an object.
    pub fn record(
        self,
        name: &str,
        class: Option<&str>,
        fields: &[&str],
        values: &[Vec<u8>],
    ) -> Vec<u8> {
        let names: String = fields.iter().map(|field| format!("{field:\0<32}")).collect();
        let content = [
            class.map(|class| self.element(1, class.as_bytes())).unwrap_or_default(),
            self.element(5, &self.words(&[32])),
            self.element(1, names.as_bytes()),
            values.concat(),
        ];
        let shape = [1, (values.len() / fields.len()) as u32];
        self.array(if class.is_some() { 3 } else { 2 }, name, &shape, &content)
    }

    pub fn deflated(self, variable: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(variable).unwrap();
        let data = encoder.finish().unwrap();
        [self.words(&[15, data.len() as u32]), data].concat()
    }

    pub fn file(self, variables: &[Vec<u8>]) -> Vec<u8> {
        let mark = if self.big_endian { b"\x01\0MI" } else { b"\0\x01IM" };
        [format!("{:124}", "MATLAB 5.0 MAT-file").as_bytes(), mark, &variables.concat()].concat()
    }

    /// A PLS_Toolbox object, with labels after its data.
    pub fn dataset(self) -> Vec<u8> {
        let none = || self.array(6, "", &[0, 0], &[self.element(9, &[])]);
        let labels = [self.text(2, "aba "), none(), none(), self.text(1, "site"), none(), none()];
        let scale = self.numbers("", &[1, 3], &[250, 260, 270]);
        let scales = [none(), scale, none(), none(), self.text(1, "nm"), self.element(14, &[])];
        let values =
            [self.counting("", &[2, 3, 4]), self.cell("", &labels), self.cell("", &scales)];
        self.record("EEM", Some("dataset"), &["data", "label", "axisscale"], &values)
    }
}

#[test]
fn the_tensor_and_its_labels_are_found_inside_an_object() {
    for mat in [LITTLE, Mat { big_endian: true }] {
        for object in [mat.dataset(), mat.deflated(&mat.dataset())] {
            let file = mat.file(&[mat.deflated(&mat.counting("y", &[2, 2])), object]);
            for options in [ReadOptions::default(), var("EEM"), var("EEM.data")] {
                let data = read_with("x.mat", &file, options).unwrap();
                assert_eq!((data.tensor.shape(), data.dtype), (&[2, 3, 4][..], "float64"));
                assert_eq!(reals(&data, Layout::Fortran), counting(24));
                assert_eq!(
                    [labels(&data, 0), labels(&data, 1)],
                    [&["aa", "b"][..], &["250", "260", "270"]]
                );
                let names: Vec<_> = data.labels.iter().map(|mode| mode.name.as_deref()).collect();
                assert_eq!(names, [Some("site"), Some("nm"), None]);
            }
        }
    }
}

#[test]
fn cells_and_struct_arrays_are_reached_as_in_matlab() {
    let (a, b) = (LITTLE.counting("", &[2, 2, 2]), LITTLE.counting("", &[2, 2, 3]));
    let runs = LITTLE.record("runs", None, &["x"], &[a.clone(), LITTLE.cell("", &[a, b])]);
    let file = LITTLE.file(&[LITTLE.deflated(&runs)]);
    assert_rejected(read("x.mat", &file), &["var=", "runs(1).x (2×2×2)", "runs(2).x{2} (2×2×3)"]);
    let data = read_with("x.mat", &file, var("runs(2).x{2}")).unwrap();
    assert_eq!(reals(&data, Layout::Fortran), counting(12));
}

#[test]
fn complex_parts_may_be_stored_in_different_types() {
    let parts = [LITTLE.element(2, &[1, 2]), LITTLE.element(1, &[0xff, 5])];
    let data = read("x.mat", LITTLE.file(&[LITTLE.array(0x807, "z", &[1, 2], &parts)])).unwrap();
    assert_eq!(data.dtype, "complex64");
    assert_eq!(entries(&data.tensor, Layout::C), [c64::new(1.0, -1.0), c64::new(2.0, 5.0)]);
}

#[test]
fn an_unfolded_array_is_folded_only_by_a_shape_that_fits() {
    let shape = LITTLE.numbers("DimX", &[1, 3], &[2, 3, 4]);
    let others = [LITTLE.counting("A", &[2, 2]), LITTLE.counting("EmAx", &[1, 4]), shape];
    let with = |x: &[u32]| LITTLE.file(&[LITTLE.counting("X", x), others.concat()]);
    let folded = read("x.mat", with(&[2, 12])).unwrap();
    assert_eq!(
        (folded.tensor.shape(), reals(&folded, Layout::Fortran)),
        (&[2, 3, 4][..], counting(24))
    );
    assert_eq!(labels(&folded, 2), ["1", "2", "3", "4"]);
    assert_eq!(read("x.mat", with(&[5, 3, 2])).unwrap().tensor.shape(), [5, 3, 2]);
    assert_rejected(read("x.mat", with(&[4, 6])), &["var=", "X (4×6)"]);
}

#[test]
fn the_fields_of_a_structured_tensor_are_not_taken_for_data() {
    let values = [LITTLE.counting("", &[4, 3]), LITTLE.counting("", &[4, 1])];
    let sparse = LITTLE.record("S", Some("sptensor"), &["subs", "vals"], &values);
    assert_rejected(
        read("x.mat", LITTLE.file(std::slice::from_ref(&sparse))),
        &["S: sparse", "full(X)"],
    );
    let with_mask = LITTLE.file(&[sparse, LITTLE.counting("W", &[2, 3, 4])]);
    assert_rejected(read("x.mat", with_mask), &["W (2×3×4)", "S (sparse", "var="]);

    let core = LITTLE.record("", Some("tensor"), &["data"], &[LITTLE.counting("", &[2, 2, 2])]);
    let tucker = LITTLE.file(&[LITTLE.record("T", Some("ttensor"), &["core"], &[core])]);
    assert_rejected(read("x.mat", &tucker), &["T: objects of class ttensor", "full(X)"]);
    assert_eq!(read_with("x.mat", &tucker, var("T.core")).unwrap().tensor.shape(), [2, 2, 2]);
}

#[test]
fn a_cell_array_of_equal_matrices_is_stacked() {
    let frames =
        [[1, 4, 2, 5, 3, 6], [7, 10, 8, 11, 9, 12]].map(|v| LITTLE.numbers("", &[2, 3], &v));
    let file = LITTLE.file(&[LITTLE.counting("design", &[2, 2]), LITTLE.cell("frames", &frames)]);
    for options in [ReadOptions::default(), var("frames")] {
        let data = read_with("x.mat", &file, options).unwrap();
        assert_eq!((data.tensor.shape(), reals(&data, Layout::C)), (&[2, 2, 3][..], counting(12)));
    }
    let ragged = LITTLE.cell("c", &[frames[0].clone(), LITTLE.counting("", &[3, 3])]);
    assert_rejected(read("x.mat", LITTLE.file(&[ragged])), &["c{1} (2×3), c{2} (3×3)"]);
    let model = LITTLE.file(&[LITTLE.counting("lambda", &[3, 1]), LITTLE.cell("U", &frames)]);
    assert_rejected(read("x.mat", model), &["U{1}", "var="]);
}

#[test]
fn the_include_lists_of_a_dataset_are_applied_with_a_note() {
    let lists =
        [&[2][..], &[1, 2, 3], &[1, 4]].map(|v| LITTLE.numbers("", &[1, v.len() as u32], v));
    let values = [LITTLE.counting("", &[2, 3, 4]), LITTLE.cell("", &lists)];
    let file = LITTLE.file(&[LITTLE.record("D", Some("dataset"), &["data", "includ"], &values)]);
    let data = read("x.mat", &file).unwrap();
    assert_eq!(reals(&data, Layout::Fortran), [2., 4., 6., 20., 22., 24.]);
    assert!(data.notes[0].contains("1×3×2 of 2×3×4"));
    assert_eq!(read_with("x.mat", &file, var("D.data")).unwrap().tensor.shape(), [2, 3, 4]);
}

pub fn version_4() -> Vec<u8> {
    let header = [1040, 2, 2, 1, 2].map(u32::to_be_bytes);
    let parts = [1, 2, 3, 4, 5, 6, 7, 8].map(u16::to_be_bytes);
    [header.as_flattened(), b"z\0", parts.as_flattened()].concat()
}

#[test]
fn version_4_reads() {
    let expected: Vec<_> = counting(4).iter().map(|&x| c64::new(x, x + 4.0)).collect();
    assert_eq!(entries(&read("x.mat", version_4()).unwrap().tensor, Layout::Fortran), expected);
}

#[test]
fn limits_and_claims_are_checked() {
    let nested = |depth| {
        (0..depth).fold(LITTLE.counting("", &[2, 2]), |inner, _| LITTLE.cell("c", &[inner]))
    };
    assert!(read("x.mat", LITTLE.file(&[nested(64)])).is_ok());
    assert_rejected(read("x.mat", LITTLE.file(&[nested(65)])), &["more than 64 deep"]);
    let huge = LITTLE.numbers("X", &[50_000, 50_000, 50_000], &[1, 2]);
    assert_rejected(read("x.mat", LITTLE.file(&[huge])), &["50000×50000×50000", "8 bytes"]);
    assert_rejected(read("x.mat", "# Created by Octave 8"), &["save -v7"]);
}
