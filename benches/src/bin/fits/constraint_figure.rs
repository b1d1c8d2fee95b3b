//! The picture of `docs/constraints.md`.

use cpd::{DecomposeOptions, compare, decompose};
use plotters::prelude::*;
use ranksplit_benches::constrained_suite::build_problem;
use ranksplit_benches::{Result, Selection, create_output_directory};
use tensor_core::Mat;

const FAMILIES: [&str; 4] = ["unimodal nonneg", "increasing", "smooth=3", "l1=0.05"];
/// A complete problem of rank 2.
const INDEX: usize = 12;
const SNR: f64 = 0.0;
const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];

pub fn run(_: &Selection) -> Result {
    let path = create_output_directory("bench-fits")?.join("constraints.svg");
    let page = SVGBackend::new(&path, (960, 360)).into_drawing_area();
    page.fill(&WHITE)?;
    let areas = page.split_evenly((2, FAMILIES.len()));
    for (area, index) in areas.iter().zip(0..) {
        let (family, is_constrained) = (FAMILIES[index % FAMILIES.len()], index >= FAMILIES.len());
        let problem = build_problem(family, INDEX, SNR)?;
        let options = if is_constrained { problem.options } else { DecomposeOptions::default() };
        let model = decompose(problem.tensor.view(), problem.truth.rank(), &options)?.model;
        let model = model.select(&compare(&problem.truth, &model)?.permutation);
        let [truth, fitted] = [&problem.truth, &model].map(|model| &model.factors()[problem.mode]);

        let top = 1.25 * truth.norm_max();
        let mut chart = ChartBuilder::on(area)
            .caption(if is_constrained { family } else { "plain fit" }, ("sans-serif", 17))
            .margin(10)
            .build_cartesian_2d(0..truth.nrows(), -0.45 * top..top)?;
        for (r, colour) in COLOURS.iter().enumerate() {
            let sign = (truth.col(r).transpose() * fitted.col(r)).signum();
            let list_points = |factor: &Mat<f64>, sign: f64| {
                Vec::from_iter((0..).zip(factor.col(r).iter().map(|x| sign * x)))
            };
            chart.draw_series([
                PathElement::new(list_points(truth, 1.0), BLACK.mix(0.15).stroke_width(5)),
                PathElement::new(list_points(fitted, sign), colour.stroke_width(2)),
            ])?;
        }
    }
    page.present()?;
    println!("\nThe picture of the constraints is {}.", path.display());
    Ok(())
}
