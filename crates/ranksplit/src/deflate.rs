//! The whole decomposition, and repeated splitting as one of its starts.

use std::sync::atomic::{AtomicUsize, Ordering};

use cpd::internal::{Driver, Initializer};
use cpd::{DecomposeOptions, Fit, Method, Warning, WarningKind};
use tensor_core::linalg::side_by_side;
use tensor_core::random::Rng;
use tensor_core::{Mat, TensorOperator, TensorRef, Tucker, Wide};

use crate::Error;
use crate::extract::{obstacle, reject_method};
use crate::separate::{Choice, Request};
use crate::sweep::inner_options;
use crate::working::{lifted, second_largest};

/// Components in each block. Peeling these off is faster than halving, whose sweeps cost O(R⁴).
const BLOCK: usize = 4;
/// The most sweeps for a block: the polish does the rest.
const SWEEPS: usize = 10;
/// The starts that a block gets to verify.
const TRIES: usize = 3;

/// Fits a CP model of `rank` components to the entries of `tensor` that are not NaN.
///
/// This is [`cpd::decompose`], with [`Method::Split`] added.
pub fn decompose<W: Wide>(
    tensor: impl TensorOperator<W>,
    rank: usize,
    options: &DecomposeOptions<W>,
) -> Result<Fit<W>, Error> {
    if options.settings.method != Method::Split {
        return cpd::decompose(tensor, rank, options);
    }
    let deflation = Deflation::default();
    let mut fit = cpd::internal::decompose_from(&tensor, rank, &deflation, options)?;
    if let left @ 1.. = deflation.unverified.into_inner() {
        let message = format!(
            "a split did not verify, so the last {left} of the {rank} components were fitted together"
        );
        fit.warnings.push(Warning { kind: WarningKind::Unverified, message });
    }
    Ok(fit)
}

/// Peels blocks off the tensor until one block is left.
#[derive(Default)]
struct Deflation {
    /// The components that were left when a split failed to verify.
    unverified: AtomicUsize,
}

impl<W: Wide> Initializer<W> for Deflation {
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<Vec<Mat<W>>, Error> {
        let shape = tensor.shape();
        if let Some(need) = obstacle(shape, rank, 0) {
            return Err(reject_method("split", need));
        }
        let mut found: Vec<Mat<W>> = shape.iter().map(|&length| Mat::zeros(length, 0)).collect();
        let mut append = |rest: Option<&Tucker<W>>, factors| {
            for (all, new) in found.iter_mut().zip(lifted(rest.map(Tucker::bases), factors)) {
                *all = side_by_side(all.as_ref(), new.as_ref());
            }
        };
        let rough = driver.preliminary(SWEEPS);
        let (mut rest, mut left): (Option<Tucker<W>>, _) = (None, rank);
        loop {
            let tensor = rest.as_ref().map_or(tensor, |rest| rest.core().dense());
            let count = BLOCK.min(left / 2);
            let squared_norm = tensor.squared_norm();
            if left <= BLOCK || second_largest(tensor.shape()) <= count || driver.is_cancelled() {
                break;
            }
            let (choice, allow_single) = (Choice::Any, (1e-12..1e18).contains(&squared_norm));
            let request = Request {
                tensor,
                squared_norm,
                rank: left,
                count,
                choice,
                paper: false,
                allow_single,
                last_resort: false,
                driver: &rough,
            };
            let verified = |_| request.separate(rng).ok().filter(|s| s.attempt.is_accurate());
            let Some(separation) = (0..TRIES).find_map(verified) else {
                self.unverified.fetch_max(left, Ordering::Relaxed);
                break;
            };
            let (core, bases) = separation.blocks(tensor).map(|[_, rest]| rest.into_parts())?;
            append(rest.as_ref(), separation.attempt.model.to_weighted_factors());
            rest = Some(Tucker::new(core, lifted(rest.as_ref().map(Tucker::bases), bases))?);
            left -= count;
        }
        let last = rest.as_ref().map_or(tensor, |rest| rest.core().dense());
        append(
            rest.as_ref(),
            cpd::decompose(last, left, &inner_options(driver))?.model.to_weighted_factors(),
        );
        Ok(found)
    }
}
