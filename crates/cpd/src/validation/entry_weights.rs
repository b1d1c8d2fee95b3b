//! Checking the caller's entry weights, and broadcasting them to the tensor.

use tensor_core::{Scalar, Tensor, Wide};

use crate::error::Error;

/// The weight of each entry of `values`, over the largest one, and that largest weight. A missing
/// entry gets 0, whatever its weight.
pub(super) fn broadcast_weights<W: Wide>(
    weights: &Tensor<f64>,
    values: &Tensor<W>,
) -> Result<(Tensor<W>, f64), Error> {
    let (shape, lengths) = (values.shape(), weights.shape());
    let fits = |(&own, &length): (&usize, &usize)| own == 1 || own == length;
    if lengths.len() > shape.len() || !lengths.iter().rev().zip(shape.iter().rev()).all(fits) {
        let expected = format!("{shape:?}, or one that broadcasts to it as in NumPy");
        return Err(Error::invalid_value(
            "the shape of the entry weights",
            expected,
            format!("{lengths:?}"),
        ));
    }
    let mut own_index = vec![0; lengths.len()];
    let mut broadcast = Tensor::from_fn(shape, values.layout(), |index| {
        let trailing = index[shape.len() - lengths.len()..].iter().zip(lengths);
        own_index
            .iter_mut()
            .zip(trailing)
            .for_each(|(own, (&i, &length))| *own = i.min(length - 1));
        W::real(weights.view().get(&own_index))
    })?;

    let mut largest: f64 = 0.0;
    for (offset, (weight, value)) in broadcast.data_mut().iter_mut().zip(values.data()).enumerate()
    {
        if Scalar::is_missing(*value) {
            *weight = W::zero();
        } else if !(0.0..f64::INFINITY).contains(&weight.re()) {
            let actual =
                format!("{} at index {:?}", weight.re(), values.layout().index_of(shape, offset));
            return Err(Error::invalid_value("an entry weight", "finite and not negative", actual));
        }
        largest = largest.max(weight.re());
    }
    if largest == 0.0 {
        return Err(Error::invalid_value("the weight of some observed entry", "positive", 0));
    }
    // The square of a smaller ratio would underflow.
    let normalize =
        |weight: f64| Some(weight / largest).filter(|&ratio| ratio > 1e-100).unwrap_or(0.0);
    broadcast.data_mut().iter_mut().for_each(|weight| *weight = W::real(normalize(weight.re())));
    Ok((broadcast, largest))
}
