//! The tensor that a job works on.

use ranksplit::tensor_core::{TensorRef, TensorStatistics, c64};
use serde::Serialize;
use serde_json::{Value, json};
use tensor_io::{AnyTensor, Dataset, ModeLabels};

use crate::memory::MemoryLimit;
use crate::streamed::with_source;
use crate::table::{first_few, number};
use crate::{
    Answer, AnySource, Bytes, ObjectiveData, Result, Streamed, Table, Warning, Workload, dimensions,
};

/// A borrowed tensor of any scalar type, with its labels.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub(crate) entries: Entries<'a>,
    pub(crate) labels: &'a [ModeLabels],
    pub(crate) objective_data: Option<&'a ObjectiveData>,
    notes: &'a [String],
    max_memory: Option<Bytes>,
    /// The part of `max_memory` that the tensor takes.
    held_bytes: usize,
}

/// Where the entries are, and whether they are complex.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Entries<'a> {
    Real(TensorRef<'a, f64>),
    Complex(TensorRef<'a, c64>),
    Streamed(&'a Streamed),
}

/// Runs `$body` with `$dense` bound to the input's entries in memory, or returns a refusal.
macro_rules! with_dense {
    ($input:expr, |$dense:ident| $body:expr) => {
        match $input.entries {
            $crate::input::Entries::Real($dense) => $body,
            $crate::input::Entries::Complex($dense) => $body,
            $crate::input::Entries::Streamed(streamed) => return Err(streamed.refusal()),
        }
    };
}
pub(crate) use with_dense;

impl<'a> From<TensorRef<'a, f64>> for Input<'a> {
    fn from(dense: TensorRef<'a, f64>) -> Self {
        Self::new(Entries::Real(dense))
    }
}

impl<'a> From<TensorRef<'a, c64>> for Input<'a> {
    fn from(dense: TensorRef<'a, c64>) -> Self {
        Self::new(Entries::Complex(dense))
    }
}

impl<'a> From<&'a Streamed> for Input<'a> {
    fn from(streamed: &'a Streamed) -> Self {
        Self::new(Entries::Streamed(streamed))
    }
}

impl<'a> From<&'a Dataset> for Input<'a> {
    fn from(data: &'a Dataset) -> Self {
        let input: Self = match &data.tensor {
            AnyTensor::F32(tensor) => tensor.dense().into(),
            AnyTensor::F64(tensor) => tensor.dense().into(),
            AnyTensor::C32(tensor) => tensor.dense().into(),
            AnyTensor::C64(tensor) => tensor.dense().into(),
        };
        Self { notes: &data.notes, held_bytes: data.byte_count(), ..input.labelled(&data.labels) }
    }
}

impl<'a> Input<'a> {
    fn new(entries: Entries<'a>) -> Self {
        Self {
            entries,
            labels: &[],
            objective_data: None,
            notes: &[],
            max_memory: None,
            held_bytes: 0,
        }
    }

    /// The same tensor, for a job that may use `max_memory`. A [`Dataset`] counts toward it.
    pub fn limited_to(self, max_memory: Option<Bytes>) -> Self {
        Self { max_memory, ..self }
    }

    /// The same tensor, for a job with these known columns and entry weights.
    pub fn with_objective_data(self, data: &'a ObjectiveData) -> Self {
        Self { objective_data: Some(data), ..self }
    }

    /// Fails if the job's estimate exceeds the memory that it may use.
    pub(crate) fn check_memory(&self, workload: Workload) -> Result<()> {
        // The result has the labels, and so do its JSON value and its text.
        const LABEL_COPIES: usize = 4;
        let label_bytes =
            LABEL_COPIES * self.labels.iter().map(ModeLabels::byte_count).sum::<usize>();
        // The weights as they were read and aligned, and the weighted tensor's two arrays.
        let weights = self.objective_data.and_then(|data| data.entry_weights.as_ref());
        let weight_bytes = weights.map_or(0, |weights| {
            let size = weights.tensor.shape().iter().product::<usize>();
            weights.byte_count() + 16 * size + 2 * self.count_copy_bytes()
        });
        let estimate = |has_missing: bool| {
            workload
                .estimate_bytes(self.shape(), self.is_complex(), has_missing || weights.is_some())
                .saturating_add(label_bytes + weight_bytes)
        };
        let most = estimate(true).max(estimate(false));
        // A fit in passes sizes its own working memory.
        if matches!(self.entries, Entries::Streamed(_))
            || MemoryLimit::is_negligible(self.max_memory, most)
        {
            return Ok(());
        }
        let limit = workload.get_limit(self.max_memory, self.held_bytes);
        // Counting the missing entries takes a pass, which is seldom needed.
        if most <= limit.remaining {
            return Ok(());
        }
        let missing_count = with_dense!(self, |dense| dense.compute_statistics().missing);
        limit.check(&workload.describe(), estimate(missing_count > 0))
    }

    /// The warning for fluorescence data whose scatter is still in.
    pub(crate) fn check_for_scatter(&self) -> Option<Warning> {
        let Entries::Real(tensor) = self.entries else { return None };
        eem::check_for_scatter(tensor, self.labels)
    }

