//! Many kinds of input, each beside the best other tool's time to the same error.

use std::time::Duration;

use cpd::{DecomposeOptions, NonNegative, decompose};
use ranksplit_benches::suite::Problem;
use ranksplit_benches::table::{Table, duration};
use ranksplit_benches::{Result, Selection, best_time, median};
use tensor_core::{Kruskal, Layout, Scalar, Tensor, c32, c64};
use tensor_io::{AnyKruskal, ScalarType};

use crate::excess;
use crate::peers::{Batch, Race};
use crate::problems::Factors::{Gaussian, Spectra, Uniform};
use crate::problems::Recipe;

/// The other tools must reach our error times this.
const MARGIN: f64 = 1.0001;
/// By default each setting gets 20 times our time, kept within these seconds, but at least twice.
const USUAL_CAP: [f64; 2] = [0.1, 0.6];

#[derive(Clone)]
struct Case {
    size: &'static str,
    recipe: Recipe,
    scalar: ScalarType,
    layout: Layout,
    nonneg: bool,
    one_thread: bool,
}

impl Case {
    fn name(&self) -> String {
        let unusual = [
            (self.scalar != ScalarType::F64, self.scalar.name()),
            (self.layout == Layout::Fortran, "fortran"),
            (self.nonneg, "nonneg"),
            (self.one_thread, "one-thread"),
        ];
        let start = format!("{} {}", self.size, self.recipe.name());
        unusual.iter().filter(|pair| pair.0).fold(start, |name, pair| name + " " + pair.1)
    }
}

fn cases() -> Vec<Case> {
    let case = |size, recipe| {
        let (scalar, layout) = (ScalarType::F64, Layout::C);
        Case { size, recipe, scalar, layout, nonneg: false, one_thread: false }
    };
    let gaussian = |size, shape: &[usize], rank| case(size, Recipe::new(shape, rank, Gaussian));
    // Like measurements: positive, overlapping, of uneven strength, and not quite trilinear.
    let measured = |size, shape: &[usize], rank| {
        let recipe = Recipe::new(shape, rank, Spectra);
        case(size, Recipe { spread: 4.0, snr: 20.0, misfit: 0.1, ..recipe })
    };
    // Like recordings of neurons: the model explains a small part of the data.
    let recorded = |size, shape: &[usize], rank| {
        let recipe = Recipe::new(shape, rank, Gaussian);
        case(size, Recipe { spread: 3.0, snr: -3.0, misfit: 0.25, ..recipe })
    };
    let missing = |case: &Case, missing| Case {
        recipe: Recipe { missing, ..case.recipe.clone() },
        ..case.clone()
    };
    let nonneg = |case: &Case| Case { nonneg: true, ..case.clone() };

    let mut cases = vec![
        gaussian("tiny", &[4, 5, 6], 2),
        gaussian("tiny", &[6, 5, 4, 7], 3),
        recorded("tiny", &[14, 15, 16], 3),
        case("usual", Recipe::paper(30, 0.5)),
        case("usual", Recipe::new(&[60; 3], 12, Uniform)),
        gaussian("usual", &[20, 25, 30, 18], 8),
        gaussian("usual", &[12, 10, 14, 11, 13], 6),
        gaussian("usual", &[8, 7, 9, 8, 6, 8], 5),
        gaussian("usual", &[3, 300, 300], 6),
        gaussian("usual", &[6000, 7, 8], 5),
        gaussian("usual", &[10; 3], 16),
        recorded("usual", &[90, 60, 50], 8),
        measured("usual", &[24, 40, 30, 10], 4),
        case("large", Recipe::paper(80, 0.5)),
        gaussian("large", &[40, 45, 50, 35], 15),
        gaussian("large", &[12, 11, 13, 12, 10, 12], 8),
        gaussian("large", &[8, 12, 30_000], 6),
        recorded("large", &[200, 150, 100], 15),
    ];
    for plain in [
        gaussian("tiny", &[10, 11, 12], 3),
        gaussian("usual", &[60, 70, 80], 8),
        gaussian("large", &[140, 150, 160], 16),
    ] {
        let scalars = [ScalarType::F32, ScalarType::C32, ScalarType::C64];
        cases.extend(scalars.map(|scalar| Case { scalar, ..plain.clone() }));
        cases.extend([Case { one_thread: true, ..plain.clone() }, missing(&plain, 0.5), plain]);
    }
    for plain in [
        measured("tiny", &[8, 20, 12], 3),
        measured("usual", &[40, 150, 45], 5),
        measured("large", &[200, 250, 55], 7),
    ] {
        cases.push(Case { layout: Layout::Fortran, ..plain.clone() });
        cases.push(Case { one_thread: true, ..plain.clone() });
        let incomplete = missing(&plain, 0.1);
        cases.extend([nonneg(&plain), nonneg(&incomplete), incomplete, plain]);
    }
    cases
}

