//! Damaged files give an error or, where the format cannot tell, a tensor of modest size.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use tensor_io::{read_blocks, read_model};

use crate::mat::LITTLE;
use crate::models::fixture;
use crate::*;

/// Files whose formats say how long they are.
fn binary_files() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("x.npy", numpy::cube()),
        ("x.npz", numpy::npz(&[("x", numpy::cube())])),
        ("x.mat", mat::version_4()),
        ("x.mat", LITTLE.file(&[LITTLE.dataset()])),
        ("x.mat", LITTLE.file(&[LITTLE.deflated(&LITTLE.dataset())])),
        ("x.h5", hdf5::file(&[2, 3, 4], None)),
        ("x.h5", hdf5::file(&[2, 3, 4], Some(&[1, 2, 2]))),
    ]
}

fn all_files() -> Vec<(&'static str, Vec<u8>)> {
    let text = [("x.csv", text::MATRIX), ("x.csv", text::LONG), ("x.tns", tns::SPARSE)];
    let ours = ["model.npz", "model.mat", "model.tns", "blocks.npz"];
    let ours = ours.map(|name| (name, fs::read(fixture(name)).unwrap()));
    [binary_files(), text.map(|(name, text)| (name, text.into())).into(), ours.into()].concat()
}

#[test]
fn a_file_cut_anywhere_is_rejected() {
    let directory = Directory::new();
    for (name, bytes) in binary_files() {
        assert!(read(name, &bytes).is_ok());
        for length in 0..bytes.len() {
            let path = directory.file(name, &bytes[..length]);
            assert_rejected(read_tensor(&[path], &ReadOptions::default()), &[name]);
        }
    }
    for name in ["model.npz", "model.mat"] {
        let bytes = fs::read(fixture(name)).unwrap();
        for length in 0..bytes.len() {
            assert_rejected(read_model(directory.file(name, &bytes[..length])), &[name]);
        }
    }
}

#[test]
fn checksums_catch_a_changed_value() {
    let deflated = LITTLE.file(&[LITTLE.deflated(&LITTLE.counting("X", &[2, 3, 4]))]);
    for (name, bytes) in [("x.mat", deflated), ("x.npz", numpy::npz(&[("x", numpy::cube())]))] {
        for place in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[place] ^= 0x10;
            if let Ok(data) = read(name, changed) {
                assert_eq!(data, read(name, &bytes).unwrap(), "{name}, byte {place}");
            }
        }
    }
}

fn config() -> Config {
    Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_damage_causes_a_panic_or_a_huge_tensor(
        (name, mut bytes) in select(all_files()),
        edits in prop::collection::vec(
            (any::<Index>(), prop_oneof![any::<u8>(), select(&b"\0\x01\x7f\xff9,;\"\n "[..])], 0..8u8),
            1..6,
        ),
    ) {
        for (place, byte, action) in edits {
            let place = place.index(bytes.len());
            match action {
                0 => bytes.insert(place, byte),
                1 => drop(bytes.remove(place)),
                _ => bytes[place] = byte,
            }
        }
        let directory = Directory::new();
        let path = directory.file(name, bytes);
        let tensor = read_tensor(&[&path], &ReadOptions::default());
        let size = tensor.as_ref().map_or(0, |data| data.tensor.shape().iter().product());
        prop_assert!(size <= 1usize << 25);
        for error in [tensor.err(), read_model(&path).err(), read_blocks(&path).err()].iter().flatten() {
            prop_assert!(error.is_bad_input() && error.path() == Some(&path), "{error}");
        }
    }
}
