//! Converts a tensor or a model to another format, and prints what it read.
//!
//! `convert [--model] [--var NAME] [--value COLUMN] [--matrix-order ORDER] INPUT... [-o OUTPUT]`

use std::process::ExitCode;
use std::time::Instant;

use tensor_io::{
    AnyTensor, Error, ReadOptions, read_model, read_tensor, write_model, write_tensor,
};

fn main() -> ExitCode {
    let Err(error) = convert() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
}

fn convert() -> Result<(), Error> {
    let (mut inputs, mut output, mut is_model) = (Vec::new(), None, false);
    let mut options = ReadOptions::default();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--model" => is_model = true,
            "--var" => options.var = arguments.next(),
            "--value" => options.value = arguments.next(),
            "--matrix-order" => {
                options.matrix_order = arguments.next().and_then(|s| s.parse().ok())
            }
            "-o" => output = arguments.next(),
            _ => inputs.push(argument),
        }
    }

    if let (true, [input]) = (is_model, &inputs[..]) {
        let model = read_model(input)?;
        println!("shape {:?}, weights {:?}", model.kruskal.shape(), model.kruskal.weights());
        return output.map_or(Ok(()), |path| write_model(path, &model));
    }
    let start = Instant::now();
    let data = read_tensor(&inputs, &options)?;
    let seconds = start.elapsed().as_secs_f64();
    println!("shape {:?}, {}, read in {seconds:.6} s", data.tensor.shape(), data.dtype);
    output.map_or(Ok(()), |path| match &data.tensor {
        AnyTensor::F32(tensor) => write_tensor(path, tensor.view()),
        AnyTensor::F64(tensor) => write_tensor(path, tensor.view()),
        AnyTensor::C32(tensor) => write_tensor(path, tensor.view()),
        AnyTensor::C64(tensor) => write_tensor(path, tensor.view()),
    })
}
