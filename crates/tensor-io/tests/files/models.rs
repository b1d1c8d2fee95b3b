use tensor_core::{Kruskal, Mat, Tucker};
use tensor_io::*;

use crate::mat::LITTLE;
use crate::numpy::{npy, npz};
use crate::*;

fn matrix<W: Wide>(rows: usize, columns: usize) -> Mat<W> {
    Mat::from_fn(rows, columns, |i, j| {
        W::from_parts((1 + i + rows * j) as f64 / 7.0, -(i as f64) / 3.0)
    })
}

fn kruskal<W: Wide>() -> Kruskal<W> {
    Kruskal::new(vec![2.5e160, 1e-9], vec![matrix(5, 2), matrix(2, 2), matrix(3, 2)]).unwrap()
}

/// The files in `version_1/` hold this and [`blocks`], so neither may change.
pub fn model(kruskal: AnyKruskal) -> Model {
    let mode = |name: Option<&str>, labels: &[&str]| ModeLabels {
        name: name.map(Into::into),
        labels: Some(labels.iter().map(|&label| label.into()).collect()),
    };
    let labels = vec![
        mode(Some("=site"), &["=1+1", "'quoted", " Bø; \"a\",\n😀", "", "@x"]),
        mode(None, &["-5", "2.5"]),
        ModeLabels::default(),
    ];
    Model { labels, nonneg: vec![0, 2], ..Model::new(kruskal) }
}

pub fn real_model() -> Model {
    model(AnyKruskal::Real(kruskal()))
}

/// The files in `version_2/` hold this, so it may not change.
fn make_extended_model() -> Model {
    let count = |shape: &[usize]| {
        let values = (1..=shape.iter().product()).map(|n: usize| n as f64 / 8.0).collect();
        Extension::Numbers(AnyTensor::F64(Tensor::new(values, shape, Layout::C).unwrap()))
    };
    let extensions = [
        ("center_0", count(&[1, 2, 3])),
        ("center_2", count(&[5, 2, 1])),
        ("scale_2", count(&[3])),
        ("constraints_1", Extension::Text(vec!["unimodal".into(), "smooth=0.1".into()])),
    ];
    let extensions = extensions.map(|(name, value)| (name.parse().unwrap(), value)).into();
    Model { extensions, ..real_model() }
}

fn blocks() -> [Tucker<f32>; 2] {
    [1, 2].map(|k| {
        let core = Tensor::from_fn(&[k; 3], Layout::C, |i| (1 + i[0] + 2 * i[1] + 4 * i[2]) as f32);
        Tucker::new(core.unwrap(), vec![matrix(3, k), matrix(4, k), matrix(5, k)]).unwrap()
    })
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/version_1").join(name)
}

#[test]
fn files_of_format_version_1_open_whole() {
    for name in ["model.npz", "model.mat", "model/"] {
        assert_eq!(read_model(fixture(name)).unwrap(), real_model(), "{name}");
    }
    assert_eq!(read_model(fixture("model.tns")).unwrap(), Model::new(real_model().kruskal));
    assert_eq!(read_model(fixture("complex.npz")).unwrap(), model(AnyKruskal::Complex(kruskal())));
    assert_eq!(read_blocks(fixture("blocks.npz")).unwrap(), AnyBlocks::F32(blocks()));
}

#[test]
fn files_of_format_version_2_open_whole() {
    for name in ["model.npz", "model.mat", "model/"] {
        let path = fixture("../version_2").join(name);
        assert_eq!(read_model(path).unwrap(), make_extended_model(), "{name}");
    }
}

#[test]
fn only_a_model_with_extensions_has_version_2() {
    let directory = Directory::new();
    for (model, version) in [(make_extended_model(), "2.0"), (real_model(), "1.0")] {
        write_model(directory.path("m/"), &model).unwrap();
        let modes = std::fs::read_to_string(directory.path("m/modes.csv")).unwrap();
        assert!(modes.trim_end().ends_with(version), "{modes}");
        assert_eq!(directory.path("m/scale_2.csv").exists(), version == "2.0");
    }
    assert_rejected(
        write_model(directory.path("m.tns"), &make_extended_model()),
        &["preprocessing"],
    );
    let mut model = make_extended_model();
    let offsets = model.extensions[&"center_0".parse().unwrap()].clone();
    model.extensions.insert("center_1".parse().unwrap(), offsets);
    assert_rejected(write_model(directory.path("m.npz"), &model), &["center_1", "5×1×3"]);
}

