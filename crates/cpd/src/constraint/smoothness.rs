use tensor_core::{Mat, Wide};

/// The roughness penalty on one mode: `strength · ‖model ×ₙ D‖²`, where `D` takes second divided
/// differences. Its proximal map is Whittaker's smoother (Eilers 2003), a pentadiagonal solve.
///
/// It depends on the model's entries alone, so neither moving scale to another mode nor dividing a
/// component in two lowers it.
#[derive(Debug, Clone)]
pub(crate) struct Smoothness {
    /// The nonzero entries of each row of `√strength · D`.
    rows: Vec<[f64; 3]>,
    /// The diagonal of `L = strength · DᵀD`, and the two entries to its left, for each row.
    bands: Vec<[f64; 3]>,
}

impl Smoothness {
    /// `coordinates` are strictly monotonic. Their unit is the median spacing, and each difference
    /// counts for the interval around it, so that the penalty approximates `∫ (x″)²`.
    pub fn new(strength: f64, coordinates: &[f64]) -> Self {
        let spacings: Vec<_> = coordinates.array_windows().map(|[a, b]| (b - a).abs()).collect();
        let mut sorted = spacings.clone();
        sorted.sort_by(f64::total_cmp);
        let build_row = |spacings: &[f64; 2]| {
            let [left, right] = spacings.map(|spacing| sorted[sorted.len() / 2] / spacing);
            let scale = (2.0 * strength / (left.recip() + right.recip())).sqrt();
            [left, -left - right, right].map(|entry| scale * entry)
        };
        let rows: Vec<_> = spacings.array_windows().map(build_row).collect();
        let mut bands = vec![[0.0; 3]; coordinates.len()];
        for (i, row) in rows.iter().enumerate() {
            for (j, offset) in (0..3).flat_map(|j| (0..=j).map(move |offset| (j, offset))) {
                bands[i + j][offset] += row[j] * row[j - offset];
            }
        }
        Self { rows, bands }
    }

    fn list_differences<W: Wide>(&self, column: &[W]) -> impl Iterator<Item = W> {
        let windows = self.rows.iter().zip(column.array_windows());
        windows.map(|(row, [a, b, c])| a.times(row[0]) + b.times(row[1]) + c.times(row[2]))
    }

    /// `√strength · D · factor`.
    pub fn differentiate<W: Wide>(&self, factor: &Mat<W>) -> Mat<W> {
        let mut differences = Mat::zeros(self.rows.len(), factor.ncols());
        for r in 0..factor.ncols() {
            let entries = differences.col_as_slice_mut(r).iter_mut();
            entries
                .zip(self.list_differences(factor.col_as_slice(r)))
                .for_each(|(out, x)| *out = x);
        }
        differences
    }

    /// `xᴴ L x`.
    pub fn evaluate<W: Wide>(&self, column: &[W]) -> f64 {
        self.list_differences(column).map(W::abs2).sum()
    }

    /// `L x`.
    pub fn multiply<W: Wide>(&self, column: &[W]) -> Vec<W> {
        let (mut image, mut carried) = (Vec::with_capacity(column.len() + 2), [W::zero(); 2]);
        for (row, difference) in self.rows.iter().zip(self.list_differences(column)) {
            image.push(carried[0] + difference.times(row[0]));
            carried = [carried[1] + difference.times(row[1]), difference.times(row[2])];
        }
        image.extend(carried);
        image.truncate(column.len());
        image
    }

    /// The mean of the diagonal of `L`.
    pub fn compute_mean_curvature(&self) -> f64 {
        self.bands.iter().map(|band| band[0]).sum::<f64>() / self.bands.len() as f64
    }

    /// Factorizes `diag(diagonal) + scale · L`.
    pub fn factorize(&self, diagonal: impl Iterator<Item = f64>, scale: f64) -> BandedCholesky {
        let (mut rows, mut previous) = (Vec::with_capacity(self.bands.len()), [[0.0; 3]; 2]);
        for (band, diagonal) in self.bands.iter().zip(diagonal) {
            let far = scale * band[2];
            let near = scale * band[1] - far * previous[0][1];
            let lower = [near * previous[0][0], far * previous[1][0]];
            let entry = diagonal + scale * band[0];
            let pivot = (entry - near * lower[0] - far * lower[1]).max(1e-15 * entry);
            previous = [[pivot.recip(), lower[0], lower[1]], previous[0]];
            rows.push(previous[0]);
        }
        BandedCholesky { rows }
    }
}

/// The `L D Lᵀ` factorization of a pentadiagonal matrix.
pub(crate) struct BandedCholesky {
    /// The reciprocal of each pivot, and the two entries of `L` to its left.
    rows: Vec<[f64; 3]>,
}

impl BandedCholesky {
    pub fn solve<W: Wide>(&self, rhs: &mut [W]) {
        let mut previous = [W::zero(); 2];
        for (x, row) in rhs.iter_mut().zip(&self.rows) {
            previous = [*x - previous[1].times(row[2]) - previous[0].times(row[1]), previous[0]];
            *x = previous[0].times(row[0]);
        }
        let mut carried = [W::zero(); 2];
        for (x, row) in rhs.iter_mut().zip(&self.rows).rev() {
            *x -= carried[0];
            carried = [carried[1] + x.times(row[1]), x.times(row[2])];
        }
    }
}
