//! Between the run-time and the compile-time forms of "real or complex".

use std::borrow::Cow;

use ranksplit::tensor_core::{Kruskal, Mat, Scalar, Tensor, TensorRef, Tucker, Wide, c64};
use tensor_io::{AnyBlocks, AnyKruskal, AnyTensor};

use crate::{Error, Input, Result};

pub(crate) trait Field: Wide {
    /// A real model serves in a complex job, but not the other way round.
    fn model(any: &AnyKruskal) -> Result<Cow<'_, Kruskal<Self>>>;
    fn any_model(model: Kruskal<Self>) -> AnyKruskal;
    fn any_blocks(blocks: [Tucker<Self>; 2]) -> AnyBlocks;
    fn any_tensor(tensor: Tensor<Self>) -> AnyTensor;
    fn to_input(tensor: TensorRef<'_, Self>) -> Input<'_>;

    /// A copy in this type. As for models, a complex one does not serve in a real job.
    fn convert_tensor(any: &AnyTensor) -> Result<Tensor<Self>> {
        fn convert<T: Scalar, W: Wide>(tensor: &Tensor<T>) -> Result<Tensor<W>> {
            if T::COMPLEX && !W::COMPLEX {
                return Err(Error::Input("the array is complex, and the tensor is real".into()));
            }
            let entries = tensor.data().iter().map(|x| x.widen());
            let entries = entries.map(|x| W::from_parts(x.re(), x.im())).collect();
            Ok(Tensor::new(entries, tensor.shape(), tensor.layout())?)
        }
        match any {
            AnyTensor::F32(tensor) => convert(tensor),
            AnyTensor::F64(tensor) => convert(tensor),
            AnyTensor::C32(tensor) => convert(tensor),
            AnyTensor::C64(tensor) => convert(tensor),
        }
    }
}

impl Field for f64 {
    fn model(any: &AnyKruskal) -> Result<Cow<'_, Kruskal<Self>>> {
        match any {
            AnyKruskal::Real(model) => Ok(Cow::Borrowed(model)),
            AnyKruskal::Complex(_) => {
                Err(Error::Input("the model is complex, and the tensor is real".into()))
            }
        }
    }

    fn any_model(model: Kruskal<Self>) -> AnyKruskal {
        AnyKruskal::Real(model)
    }

    fn any_blocks(blocks: [Tucker<Self>; 2]) -> AnyBlocks {
        AnyBlocks::F64(blocks)
    }

    fn any_tensor(tensor: Tensor<Self>) -> AnyTensor {
        AnyTensor::F64(tensor)
    }

    fn to_input(tensor: TensorRef<'_, Self>) -> Input<'_> {
        tensor.into()
    }
}

impl Field for c64 {
    fn model(any: &AnyKruskal) -> Result<Cow<'_, Kruskal<Self>>> {
        let promote = |f: &Mat<f64>| Mat::from_fn(f.nrows(), f.ncols(), |i, r| f[(i, r)].into());
        Ok(match any {
            AnyKruskal::Complex(model) => Cow::Borrowed(model),
            AnyKruskal::Real(model) => Cow::Owned(Kruskal::new(
                model.weights().to_vec(),
                model.factors().iter().map(promote).collect(),
            )?),
        })
    }

    fn any_model(model: Kruskal<Self>) -> AnyKruskal {
        AnyKruskal::Complex(model)
    }

    fn any_blocks(blocks: [Tucker<Self>; 2]) -> AnyBlocks {
        AnyBlocks::C64(blocks)
    }

    fn any_tensor(tensor: Tensor<Self>) -> AnyTensor {
        AnyTensor::C64(tensor)
    }

    fn to_input(tensor: TensorRef<'_, Self>) -> Input<'_> {
        tensor.into()
    }
}
