//! Prints the report of a made-up fluorescence experiment, which `docs/report.png` shows:
//! `cargo run -p ranksplit-report --example fluorescence > report.html`.

use cpd::tensor_core::random::{seeded, uniform};
use cpd::tensor_core::{Kruskal, Layout, Mat};
use cpd::{Control, DecomposeOptions, Error, NonNegative, add_noise, decompose, diagnose};
use ranksplit_report::{Axis, Report, model_page};

/// Wavelengths in steps of 2 nm, and a skewed band around each peak.
fn spectra(first: usize, count: usize, peaks: [f64; 3]) -> (Vec<String>, Mat<f64>) {
    let band = |i: usize, r: usize| {
        let distance = ((first + 2 * i) as f64 - peaks[r]) / (12.0 + 5.0 * r as f64);
        (-distance - (-distance).exp()).exp()
    };
    ((0..count).map(|i| (first + 2 * i).to_string()).collect(), Mat::from_fn(count, 3, band))
}

fn main() -> Result<(), Error> {
    let rng = &mut seeded(1);
    let samples: Vec<_> = (1..=14).map(|number| format!("site {number}")).collect();
    let (emission, emitted) = spectra(280, 110, [310.0, 350.0, 405.0]);
    let (excitation, absorbed) = spectra(220, 70, [272.0, 245.0, 300.0]);
    let truth = Kruskal::from_factors(vec![uniform(14, 3, rng), emitted, absorbed])?;
    let mut tensor = truth.to_tensor::<f64>(Layout::C)?;
    add_noise(&mut tensor, 22.0, rng);
    // One sample holds something that the others do not.
    tensor.data_mut()[8 * 110 * 70..][60 * 70..64 * 70].iter_mut().for_each(|x| *x += 0.02);

    let fit = decompose(tensor.view(), 3, &DecomposeOptions::default().nonneg(NonNegative::All))?;
    let page = model_page(&Report {
        title: "Synthetic fluorescence data",
        model: &fit.model,
        diagnostics: Some(&diagnose(tensor.view(), &fit.model, &fit.nonneg, Control::default())?),
        modes: &[
            Axis { name: "sample", labels: &samples },
            Axis { name: "emission (nm)", labels: &emission },
            Axis { name: "excitation (nm)", labels: &excitation },
        ],
        nonneg: &fit.nonneg,
        constraints: &[],
        history: &fit.history,
        warnings: &fit.warnings,
    })?;
    print!("{page}");
    Ok(())
}
