//! Files that are read in slabs, against the same files read whole.

use ranksplit_job::tensor_core::{Layout, Tensor, random};

use super::{TestDirectory, entry, number, relative_error};

/// Fits `x.npy` both ways, checks that they agree, and gives the passes.
fn same_as_in_memory(directory: &TestDirectory, options: &str, limit: &str) -> f64 {
    let whole = directory.json(&format!("decompose x.npy {options} -o whole.npz"));
    let slabs =
        directory.json(&format!("decompose x.npy {options} --max-memory {limit} -o slabs.npz"));
    assert!(whole.get("passes").is_none());
    let [ours, best] = [&slabs, &whole].map(|fit| number(&fit["relative_error"]));
    assert!((ours - best).abs() <= 1e-4 * best + 1e-12, "{options}: {ours} against {best}");
    assert_eq!(slabs["warnings"], whole["warnings"], "{options}");
    assert!(directory.score("whole.npz", "slabs.npz") > 0.9999, "{options}");
    number(&slabs["passes"])
}

fn assert_honest(directory: &TestDirectory, options: &str) {
    let fit = directory.json(&format!("decompose x.npy {options} --max-memory 600k -o slabs.npz"));
    let model = directory.model("slabs.npz");
    let actual = relative_error(&directory.tensor("x.npy"), |index| entry(&model, index));
    assert!((number(&fit["relative_error"]) - actual).abs() <= 1e-8 * actual + 1e-14, "{fit}");
}

fn with_noisy_problem() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.json("synth --rank 4 --shape 50,60,70 -o x.npy --truth truth.npz");
    directory
}

/// A smaller tensor may take more, as its factors fit a larger share of its noise.
#[test]
fn four_passes_are_enough() {
    let directory = TestDirectory::new();
    directory.json("synth --rank 4 --shape 150,150,150 -o x.npy");
    assert!(same_as_in_memory(&directory, "--rank 4", "5M") <= 4.0);
}

#[test]
fn slabs_give_the_fit_in_memory_whatever_the_threads() {
    let directory = with_noisy_problem();
    same_as_in_memory(&directory, "--rank 4", "600k");
    assert_honest(&directory, "--rank 4");
    directory.json("decompose x.npy --rank 4 --max-memory 600k --threads 1 -o one.npz");
    assert_eq!(directory.model("one.npz"), directory.model("slabs.npz"));
    same_as_in_memory(&directory, "--rank 4 --init truth.npz", "600k");
}

#[test]
fn every_type_order_and_noise_level_is_fitted() {
    let directory = TestDirectory::new();
    for (problem, limit) in [
        ("--shape 50,60,70 --dtype float32", "400k"),
        ("--shape 50,60,70 --dtype complex64", "1M"),
        ("--shape 50,60,70 --dtype complex128 --snr inf", "1M"),
        ("--shape 50,60,70 --snr -5", "600k"),
        ("--shape 50,60,70 --collinearity 0.9", "600k"),
        ("--shape 4,200,200", "900k"),
        ("--shape 20,21,22,23", "1M"),
    ] {
        directory.json(&format!("synth --rank 3 {problem} -o x.npy"));
        same_as_in_memory(&directory, "--rank 3", limit);
    }
}

#[test]
fn constraints_fortran_order_and_exact_fits_keep_the_error_true() {
    let directory = TestDirectory::new();
    let (shape, rng) = ([50, 1, 60, 70], &mut random::seeded(1));
    let factors = shape.map(|length| random::uniform::<f64>(length, 3, rng).map(|x| x.powi(3)));
    for (noise, scale) in [(0.01, 1e60), (0.0, 1.0)] {
        let tensor = Tensor::from_fn(&shape, Layout::Fortran, |index| {
            let term = |r| [0, 2, 3].map(|n| factors[n][(index[n], r)]).iter().product::<f64>();
            scale * ((0..3).map(term).sum::<f64>() + noise * random::normal::<f64>(rng))
        });
        directory.write("x.npy", &tensor.unwrap());
        for options in ["--rank 3", "--rank 3 --nonneg"] {
            if noise > 0.0 {
                same_as_in_memory(&directory, options, "600k");
            }
            assert_honest(&directory, options);
        }
        let model = directory.model("slabs.npz");
        assert!(model.factors().iter().all(|factor| factor.as_ref().min().unwrap() >= 0.0));
    }
}

#[test]
fn a_wrong_rank_a_matrix_and_zeros_are_told_as_in_memory() {
    let directory = with_noisy_problem();
    let errors = |options: &str| {
        let [whole, slabs] = ["", "--max-memory 600k"]
            .map(|limit| directory.json(&format!("decompose x.npy {options} {limit}")));
        assert_eq!(slabs["warnings"][0]["kind"], whole["warnings"][0]["kind"], "{options}");
        let [ours, best] = [&slabs, &whole].map(|fit| number(&fit["relative_error"]));
        assert!((ours - best).abs() <= 1e-3 * best, "{options}: {ours} against {best}");
    };
    errors("--rank 6");
    errors("--rank 1");
    directory.json("synth --rank 3 --shape 300,300 -o x.npy");
    errors("--rank 3");
    directory.write("x.npy", &Tensor::zeros(&[50, 60, 70], Layout::C).unwrap());
    errors("--rank 2");
}

#[test]
fn info_and_extract_work_in_slabs() {
    let directory = with_noisy_problem();
    let found = directory.json("extract x.npy --rank 4 --max-memory 600k -o two.npz");
    assert!(found["count"] == 2 && number(&found["passes"]) <= 6.0);
    assert!(directory.score("two.npz", "truth.npz") > 0.99);

    let mut tensor = directory.tensor("x.npy");
    (tensor.data_mut()[7], tensor.data_mut()[150_001]) = (f64::NAN, f64::INFINITY);
    directory.write("x.npy", &tensor);
    // Less than one fibre at a time.
    let [whole, slabs] =
        ["", "--max-memory 9k"].map(|limit| directory.json(&format!("info x.npy {limit}")));
    assert!((number(&slabs["norm"]) / number(&whole["norm"]) - 1.0).abs() < 1e-12);
    for key in ["shape", "dtype", "missing", "infinite"] {
        assert_eq!(slabs[key], whole[key]);
    }
}

#[test]
fn what_needs_memory_is_refused_with_its_cause() {
    let directory = with_noisy_problem();
    let assert_rejected =
        |line: &str, cause| directory.assert_rejected(&format!("{line} --max-memory 600k"), cause);
    assert_rejected("decompose x.npy --rank 40", "too high to fit in memory");
    assert_rejected("decompose x.npy --rank 4 --method als", "als needs the whole tensor");
    assert_rejected("rank x.npy --max 4", "too much for the 600.0 kB allowed");
    assert_rejected("decompose x.npy x.npy --rank 4", "only a single .npy file");

    let mut tensor = directory.tensor("x.npy");
    directory.write("x.mat", &tensor);
    assert_rejected("decompose x.mat --rank 4", "only a single .npy file");
    for (value, cause) in
        [(f64::NAN, "missing entries"), (f64::INFINITY, "[35, 42, 61] is infinite")]
    {
        tensor.data_mut()[150_001] = value;
        directory.write("x.npy", &tensor);
        assert_rejected("decompose x.npy --rank 4", cause);
    }
    let message = directory.run("info x.npy --max-memory lots").stderr;
    assert!(String::from_utf8(message).unwrap().contains("such as 500M or 2G"));
}
