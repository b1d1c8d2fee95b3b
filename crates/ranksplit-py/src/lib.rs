//! The module `ranksplit._native`, which the package in `python/ranksplit` wraps. `_native.pyi`
//! gives the Python types. Models cross as tuples, so that Python's classes are plain Python.

mod arrays;
mod blocks;
mod calls;
mod convert;
mod fluorescence;
mod inputs;
mod jobs;
mod models;
mod parafac2;

use pyo3::prelude::*;
use ranksplit_job::PaddingAllocator;

#[global_allocator]
static ALLOCATOR: PaddingAllocator = PaddingAllocator;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::blocks::answer_block;
    #[pymodule_export]
    use crate::fluorescence::{
        analyze_eems, convert_to_raman_units, correct_inner_filter, load_eems, measure_scatter,
        normalize_eems, remove_scatter, save_eem_files, subtract_blank,
    };
    #[pymodule_export]
    use crate::inputs::{apply_options, load_tensor, parse_table, rename_modes, stack_tensors};
    #[pymodule_export]
    use crate::jobs::{decompose, extract, project, report, select_rank, split, synth, validate};
    #[pymodule_export]
    use crate::models::{
        canonical, compare, lift, load_blocks, load_model, save_blocks, save_figures, save_model,
        save_page, to_tensor,
    };
    #[pymodule_export]
    use crate::parafac2::{
        factorize_profiles, fit_parafac2, load_parafac2, project_parafac2, render_parafac2_page,
        save_parafac2, tabulate_parafac2_ranks,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
