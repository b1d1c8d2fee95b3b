//! Tensors and CP models to and from NumPy, MATLAB, HDF5, netCDF-4, Tensor Toolbox, spreadsheet and
//! text files, with no system library. `docs/formats.md` describes the formats and their limits.
//!
//! ```
//! use tensor_io::{AnyTensor, ReadOptions, read_tensor, write_tensor};
//!
//! # let directory = std::env::temp_dir().join(format!("tensor-io-{}", std::process::id()));
//! # std::fs::create_dir_all(&directory)?;
//! # let (table, copy) = (directory.join("long.csv"), directory.join("x.npy"));
//! std::fs::write(&table, "site;day;ion;value\nA;1;Na;0,5\nA;2;K;1,5\nB;1;K;2\nB;2;Na;4\n")?;
//!
//! let data = read_tensor(&[&table], &ReadOptions::default())?;
//! assert_eq!(data.labels[2].name.as_deref(), Some("ion"));
//! let AnyTensor::F64(tensor) = data.tensor else { unreachable!("text is read as f64") };
//! assert_eq!(tensor.view().get(&[0, 1, 1]), 1.5);
//! assert!(tensor.view().get(&[0, 0, 1]).is_nan(), "an absent combination is missing");
//!
//! write_tensor(&copy, tensor.view())?;
//! # std::fs::remove_dir_all(directory)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Call |
//! |---|---|
//! | read or write a tensor | [`read_tensor`], [`write_tensor`] |
//! | use the same rules on data in memory | [`parse_table`], [`stack_tensors`], [`apply_options`] |
//! | read a text layout of your own | [`read_tensor_with`], [`TextFile`] |
//! | match modes by name and indices by label | [`Alignment`], [`Model::permute`] |
//! | read a tensor larger than memory, in parts | [`NpyFile`], [`Slabs`] |
//! | read or write a CP model | [`read_model`], [`write_model`] |
//! | read slices of unequal length; read or write their model | [`read_slices`], [`read_parafac2_model`], [`write_parafac2_model`] |
//! | read or write the two blocks of a split | [`read_blocks`], [`write_blocks`] |
//! | check an output before the work; write any file whole | [`check_output`], [`write_bytes`], [`write_files`] |

mod align;
mod any;
mod archive;
mod atomic;
mod blocks;
mod dataset;
mod decode;
mod error;
mod extensions;
mod file;
mod format;
mod labels;
mod limits;
mod listing;
mod model;
mod npy;
mod options;
mod output;
mod parafac2;
mod read;
mod select;
mod slabs;
mod slices;
mod spreadsheet;
mod stack;
mod text;
mod tns;
mod version;

pub use align::{Alignment, Axes};
pub use any::{AnyTensor, ScalarType};
pub use blocks::{AnyBlocks, read_blocks, write_blocks};
pub use dataset::Dataset;
pub use error::{Error, ErrorKind, Remedy, Setting, SettingValue};
pub use extensions::{Extension, ExtensionKey, ExtensionKind, Extensions};
pub use labels::{ModeLabels, set_mode_names};
pub use listing::list_directory;
pub use model::{AnyKruskal, Model, format_table, read_model, write_model};
pub use npy::NpyFile;
pub use options::{EmptySlices, MatrixOrder, ReadOptions, Selection};
pub use output::{
    OutputKind, check_output, check_output_size, write_bytes, write_files, write_tensor,
};
pub use parafac2::{Parafac2Model, read_parafac2_model, write_parafac2_model};
pub use read::{apply_mask, apply_options, parse_table, read_tensor, read_tensor_with};
pub use slabs::Slabs;
pub use slices::{SliceLabels, SliceSet, collect_slices, match_columns, read_slices};
pub use stack::stack_tensors;
pub use text::{Cells, TextFile, TextReader};