/// Counts the components that another tool's model lost.
type Judge = Box<dyn Fn(AnyKruskal) -> usize + Send>;

struct Measured {
    cells: String,
    seconds: f64,
    judge: Judge,
}

fn measure<T: Scalar>(
    case: &Case,
    cap: Option<f64>,
    batch: &mut Batch,
    of_this_type: fn(AnyKruskal) -> Kruskal<T::Wide>,
) -> Result<Measured> {
    let (problem, rank): (Problem<T::Wide>, _) = (case.recipe.generate(0)?, case.recipe.rank);
    let entry = |index: &[usize]| T::from_wide(problem.tensor.view().get(index));
    let tensor = Tensor::from_fn(&case.recipe.shape, case.layout, entry)?;
    let constraint = if case.nonneg { NonNegative::All } else { NonNegative::None };
    let options = DecomposeOptions::default().nonneg(constraint);
    let reference = decompose(tensor.dense(), rank, &options.clone().init(&problem.truth))?;

    let (mut fits, mut times) = (Vec::new(), Vec::new());
    while times.len() < 3 && times.first().is_none_or(|&seconds| seconds < 0.5) {
        let options = options.clone().seed(times.len() as u64);
        let job = || decompose(tensor.dense(), rank, &options);
        let (fit, seconds) = best_time(Duration::from_millis(30), job);
        fits.push(fit?);
        times.push(seconds);
    }
    let worst = fits.iter().max_by(|a, b| a.relative_error.total_cmp(&b.relative_error));
    let (worst, seconds) = (worst.expect("one seed or more"), median(times));
    let cap = cap.unwrap_or((20.0 * seconds).clamp(USUAL_CAP[0], USUAL_CAP[1]).max(2.0 * seconds));
    let arguments = Race::arguments(rank, MARGIN * worst.relative_error, cap, case.nonneg);
    batch.add("race", tensor.view(), &arguments)?;

    let (excess, lost) = (excess(worst, &reference), problem.lost(&worst.model, &reference.model));
    let cells = format!("{} | {excess:.3}% | {lost} | {}", case.name(), duration(seconds));
    let judge = Box::new(move |model| problem.lost(&of_this_type(model), &reference.model));
    Ok(Measured { cells, seconds, judge })
}

fn measure_in_its_type(case: &Case, cap: Option<f64>, batch: &mut Batch) -> Result<Measured> {
    let real = |model| match model {
        AnyKruskal::Real(model) => model,
        AnyKruskal::Complex(_) => unreachable!("real data has a real model"),
    };
    let complex = |model| match model {
        AnyKruskal::Complex(model) => model,
        AnyKruskal::Real(_) => unreachable!("complex data has a complex model"),
    };
    match case.scalar {
        ScalarType::F32 => measure::<f32>(case, cap, batch, real),
        ScalarType::F64 => measure::<f64>(case, cap, batch, real),
        ScalarType::C32 => measure::<c32>(case, cap, batch, complex),
        ScalarType::C64 => measure::<c64>(case, cap, batch, complex),
    }
}

pub fn run(selection: &Selection) -> Result {
    let (cap, mut rows) = (selection.option("cap")?, Vec::new());
    for (one_thread, threads) in [(false, rayon::current_num_threads()), (true, 1)] {
        let mut batch = Batch::new(threads)?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let chosen =
            |case: &Case| case.one_thread == one_thread && selection.has_case(&case.name());
        let measure = |case| pool.install(|| measure_in_its_type(&case, cap, &mut batch));
        let measured =
            cases().into_iter().filter(chosen).map(measure).collect::<Result<Vec<_>>>()?;
        let answers = batch.run()?;
        for (job, Measured { cells, seconds, judge }) in measured.into_iter().enumerate() {
            let race = Race::from_answer(answers.get(job))?;
            let lost = match race.as_ref().filter(|race| race.reached) {
                Some(_) => judge(batch.model(job)?).to_string(),
                None => String::new(),
            };
            let ratio = race.as_ref().map_or(0.0, |race| race.seconds / seconds);
            rows.push((
                ratio,
                format!("{cells} | {} | {lost}", Race::cells(race.as_ref(), seconds)),
            ));
        }
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));

    let note = format!(
        "The worst ratio comes first. Our time is the median of up to three seeds, and the other \
         tools must reach our worst error times {MARGIN}. The excess is that of our squared error \
         over a fit started at the truth. {}",
        Race::NOTE
    );
    let columns = format!("Problem | Excess | Lost | Time | {} | It lost", Race::COLUMNS);
    let mut table = Table::new("Many kinds of input", &note, &columns);
    rows.iter().for_each(|(_, row)| table.row(row));
    Ok(())
}
