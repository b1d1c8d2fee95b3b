//! Heat maps of the data, the model and the residual, for the slices that are fitted worst.

use cpd::tensor_core::{Kruskal, Layout, Mat, TensorRef, Wide};
use cpd::{Diagnostics, Error};

use crate::html::{figure, figures, section, shortened};
use crate::loadings::to_plotted;
use crate::mode::{Axis, Mode};
use crate::palette::Palette;
use crate::surface::{HEAT_LEVELS, Surface};

const MAX_SLICE_COUNT: usize = 3;

/// The two worst slices of the first mode that has several, then the worst outlier of each other
/// mode. The slices of a matrix are vectors, so it has no such section.
pub fn draw_worst_slices<W: Wide>(
    tensor: TensorRef<W>,
    model: &Kruskal<W>,
    diagnostics: &Diagnostics,
    modes: &[Mode],
) -> Result<String, Error> {
    if modes.len() < 3 {
        return Ok(String::new());
    }
    let first_mode = tensor.shape().iter().position(|&length| length > 1).unwrap_or(0);
    let residual = &diagnostics.residual[first_mode];
    let mut worst = Vec::from_iter((0..residual.len()).map(|index| (first_mode, index)));
    worst.sort_by(|a, b| residual[b.1].total_cmp(&residual[a.1]));
    worst.truncate(MAX_SLICE_COUNT - 1);
    let find_outlier = |mode| Some((mode, *diagnostics.find_outliers(mode).residual.first()?));
    worst.extend((first_mode + 1..modes.len()).filter_map(find_outlier).take(1));

    let rows = worst.into_iter().map(|(mode, index)| draw_slice(tensor, model, modes, mode, index));
    let explanation = format!(
        "A residual that is not noise shows what the model lacks. Grey entries are missing.{}",
        if W::COMPLEX { " All values are magnitudes." } else { "" }
    );
    Ok(section("Worst slices", &explanation, &rows.collect::<Result<String, _>>()?))
}

fn draw_slice<W: Wide>(
    tensor: TensorRef<W>,
    model: &Kruskal<W>,
    modes: &[Mode],
    mode: usize,
    index: usize,
) -> Result<String, Error> {
    let selector = Mat::from_fn(tensor.shape()[mode], 1, |i, _| W::real(f64::from(i == index)));
    let data = tensor.zero_filled().contract(mode, selector.as_ref())?;
    let mask = tensor.mask().contract(mode, selector.as_ref())?;
    let mut factors = model.to_weighted_factors();
    factors[mode] = factors[mode].subrows(index, 1).to_owned();
    let fitted = Kruskal::from_factors(factors)?.to_tensor::<W>(data.layout())?;

    let others =
        Vec::from_iter((0..modes.len()).filter(|&other| other != mode).map(|other| &modes[other]));
    // The slice is shown as a matrix of its first mode by all the others.
    let height = others[0].positions.len();
    let width = data.data().len() / height;
    let combined = Mode::new(
        0,
        if others.len() > 2 { width } else { 1 },
        Axis { name: "the other modes", labels: &[] },
    );
    let columns = if others.len() > 2 { &combined } else { others[1] };

    let get_entries = |offset: usize| {
        let is_observed = mask.data()[offset].re() > 0.5;
        let (entry, fitted) = (
            if is_observed { data.data()[offset] } else { W::real(f64::NAN) },
            fitted.data()[offset],
        );
        [entry, fitted, entry - fitted].map(to_plotted)
    };
    let observed = (0..height * width).map(get_entries).filter(|entry| !entry[0].is_nan());
    let values =
        Palette::sequential(observed.clone().flat_map(|entry| [entry[0], entry[1]]), HEAT_LEVELS);
    let residuals = Palette::diverging(observed.map(|entry| entry[2]), HEAT_LEVELS);
    let name = format!("{} = {}", modes[mode].title, shortened(&modes[mode].label(index), 24));
    let panels =
        [("Data", values), ("Model", values), ("Residual", residuals)].into_iter().enumerate();
    Ok(figures(panels.map(|(part, (heading, palette))| {
        let get_value = |row: usize, column: usize| match data.layout() {
            Layout::C => get_entries(row * width + column)[part],
            Layout::Fortran => get_entries(row + column * height)[part],
        };
        let surface = Surface { rows: others[0], columns, get_value: &get_value };
        figure(
            "",
            &surface.draw_heat_map(palette, &format!("{heading}: {name}"), &heading.to_lowercase()),
        )
    })))
}