    /// The same input, once the memory of a copy in double precision is checked and counted.
    pub(crate) fn reserve_copy(self) -> Result<Self> {
        let copy_bytes = self.count_copy_bytes();
        if !MemoryLimit::is_negligible(self.max_memory, copy_bytes) {
            MemoryLimit::for_fit(self.max_memory, self.held_bytes)
                .check("a copy of the tensor", copy_bytes)?;
        }
        Ok(Self { held_bytes: self.held_bytes + copy_bytes, ..self })
    }

    fn count_copy_bytes(&self) -> usize {
        self.shape().iter().product::<usize>().saturating_mul(if self.is_complex() {
            16
        } else {
            8
        })
    }

    /// The entries of `other`, with this input's labels and limits.
    pub(crate) fn with_entries(self, other: Self) -> Self {
        Self { entries: other.entries, ..self }
    }

    pub(crate) fn summarize(&self) -> InputSummary {
        let get_name = |mode| self.labels.get(mode).and_then(|axis: &ModeLabels| axis.name.clone());
        let mode_names = (0..self.shape().len()).map(get_name).collect();
        InputSummary { shape: self.shape().to_vec(), mode_names, notes: self.notes.to_vec() }
    }

    /// The same tensor with these labels, one list for each mode.
    pub fn labelled(self, labels: &'a [ModeLabels]) -> Self {
        Self { labels, ..self }
    }

    /// The length of each mode.
    pub fn shape(&self) -> &'a [usize] {
        match self.entries {
            Entries::Real(dense) => dense.shape(),
            Entries::Complex(dense) => dense.shape(),
            Entries::Streamed(streamed) => with_source!(streamed, |source| source.shape()),
        }
    }

    /// Whether the entries have an imaginary part.
    pub fn is_complex(&self) -> bool {
        matches!(
            self.entries,
            Entries::Complex(_) | Entries::Streamed(Streamed { source: AnySource::Complex(_), .. })
        )
    }

    /// One for each mode.
    pub(crate) fn labels(&self) -> Vec<ModeLabels> {
        let of = |mode| self.labels.get(mode).cloned().unwrap_or_default();
        (0..self.shape().len()).map(of).collect()
    }
}

/// What was read, so that a user can see at once whether it is the tensor that was meant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct InputSummary {
    /// The length of each mode.
    pub shape: Vec<usize>,
    /// The name of each mode that has one.
    pub mode_names: Vec<Option<String>>,
    /// The parts of the files that were left out.
    pub notes: Vec<String>,
}

impl InputSummary {
    /// A table that starts with these rows.
    pub(crate) fn to_table(&self) -> Table {
        let mut table = Table::default();
        table.row(["shape", &dimensions(&self.shape)]);
        if self.mode_names.iter().any(Option::is_some) {
            let names = self.mode_names.iter().map(|name| name.as_deref().unwrap_or("-"));
            table.row(["modes", &Vec::from_iter(names).join(" × ")]);
        }
        self.notes.iter().for_each(|note| table.row(["note", note]));
        table
    }
}

/// What one look at a tensor shows.
#[derive(Debug, Clone, PartialEq)]
pub struct Info {
    shape: Vec<usize>,
    dtype: &'static str,
    survey: TensorStatistics,
    labels: Vec<ModeLabels>,
    notes: Vec<String>,
}

/// Looks at every entry of a tensor that was stored as `dtype`.
pub fn info(input: Input, dtype: &'static str) -> Result<Info> {
    input.check_memory(Workload::Info)?;
    let survey = match input.entries {
        Entries::Streamed(streamed) => streamed.statistics()?,
        _ => with_dense!(input, |dense| dense.compute_statistics()),
    };
    Ok(Info {
        shape: input.shape().to_vec(),
        dtype,
        survey,
        labels: input.labels(),
        notes: input.notes.to_vec(),
    })
}

impl Answer for Info {
    fn to_json(&self) -> Value {
        let mode = |mode: &ModeLabels| json!({ "name": mode.name, "labels": mode.labels });
        json!({
            "shape": self.shape,
            "dtype": self.dtype,
            "missing": self.survey.missing,
            "norm": self.survey.norm,
            "infinite": self.survey.infinite,
            "modes": Vec::from_iter(self.labels.iter().map(mode)),
            "notes": self.notes,
        })
    }

    fn to_text(&self) -> String {
        let mut table = Table::default();
        table.row(["shape", &dimensions(&self.shape)]);
        table.row(["dtype", self.dtype]);
        table.row(["missing", &crate::table::missing(self.survey.missing, &self.shape)]);
        table.row(["norm", &number(self.survey.norm)]);
        if let Some(index) = &self.survey.infinite {
            table.row(["infinite", &format!("first at index {index:?}")]);
        }
        for (mode, known) in self.labels.iter().enumerate() {
            let labels = known.labels.as_ref().map(|labels| first_few(labels, String::clone));
            let parts = Vec::from_iter(known.name.clone().into_iter().chain(labels));
            if !parts.is_empty() {
                table.row([format!("mode {mode}"), parts.join(": ")]);
            }
        }
        self.notes.iter().for_each(|note| table.row(["note", note]));
        table.to_string()
    }
}
