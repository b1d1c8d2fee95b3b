//! The two Tucker blocks of a split tensor, as `.npz`.

use std::path::Path;

use tensor_core::{Mat, Scalar, Tensor, Tucker, c32, c64};

use crate::any::{AnyTensor, from_matrix};
use crate::archive::{Members, npz};
use crate::atomic::write_file;
use crate::error::{Result, format_shape, reject, with_path};
use crate::format::Format;
use crate::limits::Budget;
use crate::output::OutputKind;
use crate::version::BASE_VERSION;

/// The names of each block's core and bases.
const NAMES: [(&str, &str); 2] = [("g", "u"), ("h", "v")];

/// The block of extracted components, then the block of the rest, in any scalar type.
#[derive(Debug, Clone, PartialEq)]
pub enum AnyBlocks {
    /// With `f32` cores.
    F32([Tucker<f32>; 2]),
    /// With `f64` cores.
    F64([Tucker<f64>; 2]),
    /// With [`c32`] cores.
    C32([Tucker<c32>; 2]),
    /// With [`c64`] cores.
    C64([Tucker<c64>; 2]),
}

/// Writes `extracted` as `g`, `u_0`, `u_1`, …, and `rest` as `h`, `v_0`, `v_1`, ….
pub fn write_blocks<T: Scalar>(
    path: impl AsRef<Path>,
    extracted: &Tucker<T>,
    rest: &Tucker<T>,
) -> Result<()> {
    let path = path.as_ref();
    with_path(path, || OutputKind::Blocks.get_target(path).and(check_shapes(extracted, rest)))?;
    write_file(path, &mut |out| {
        let mut archive = npz::Writer::new(out);
        archive.integers("format_version", &[], &[BASE_VERSION])?;
        for (block, (core, basis)) in [extracted, rest].into_iter().zip(NAMES) {
            archive.numbers(core, block.core().view().into())?;
            for (mode, matrix) in block.bases().iter().enumerate() {
                archive.numbers(&format!("{basis}_{mode}"), from_matrix(matrix)?.view().into())?;
            }
        }
        archive.finish()
    })
}

/// Reads what [`write_blocks`] wrote.
pub fn read_blocks(path: impl AsRef<Path>) -> Result<AnyBlocks> {
    let path = path.as_ref();
    with_path(path, || {
        let Format::Archive(archive) = Format::detect(path)? else {
            reject!("this is not a blocks file, which ends in .npz");
        };
        let mut members = archive.scan(path, Budget::UNLIMITED, &mut |_| true)?;
        members.get_version()?;
        use AnyTensor::{C32, C64, F32, F64};
        Ok(match NAMES.map(|(core, _)| members.take_numbers(core)) {
            [Some(F32(g)), Some(F32(h))] => AnyBlocks::F32(with_bases(g, h, &members)?),
            [Some(F64(g)), Some(F64(h))] => AnyBlocks::F64(with_bases(g, h, &members)?),
            [Some(C32(g)), Some(C32(h))] => AnyBlocks::C32(with_bases(g, h, &members)?),
            [Some(C64(g)), Some(C64(h))] => AnyBlocks::C64(with_bases(g, h, &members)?),
            _ => reject!("this is not a blocks file, which has cores g and h of one type"),
        })
    })
}

fn with_bases<T: Scalar>(g: Tensor<T>, h: Tensor<T>, members: &Members) -> Result<[Tucker<T>; 2]> {
    let block = |core: Tensor<T>, letter: &str| -> Result<Tucker<T>> {
        let basis = |mode| -> Result<Mat<T::Wide>> {
            let name = format!("{letter}_{mode}");
            match members.numbers(&name).map(AnyTensor::raw) {
                None => reject!("the basis {name} is missing"),
                Some(basis) if basis.scalar.is_complex() && !T::COMPLEX => {
                    reject!("the basis {name} is complex, and its core is real")
                }
                Some(basis) => basis.to_matrix(),
            }
        };
        let bases = (0..core.shape().len()).map(basis).collect::<Result<_>>()?;
        Ok(Tucker::new(core, bases)?)
    };
    let blocks = [block(g, NAMES[0].1)?, block(h, NAMES[1].1)?];
    check_shapes(&blocks[0], &blocks[1])?;
    Ok(blocks)
}

fn check_shapes<T: Scalar>(a: &Tucker<T>, b: &Tucker<T>) -> Result<()> {
    if a.shape() != b.shape() {
        reject!(
            "the blocks have shapes {} and {}",
            format_shape(&a.shape()),
            format_shape(&b.shape())
        );
    }
    Ok(())
}
