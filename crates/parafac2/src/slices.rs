//! The caller's matrices, validated.

use cpd::Error;
use rayon::prelude::*;
use tensor_core::{Mat, MatRef, Scalar};

/// Matrices with equal column counts. NaN marks a missing entry, and a row of only NaN is no part
/// of its slice.
#[derive(Debug, Clone)]
pub struct Slices<'a> {
    pub(crate) slices: Vec<Slice<'a>>,
    names: Vec<String>,
    /// The norm of the observed entries.
    pub(crate) norm: f64,
}

#[derive(Debug, Clone)]
pub(crate) struct Slice<'a> {
    pub original: MatRef<'a, f64>,
    /// The norm of the observed entries.
    pub norm: f64,
    pub incomplete: Option<IncompleteSlice>,
}

/// The rows of a slice that have an observed entry.
#[derive(Debug, Clone)]
pub(crate) struct IncompleteSlice {
    pub row_indices: Vec<usize>,
    pub values: Mat<f64>,
    /// The number of NaN entries in `values`.
    pub missing_count: usize,
}

impl<'a> Slices<'a> {
    /// Rejects unequal column counts, an infinite entry, and slices that are all zero.
    pub fn new(matrices: impl IntoIterator<Item = MatRef<'a, f64>>) -> Result<Self, Error> {
        Self::with_names(matrices, Vec::new())
    }

    /// As [`new`](Self::new), with a name for each slice, which messages show.
    pub fn with_names(
        matrices: impl IntoIterator<Item = MatRef<'a, f64>>,
        names: Vec<String>,
    ) -> Result<Self, Error> {
        let slices: Vec<_> = Vec::from_iter(matrices).into_par_iter().map(Slice::new).collect();
        let norm = slices.iter().fold(0.0, |norm, slice| slice.norm.hypot(norm));
        let slices = Self { slices, names, norm };
        slices.validate()?;
        Ok(slices)
    }

    fn validate(&self) -> Result<(), Error> {
        if self.slices.is_empty() {
            return Err(Error::unsupported("PARAFAC2", "at least one slice"));
        }
        let expected = self.column_count();
        for (index, slice) in self.slices.iter().enumerate() {
            let (row_count, actual) = slice.original.shape();
            if actual != expected {
                let first = self.describe(0);
                let requirement =
                    format!("{expected} columns, as {first} has, but it has {actual}");
                return Err(Error::unsupported(self.describe(index), requirement));
            }
            if !slice.norm.is_finite() {
                let mut positions = (0..row_count).flat_map(|i| (0..actual).map(move |j| (i, j)));
                if let Some((i, j)) = positions.find(|&at| slice.original[at].is_infinite()) {
                    let requirement =
                        format!("finite entries, but row {i}, column {j} is infinite");
                    return Err(Error::unsupported(self.describe(index), requirement));
                }
            }
        }
        match self.norm {
            _ if self.count_observed_entries() == 0 => Err(Error::NothingObserved),
            1e-300..=1e300 => Ok(()),
            norm => Err(Error::invalid_value(
                "the norm of the slices",
                "from 1e-300 to 1e300",
                format!("{norm:.1e}"),
            )),
        }
    }

    /// Rejects a rank above the column count, or above the row count of any slice.
    pub(crate) fn check_rank(&self, rank: usize) -> Result<(), Error> {
        cpd::internal::validate_rank(rank)?;
        let row_counts = self.slices.iter().map(|slice| slice.values().nrows());
        if let Some((index, count)) = row_counts.enumerate().find(|&(_, count)| count < rank) {
            let kind =
                if self.slices[index].incomplete.is_some() { "observed rows" } else { "rows" };
            let requirement = format!("as many {kind} as the rank, {rank}, but it has {count}");
            return Err(Error::unsupported(self.describe(index), requirement));
        }
        if rank > self.column_count() {
            let expected = format!("at most the number of columns, {}", self.column_count());
            return Err(Error::invalid_value("the rank", expected, rank));
        }
        Ok(())
    }

    /// The number of columns of each slice.
    pub fn column_count(&self) -> usize {
        self.slices[0].original.ncols()
    }

    /// The number of rows of each slice, as given.
    pub fn list_row_counts(&self) -> Vec<usize> {
        self.slices.iter().map(|slice| slice.original.nrows()).collect()
    }

