//! Reads a `.npy` file into an `ndarray` array, centres it, fits it, and saves the model:
//! `fit_array x.npy 3 model.npz`.
//!
//! As the `main.rs` of a crate of your own, it needs one dependency:
//!
//! ```toml
//! ranksplit = { git = "URL", features = ["io", "ndarray"] }
//! ```

use std::error::Error;

use ranksplit::io::{self, AnyKruskal, AnyTensor, Model, ReadOptions};
use ranksplit::ndarray::Axis;
use ranksplit::{DecomposeOptions, arrays};

fn main() -> Result<(), Box<dyn Error>> {
    let [input, rank, output] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: fit_array INPUT.npy RANK MODEL.npz".into());
    };
    let AnyTensor::F64(tensor) = io::read_tensor(&[input], &ReadOptions::default())?.tensor else {
        return Err("expected a tensor of float64".into());
    };
    let mut array = arrays::tensor_into_array(tensor);
    array -= &array.mean_axis(Axis(0)).ok_or("mode 0 is empty")?;

    let options = DecomposeOptions::default();
    let fit = ranksplit::decompose(arrays::view_tensor(&array)?, rank.parse()?, &options)?;
    println!("relative error {:.6}", fit.relative_error);
    fit.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

    io::write_model(output, &Model::new(AnyKruskal::Real(fit.model)))?;
    Ok(())
}