#[test]
fn extensions_follow_a_permutation() {
    let alignment =
        Alignment { modes: vec![2, 0, 1], indices: vec![Some(vec![2, 0, 1]), None, None] };
    let permuted = make_extended_model().permute(&alignment).unwrap();
    let names = Vec::from_iter(permuted.extensions.keys().map(ToString::to_string));
    assert_eq!(names, ["center_0", "center_1", "scale_0", "constraints_2"]);
    let get_entries = |name: &str| match &permuted.extensions[&name.parse().unwrap()] {
        Extension::Numbers(AnyTensor::F64(array)) => {
            Vec::from_iter(array.data().iter().map(|x| (8.0 * x) as u8))
        }
        other => panic!("{name} is {other:?}"),
    };
    assert_eq!(get_entries("scale_0"), [3, 1, 2]);
    assert_eq!(get_entries("center_1"), [3, 6, 1, 4, 2, 5]);
}

#[test]
fn models_read_back_bit_for_bit() {
    let directory = Directory::new();
    let (bare, complex) = (Model::new(real_model().kruskal), model(AnyKruskal::Complex(kruskal())));
    let fitted = Model { history: vec![0.5, 0.125], ..real_model() };
    for (model, names) in [
        (&real_model(), &["m.npz", "m.mat", "m/"][..]),
        (&make_extended_model(), &["m.npz", "m.mat", "m/"]),
        (&fitted, &["m.npz", "m.mat"]),
        (&complex, &["m.npz", "m.mat", "m/"]),
        (&bare, &["m.npz", "m.mat", "m/", "m.tns"]),
    ] {
        for path in names.iter().map(|name| directory.path(name)) {
            write_model(&path, model).unwrap();
            assert_eq!(&read_model(&path).unwrap(), model, "{path:?}");
        }
    }
    assert_rejected(write_model(directory.path("m.tns"), &complex), &["complex model"]);
    assert_rejected(
        read_tensor(&[directory.path("m.tns")], &ReadOptions::default()),
        &["holds a model"],
    );
}

#[test]
fn blocks_read_back_and_the_rest_is_an_input() {
    let (directory, [g, h]) = (Directory::new(), blocks());
    let path = directory.path("b.npz");
    write_blocks(&path, &g, &h).unwrap();
    assert_eq!(read_blocks(&path).unwrap(), AnyBlocks::F32(blocks()));
    assert_eq!(read_tensor(&[&path], &var("h")).unwrap().tensor, AnyTensor::F32(h.core().clone()));
    assert_rejected(read_model(&path), &["not a model"]);
}

#[test]
fn no_label_becomes_a_formula() {
    let directory = Directory::new();
    write_model(directory.path("m/"), &real_model()).unwrap();
    let side = |name| -> Vec<String> {
        let reader = csv::ReaderBuilder::new().has_headers(false).from_path(directory.path(name));
        reader.unwrap().records().map(|row| row.unwrap()[0].into()).collect()
    };
    let factor = side("m/factor_0.csv");
    assert_eq!([&factor[0], &factor[1], &factor[5]], ["'=site", "'=1+1", "'@x"]);
    assert_eq!(side("m/modes.csv")[1], "'=site");
    assert_eq!(side("m/factor_1.csv")[1], "-5");
}

#[test]
fn models_of_other_tools_open() {
    let weights = ("weights", npy("|u1", false, "(2,)", &[5, 4]));
    let factor = |name| (name, npy("|u1", true, "(2, 2)", &[1, 2, 3, 4]));
    let cells = LITTLE.cell("", &[LITTLE.counting("", &[2, 2]), LITTLE.counting("", &[2, 2])]);
    let fields = [LITTLE.numbers("", &[2, 1], &[5, 4]), cells];
    let object = LITTLE.record("M", Some("ktensor"), &["lambda", "u"], &fields);

    let square = Mat::from_fn(2, 2, |i, j| (1 + i + 2 * j) as f64);
    let expected = AnyKruskal::Real(Kruskal::new(vec![5.0, 4.0], vec![square; 2]).unwrap());
    let directory = Directory::new();
    let open = |name, bytes| read_model(directory.file(name, bytes));
    let plain = [weights.clone(), factor("factor_0"), factor("factor_1")];
    assert_eq!(open("m.npz", npz(&plain)).unwrap(), Model::new(expected.clone()));
    assert_eq!(
        open("m.mat", LITTLE.file(&[LITTLE.counting("lambda", &[1, 1]), object])).unwrap(),
        Model::new(expected)
    );

    assert_rejected(
        open("m.npz", npz(&[weights, factor("factor_0"), factor("factor_2")])),
        &["factor_1"],
    );
    let later = [&plain[..], &[("format_version", npy("|u1", false, "()", &[3]))]].concat();
    assert_rejected(open("m.npz", npz(&later)), &["format version 3"]);
}
