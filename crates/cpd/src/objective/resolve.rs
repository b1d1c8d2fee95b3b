//! From the caller's settings to the constraints on each factor, or to the reason that they conflict.

use std::sync::Arc;

use tensor_core::linalg::normalize_columns;
use tensor_core::{Mat, Wide, c64};

use super::{FactorConstraints, FeasibleSet};
use crate::constraint::{Monotonicity, Smoothness, Sparsity, Unimodality};
use crate::error::Error;
use crate::options::{ConstraintKind, ObjectiveSettings};

/// The distance of a known unit column from the feasible set that is only rounding.
const MAX_FIXED_VIOLATION: f64 = 1e-9;

/// The constraints that `settings` put on each factor of a tensor of this `shape`.
pub(crate) fn build_constraints<W: Wide>(
    settings: &ObjectiveSettings,
    shape: &[usize],
) -> Result<Vec<FactorConstraints<W>>, Error> {
    let order = shape.len();
    let arrays = &settings.arrays;
    if let Some(&mode) = arrays.fixed.keys().chain(arrays.coordinates.keys()).find(|&&m| m >= order)
    {
        return Err(Error::InvalidMode { mode, order });
    }
    let shared = settings.symmetric.resolve_modes(order)?;
    let lengths: Vec<_> = shared.iter().map(|&mode| shape[mode]).collect();
    if shared.len() == 1 || lengths.iter().any(|&length| length != lengths[0]) {
        let actual = format!("modes {shared:?} of lengths {lengths:?}");
        return Err(Error::invalid_value("symmetric", "two or more modes of equal length", actual));
    }

    let build = |mode: usize| {
        let is_shared = shared.contains(&mode);
        let group = if is_shared { &shared[..] } else { &[mode] };
        let kinds = settings.list_constraints(mode, order)?;
        let mut fixed = group.iter().filter_map(|mode| arrays.fixed.get(mode));
        let first_fixed = fixed.next();
        if fixed.any(|other| Some(other) != first_fixed) {
            return Err(Error::unsupported(
                "fix with symmetric",
                "the same columns for these modes",
            ));
        }
        let coordinates = group.iter().find_map(|mode| arrays.coordinates.get(mode));
        Request { mode, length: shape[mode], kinds, fixed: first_fixed, coordinates, is_shared }
            .build()
    };
    let mut constraints = (0..order).map(build).collect::<Result<Vec<_>, _>>()?;
    if constraints.iter().all(FactorConstraints::is_simplex) {
        return Err(Error::unsupported("simplex", "a mode without it, which takes the scale"));
    }
    let has_carrier = constraints.iter().any(FactorConstraints::can_carry_signs);
    for mode in constraints.iter_mut().filter(|mode| matches!(mode.set, FeasibleSet::Cone(_))) {
        mode.allows_reflection = has_carrier && !mode.is_nonnegative && !mode.is_shared;
    }
    Ok(constraints)
}

/// What the caller asks of one mode.
struct Request<'a> {
    mode: usize,
    length: usize,
    kinds: Vec<ConstraintKind>,
    fixed: Option<&'a Mat<c64>>,
    coordinates: Option<&'a Vec<f64>>,
    is_shared: bool,
}

