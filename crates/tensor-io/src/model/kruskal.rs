//! CP models in memory, with their labels and constraints.

use tensor_core::{Kruskal, Layout, Mat, Wide, c64};

use crate::align::Alignment;
use crate::any::{AnyTensor, from_matrix};
use crate::error::{Result, reject};
use crate::extensions::Extensions;
use crate::labels::{ModeLabels, check_labels};
use crate::version::{BASE_VERSION, EXTENDED_VERSION};

/// The weights and factors of a real or a complex model.
#[derive(Debug, Clone, PartialEq)]
pub enum AnyKruskal {
    /// With real factors.
    Real(Kruskal<f64>),
    /// With complex factors.
    Complex(Kruskal<c64>),
}

impl AnyKruskal {
    /// One weight per component.
    pub fn weights(&self) -> &[f64] {
        match self {
            Self::Real(kruskal) => kruskal.weights(),
            Self::Complex(kruskal) => kruskal.weights(),
        }
    }

    /// The length of each mode.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Real(kruskal) => kruskal.shape(),
            Self::Complex(kruskal) => kruskal.shape(),
        }
    }

    /// From arrays as a file holds them. The phase of a complex weight moves to the first factor.
    pub(crate) fn from_arrays(weights: &AnyTensor, factors: &[AnyTensor]) -> Result<Self> {
        fn matrices<W: Wide>(factors: &[AnyTensor]) -> Result<Vec<Mat<W>>> {
            factors.iter().map(|factor| factor.raw().to_matrix()).collect()
        }
        let weights: Vec<c64> = weights.raw().values(Layout::C).collect();
        let size = |weight: &c64| if weight.im == 0.0 { weight.re } else { weight.norm() };
        let sizes = weights.iter().map(size).collect();
        let phased = || weights.iter().enumerate().filter(|(_, weight)| weight.im != 0.0);
        if phased().count() == 0 && !factors.iter().any(|f| f.scalar_type().is_complex()) {
            return Ok(Self::Real(Kruskal::new(sizes, matrices(factors)?)?));
        }
        let (sizes, mut factors) = Kruskal::<c64>::new(sizes, matrices(factors)?)?.into_parts();
        for (component, weight) in phased() {
            factors[0].col_mut(component).iter_mut().for_each(|z| *z *= weight / weight.norm());
        }
        Ok(Self::Complex(Kruskal::new(sizes, factors)?))
    }

    pub(crate) fn factor_arrays(&self) -> Result<Vec<AnyTensor>> {
        match self {
            Self::Real(k) => {
                k.factors().iter().map(|f| from_matrix(f).map(AnyTensor::F64)).collect()
            }
            Self::Complex(k) => {
                k.factors().iter().map(|f| from_matrix(f).map(AnyTensor::C64)).collect()
            }
        }
    }
}

/// A CP model as files hold it.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// The weights and factors. They are read and written as they are, without normalising.
    pub kruskal: AnyKruskal,
    /// One per mode. A model to be written may leave the list empty.
    pub labels: Vec<ModeLabels>,
    /// The modes that were held non-negative.
    pub nonneg: Vec<usize>,
    /// The relative error after each iteration of the fit, if known. Only `.npz` and `.mat` keep it.
    pub history: Vec<f64>,
    /// The preprocessing and the further constraints. With any, the model has format version 2.
    pub extensions: Extensions,
}

impl Model {
    /// A model without labels, constraints or history.
    pub fn new(kruskal: AnyKruskal) -> Self {
        let labels = vec![ModeLabels::default(); kruskal.shape().len()];
        Self {
            kruskal,
            labels,
            nonneg: Vec::new(),
            history: Vec::new(),
            extensions: Extensions::new(),
        }
    }

    /// The same model with its modes and rows in the order of the alignment's target.
    pub fn permute(&self, alignment: &Alignment) -> Result<Self> {
        fn permute<W: Wide>(kruskal: &Kruskal<W>, alignment: &Alignment) -> Result<Kruskal<W>> {
            let factors = alignment.modes.iter().enumerate().map(|(target_mode, &mode)| {
                let factor = &kruskal.factors()[mode];
                Mat::from_fn(factor.nrows(), factor.ncols(), |row, column| {
                    factor[(alignment.get_source_index(target_mode, row), column)]
                })
            });
            Ok(Kruskal::new(kruskal.weights().to_vec(), factors.collect())?)
        }
        self.validate()?;
        let kruskal = match &self.kruskal {
            AnyKruskal::Real(kruskal) => AnyKruskal::Real(permute(kruskal, alignment)?),
            AnyKruskal::Complex(kruskal) => AnyKruskal::Complex(permute(kruskal, alignment)?),
        };
        let labels = alignment.modes.iter().zip(&alignment.indices).map(|(&mode, indices)| {
            let mut axis = self.labels.get(mode).cloned().unwrap_or_default();
            if let (Some(labels), Some(indices)) = (&mut axis.labels, indices) {
                *labels = indices.iter().map(|&index| labels[index].clone()).collect();
            }
            axis
        });
        let is_nonneg = |&target_mode: &usize| self.nonneg.contains(&alignment.modes[target_mode]);
        let nonneg = (0..alignment.modes.len()).filter(is_nonneg).collect();
        let shape = self.kruskal.shape();
        let permuted =
            self.extensions.iter().map(|(key, value)| key.permute(value, &shape, alignment));
        let (history, extensions) = (self.history.clone(), permuted.collect::<Result<_>>()?);
        Ok(Self { kruskal, labels: labels.collect(), nonneg, history, extensions })
    }

    pub(crate) fn get_format_version(&self) -> usize {
        if self.extensions.is_empty() { BASE_VERSION } else { EXTENDED_VERSION }
    }

    /// Checks that the labels, the non-negative modes and the extensions fit the factors.
    pub fn validate(&self) -> Result<()> {
        let shape = self.kruskal.shape();
        if let Some(mode) = self.nonneg.iter().find(|&&mode| mode >= shape.len()) {
            reject!("mode {mode} is marked non-negative, and the model has {} modes", shape.len());
        }
        self.extensions.iter().try_for_each(|(key, value)| key.validate(value, &shape))?;
        check_labels(&self.labels, &shape)
    }
}