    /// The number of NaN entries.
    pub fn count_missing_entries(&self) -> usize {
        self.list_row_counts().iter().sum::<usize>() * self.column_count()
            - self.count_observed_entries()
    }

    /// The observed entries less the parameters of a model, and at least 1.
    pub(crate) fn count_degrees_of_freedom(&self, rank: usize) -> f64 {
        let row_count: usize = self.slices.iter().map(|slice| slice.values().nrows()).sum();
        let free_count = (row_count + self.column_count() - rank) * rank;
        let parameter_count = free_count - self.count_constraints(rank);
        (self.count_observed_entries() as f64 - parameter_count as f64).max(1.0)
    }

    /// The parameters that free profiles have beyond those of PARAFAC2. Three slices or fewer can
    /// have equal cross products at no cost.
    pub(crate) fn count_constraints(&self, rank: usize) -> usize {
        self.slices.len().saturating_sub(3) * rank * (rank - 1) / 2
    }

    pub(crate) fn count_observed_entries(&self) -> usize {
        let count = |s: &Slice| s.values().nrows() * s.values().ncols() - s.missing_count();
        self.slices.iter().map(count).sum()
    }

    /// Each slice's `profiles`, with a zero row for each row that has no observed entry.
    pub(crate) fn insert_unobserved_rows(&self, profiles: Vec<Mat<f64>>) -> Vec<Mat<f64>> {
        self.slices.iter().zip(profiles).map(|(slice, b)| slice.insert_unobserved_rows(b)).collect()
    }

    /// How messages refer to a slice.
    pub(crate) fn describe(&self, index: usize) -> String {
        match self.names.get(index) {
            Some(name) => format!("slice {index} ({name})"),
            None => format!("slice {index}"),
        }
    }
}

impl<'a> Slice<'a> {
    pub fn new(original: MatRef<'a, f64>) -> Self {
        let norm = original.norm_l2();
        if norm.is_finite() {
            return Self { original, norm, incomplete: None };
        }
        let is_observed = |&i: &usize| original.row(i).iter().any(|x| !x.is_nan());
        let row_indices = Vec::from_iter((0..original.nrows()).filter(is_observed));
        let values =
            Mat::from_fn(row_indices.len(), original.ncols(), |i, j| original[(row_indices[i], j)]);
        let count_missing = |j| values.col_as_slice(j).iter().filter(|x| x.is_nan()).count();
        let missing_count = (0..values.ncols()).map(count_missing).sum();
        let norm = impute(&values, Mat::zeros(values.nrows(), values.ncols())).norm_l2();
        Self {
            original,
            norm,
            incomplete: Some(IncompleteSlice { row_indices, values, missing_count }),
        }
    }

    /// The rows that have an observed entry.
    pub fn values(&self) -> MatRef<'_, f64> {
        self.incomplete.as_ref().map_or(self.original, |slice| slice.values.as_ref())
    }

    /// The number of NaN entries in [`values`](Self::values).
    pub fn missing_count(&self) -> usize {
        self.incomplete.as_ref().map_or(0, |slice| slice.missing_count)
    }

    /// The rows of `profiles` that belong to those of [`values`](Self::values).
    pub fn select_observed_rows(&self, profiles: &Mat<f64>) -> Mat<f64> {
        let Some(IncompleteSlice { row_indices, .. }) = &self.incomplete else {
            return profiles.clone();
        };
        Mat::from_fn(row_indices.len(), profiles.ncols(), |i, r| profiles[(row_indices[i], r)])
    }

    fn insert_unobserved_rows(&self, profiles: Mat<f64>) -> Mat<f64> {
        let Some(IncompleteSlice { row_indices, .. }) = &self.incomplete else { return profiles };
        let mut full = Mat::zeros(self.original.nrows(), profiles.ncols());
        for (i, &row) in row_indices.iter().enumerate() {
            full.row_mut(row).copy_from(profiles.row(i));
        }
        full
    }
}

/// `values`, with the entries of `model` for its missing ones.
pub(crate) fn impute(values: &Mat<f64>, model: Mat<f64>) -> Mat<f64> {
    let mut imputed = values.clone();
    for j in 0..values.ncols() {
        f64::kernels().fill_missing(imputed.col_as_slice_mut(j), model.col_as_slice(j));
    }
    imputed
}