impl Request<'_> {
    fn build<W: Wide>(self) -> Result<FactorConstraints<W>, Error> {
        use ConstraintKind::*;
        self.validate_combination()?;
        let has = |kind| self.kinds.contains(&kind);
        let is_nonnegative = self.kinds.iter().any(ConstraintKind::is_nonnegative);
        let lower_bound = if is_nonnegative { 0.0 } else { f64::NEG_INFINITY };
        let mut constraints = FactorConstraints {
            is_shared: self.is_shared,
            ..FactorConstraints::new(self.length, is_nonnegative)
        };
        for kind in &self.kinds {
            if W::COMPLEX && !matches!(kind, Orthogonal | Smooth(_) | L1(_)) {
                let feature =
                    if *kind == NonNegative { "non-negative".into() } else { kind.to_string() };
                return Err(Error::unsupported(
                    format!("a {feature} factor"),
                    "real data, not complex",
                ));
            }
            if matches!(kind, Unimodal | Increasing | Decreasing | Smooth(_)) {
                self.validate_coordinates(kind)?;
            }
            match *kind {
                // A monotonic column is unimodal.
                Unimodal if !has(Increasing) && !has(Decreasing) => {
                    constraints.set = FeasibleSet::Cone(Arc::new(Unimodality { lower_bound }));
                }
                Increasing | Decreasing => {
                    let cone = Monotonicity { is_increasing: *kind == Increasing, lower_bound };
                    constraints.set = FeasibleSet::Cone(Arc::new(cone));
                }
                Custom(ref custom) => constraints.set = FeasibleSet::Cone(custom.0.clone()),
                Orthogonal if is_nonnegative => constraints.set = FeasibleSet::DisjointSupports,
                Orthogonal => constraints.set = FeasibleSet::Orthogonal,
                Simplex => constraints.set = FeasibleSet::Simplex,
                Smooth(strength) if strength > 0.0 => {
                    let indices: Vec<_> = (0..self.length).map(|i| i as f64).collect();
                    let coordinates = self.coordinates.unwrap_or(&indices);
                    constraints.smoothness = Some(Smoothness::new(strength, coordinates));
                }
                L1(strength) if strength > 0.0 => {
                    constraints.sparsity = Some(Sparsity { strength })
                }
                _ => {}
            }
        }
        if let Some(fixed) = self.fixed {
            constraints.fixed = self.normalize_fixed(fixed, &constraints)?;
        }
        Ok(constraints)
    }

    fn validate_combination(&self) -> Result<(), Error> {
        use ConstraintKind::*;
        let is_nonnegative = self.kinds.contains(&NonNegative);
        let find_conflict = |a: &ConstraintKind, b: &ConstraintKind| match (a, b) {
            (Increasing, Decreasing) => Some("only a constant column satisfies both"),
            (Smooth(_), Smooth(_)) | (L1(_), L1(_)) => Some("a penalty has one strength"),
            (Simplex, L1(_)) => Some("the rows of a simplex have a fixed L1 norm"),
            (L1(_), Unimodal | Increasing | Decreasing) if !is_nonnegative => {
                Some("this combination also needs nonneg")
            }
            (Orthogonal, Smooth(_)) if !is_nonnegative => None,
            (_, Smooth(_)) if *a != Orthogonal => None,
            (Orthogonal | Simplex, NonNegative) => None,
            (Orthogonal | Simplex | Custom(_), _) => Some("they have no exact joint projection"),
            _ => None,
        };
        let reject = |first: &dyn ToString, second: &dyn ToString, reason| {
            let options = [first.to_string(), second.to_string()];
            Err(Error::Conflict { mode: self.mode, options, reason })
        };
        for a in &self.kinds {
            for b in self.kinds.iter().filter(|&b| b != a) {
                if let Some(reason) = find_conflict(a, b) {
                    return reject(a, b, reason);
                }
            }
            if self.fixed.is_some() && matches!(a, Orthogonal | Simplex) {
                return reject(&"fix", a, "they have no exact joint projection");
            }
        }
        Ok(())
    }

    /// Rejects coordinates by which the rows, whose order `kind` depends on, are not in order.
    fn validate_coordinates(&self, kind: &ConstraintKind) -> Result<(), Error> {
        let Some(coordinates) = self.coordinates else { return Ok(()) };
        if coordinates.len() != self.length {
            return Err(Error::shape_mismatch(
                "the coordinates",
                &[self.length],
                &[coordinates.len()],
            ));
        }
        let direction = (coordinates[self.length - 1] - coordinates[0]).signum();
        let is_in_order = |[a, b]: &[f64; 2]| (1e-100..1e100).contains(&(direction * (b - a)));
        match coordinates.array_windows().find(|pair| !is_in_order(pair)) {
            None => Ok(()),
            Some([a, b]) => Err(Error::unsupported(
                format!("{kind} on mode {}", self.mode),
                format!("distinct labels in ascending or descending order, but {b} follows {a}"),
            )),
        }
    }

    /// The known columns at unit norm.
    fn normalize_fixed<W: Wide>(
        &self,
        fixed: &Mat<c64>,
        constraints: &FactorConstraints<W>,
    ) -> Result<Mat<W>, Error> {
        let reject = |requirement: String| {
            Err(Error::unsupported(format!("fix for mode {}", self.mode), requirement))
        };
        if fixed.nrows() != self.length || fixed.ncols() == 0 {
            let (length, (rows, columns)) = (self.length, fixed.shape());
            return reject(format!(
                "{length} rows and a column for each component, not {rows} × {columns}"
            ));
        }
        let mut columns = Mat::zeros(self.length, fixed.ncols());
        for (k, column) in fixed.col_iter().enumerate() {
            if let Some(i) =
                column.iter().position(|x| !x.is_finite() || !W::COMPLEX && x.im != 0.0)
            {
                let domain = if W::COMPLEX { "finite" } else { "finite and real" };
                return reject(format!("{domain} entries, unlike that in row {i} of column {k}"));
            }
            let largest = column.iter().map(|x| x.norm()).fold(0.0, f64::max);
            if largest == 0.0 {
                return reject(format!("nonzero columns, but column {k} is zero"));
            }
            let scaled = column.iter().map(|x| W::from_parts(x.re / largest, x.im / largest));
            columns.col_as_slice_mut(k).iter_mut().zip(scaled).for_each(|(out, x)| *out = x);
        }
        normalize_columns(&mut columns);
        for k in 0..columns.ncols() {
            let (column, weights) = (columns.col_as_slice_mut(k), vec![1.0; self.length]);
            let given = column.to_vec();
            constraints.project_column(column, &weights, 0.0);
            let is_violated =
                |&i: &usize| (column[i] - given[i]).abs2().sqrt() > MAX_FIXED_VIOLATION;
            if let Some(i) = (0..self.length).find(is_violated) {
                let names = Vec::from_iter(self.kinds.iter().map(ToString::to_string)).join(", ");
                return reject(format!(
                    "columns that satisfy the mode's constraints ({names}), unlike column {k} at row {i}"
                ));
            }
        }
        Ok(columns)
    }
}
