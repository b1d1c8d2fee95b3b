use cpd::tensor_core::{Layout, Tensor};
use eem::{AxisRanges, Eems, Simulation, WavelengthRange, check_for_scatter};
use tensor_io::{AnyTensor, Dataset, ModeLabels};

use super::*;

fn simulate(ridge_height: f64) -> Eems {
    Simulation { sample_count: 3, ridge_height, ..Default::default() }.generate().unwrap().0
}

/// The samples with their modes in this order, their excitation descending, and no mode names.
fn rearrange(eems: &Eems, modes: [usize; 3]) -> Dataset {
    let (shape, mut labels) = (eems.tensor().shape(), eems.to_labels());
    labels[2].labels.as_mut().unwrap().reverse();
    let tensor = Tensor::from_fn(&modes.map(|mode| shape[mode]), Layout::Fortran, |index| {
        let [i, j, k] = [0, 1, 2].map(|mode| index[modes.iter().position(|&m| m == mode).unwrap()]);
        eems.tensor().view().get(&[i, j, shape[2] - 1 - k])
    });
    let labels = modes.map(|mode| ModeLabels { name: None, ..labels[mode].clone() }).to_vec();
    Dataset { labels, ..Dataset::new(AnyTensor::F64(tensor.unwrap())) }
}

#[test]
fn the_data_tells_emission_from_excitation() {
    for eems in [simulate(10.0), simulate(0.0)] {
        for modes in [[0, 1, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1]] {
            assert_eq!(
                Eems::from_dataset(&rearrange(&eems, modes), &AxisRanges::default()).unwrap(),
                eems
            );
        }
    }
}

#[test]
fn options_supply_the_axes_that_the_input_lacks() {
    let (eems, excitation) = (simulate(10.0), Some(WavelengthRange(440.0, 240.0)));
    for modes in [[0, 1, 2], [0, 2, 1]] {
        let mut dataset = rearrange(&eems, modes);
        let wrong = AxisRanges { excitation: Some(WavelengthRange(250.0, 400.0)), emission: None };
        assert_rejected(
            Eems::from_dataset(&dataset, &wrong),
            "excitation= gives an axis that the input lacks",
        );
        dataset.labels[modes[2]].labels = None;
        assert_eq!(
            Eems::from_dataset(&dataset, &AxisRanges { excitation, emission: None }).unwrap(),
            eems
        );
        dataset.labels[modes[1]].labels = None;
        assert_rejected(
            Eems::from_dataset(&dataset, &AxisRanges { excitation, emission: None }),
            "emission= must give",
        );
        let both = AxisRanges { excitation, emission: Some(WavelengthRange(280.0, 580.0)) };
        assert_eq!(Eems::from_dataset(&dataset, &both).unwrap(), eems);
    }
}

#[test]
fn symmetric_data_needs_names() {
    let axis = make_axis(300.0, 400.0, 10.0);
    let mut dataset =
        Eems::from_fn(vec!["a".into()], &axis, &axis, |_| 1.0).unwrap().into_dataset();
    assert!(Eems::from_dataset(&dataset, &AxisRanges::default()).is_ok());
    dataset.labels.iter_mut().for_each(|mode| mode.name = None);
    assert_rejected(Eems::from_dataset(&dataset, &AxisRanges::default()), "mode_names=");
}

#[test]
fn only_a_ridge_on_wavelength_axes_gets_the_warning() {
    let warns = |eems: &Eems| check_for_scatter(eems.tensor().dense(), &eems.to_labels()).is_some();
    let mut eems = simulate(2.0);
    assert!(warns(&eems) && check_for_scatter(eems.tensor().dense(), &[]).is_none());
    eems.remove_scatter(eems.measure_scatter());
    assert!(!warns(&eems));
    for step in [1.0, 5.0, 10.0, 20.0] {
        let emission = make_axis(280.0, 580.0, step);
        let smooth = Simulation { emission, ridge_height: 0.0, noise: 0.0, ..Default::default() };
        assert!(!warns(&smooth.generate().unwrap().0), "{step}");
    }
}
