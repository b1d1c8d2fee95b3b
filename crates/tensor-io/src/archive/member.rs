//! The arrays of a file, as a format's scanner reports them.

use crate::any::AnyTensor;
use crate::error::{Result, reject};
use crate::labels::{LABEL_OVERHEAD, ModeLabels, format_numbers};
use crate::limits::{Budget, MAX_MEMBERS, MAX_NAME, MAX_NESTING};
use crate::version::{BASE_VERSION, parse_version};

/// One array of a file.
pub(crate) struct Member {
    /// As MATLAB would reach it (`EEM.data`, `U{2}`, `runs(3).x`), or its path in plain HDF5.
    pub name: String,
    pub shape: Vec<usize>,
    pub kind: Kind,
    /// Equal for the members that are links to one array.
    pub address: Option<u64>,
    /// One per mode, where the array carries its own and has been loaded.
    pub labels: Vec<ModeLabels>,
    pub content: Option<Content>,
}

impl Member {
    fn new(name: &str, shape: &[usize], kind: Kind) -> Self {
        let (name, shape) = (name.into(), shape.into());
        Self { name, shape, kind, address: None, labels: Vec::new(), content: None }
    }

    /// Whether it has numbers along at least two modes.
    pub fn is_matrix_or_more(&self) -> bool {
        matches!(self.kind, Kind::Numbers(_))
            && !self.shape.contains(&0)
            && self.shape.iter().filter(|&&length| length > 1).count() >= 2
    }

    pub fn is_tensor(&self) -> bool {
        self.shape.len() >= 3 && self.is_matrix_or_more()
    }

    /// The content, if it is whole numbers that are not negative.
    pub fn indices(&self) -> Option<Vec<usize>> {
        let Some(Content::Numbers(tensor)) = &self.content else { return None };
        let index = |x: f64| (x >= 0.0 && x.fract() == 0.0).then_some(x as usize);
        tensor.raw().reals().map(index).collect()
    }
}

pub(crate) enum Kind {
    /// With NumPy's name for the type.
    Numbers(&'static str),
    Text,
    /// With the reason.
    Unsupported(String),
    /// As `Unsupported`, and likely the tensor that the user means.
    UnsupportedTensor(String),
}

pub(crate) enum Content {
    Numbers(AnyTensor),
    Text(Vec<String>),
}

pub(super) struct Scan<'a> {
    is_requested: &'a mut dyn FnMut(&Member) -> bool,
    pub members: Vec<Member>,
    visited_count: usize,
    budget: Budget,
}

impl<'a> Scan<'a> {
    pub fn new(is_requested: &'a mut dyn FnMut(&Member) -> bool, budget: Budget) -> Self {
        Self { is_requested, members: Vec::new(), visited_count: 0, budget }
    }

    /// Counts an array or a container against the limits.
    pub fn enter(&mut self, name: &str, depth: usize) -> Result<()> {
        self.visited_count += 1;
        if self.visited_count > MAX_MEMBERS {
            reject!("the file has more than {MAX_MEMBERS} arrays, cells and fields, the limit");
        }
        if depth > MAX_NESTING {
            reject!("structs, cells or groups are nested more than {MAX_NESTING} deep, the limit");
        }
        if name.len() > MAX_NAME {
            reject!("an array's name has {} bytes, and the limit is {MAX_NAME}", name.len());
        }
        Ok(())
    }

    /// Lists an array, and loads it if it is requested.
    pub fn offer(
        &mut self,
        name: &str,
        shape: &[usize],
        kind: Kind,
        load: impl FnOnce(Budget) -> Result<Content>,
    ) -> Result<()> {
        let mut member = Member::new(name, shape, kind);
        if (self.is_requested)(&member) {
            let content = load(self.budget).map_err(|error| error.in_member(name))?;
            self.budget = self.budget.reserve(match &content {
                Content::Numbers(tensor) => tensor.raw().bytes.len(),
                Content::Text(rows) => rows.iter().map(|row| row.len() + LABEL_OVERHEAD).sum(),
            })?;
            member.content = Some(content);
        }
        self.members.push(member);
        Ok(())
    }

    /// Lists an array that cannot be loaded.
    pub fn list(&mut self, name: &str, kind: Kind) {
        self.members.push(Member::new(name, &[], kind));
    }
}

impl Kind {
    pub fn sparse_matrix() -> Self {
        Self::Unsupported("sparse arrays are not read from MAT files; save full(X) instead".into())
    }

    /// For the Tensor Toolbox's classes whose fields are parts of a tensor, and not its entries.
    /// A `ktensor` is left out: beside a tensor, it is that tensor's model.
    pub fn structured_tensor(class: &str) -> Option<Self> {
        let description = match class {
            "sptensor" | "sptenmat" => "sparse arrays".into(),
            "ttensor" | "sumtensor" | "symtensor" | "tenmat" => format!("objects of class {class}"),
            _ => return None,
        };
        Some(Self::UnsupportedTensor(format!(
            "{description} are not read from MAT files; save full(X) instead"
        )))
    }

    pub fn opaque_object(class: &str) -> Self {
        let reason = format!(
            "objects of class {class} are stored in a private form; save the plain array instead"
        );
        match class {
            "tensor" | "dataset" => Self::UnsupportedTensor(reason),
            _ => Self::structured_tensor(class).unwrap_or(Self::Unsupported(reason)),
        }
    }
}

/// The rows of a MATLAB character matrix, given in column order, without their padding.
pub(super) fn text_rows(units: &[u16], rows: usize) -> Vec<String> {
    if units.is_empty() {
        return vec![String::new()];
    }
    let row = |row| {
        let units: Vec<u16> = units.iter().copied().skip(row).step_by(rows).collect();
        let text = String::from_utf16_lossy(&units);
        if rows > 1 { text.trim_end().into() } else { text }
    };
    (0..rows.min(units.len())).map(row).collect()
}

/// The arrays of a file, in its order.
pub(crate) struct Members(pub(super) Vec<Member>);

impl Members {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|member| member.name.as_str())
    }

    /// The arrays that have been loaded, with their names.
    pub fn list_contents(&self) -> impl Iterator<Item = (&str, &Content)> {
        self.0.iter().filter_map(|member| Some((member.name.as_str(), member.content.as_ref()?)))
    }

    pub fn numbers(&self, name: &str) -> Option<&AnyTensor> {
        match &self.0.iter().find(|member| member.name == name)?.content {
            Some(Content::Numbers(tensor)) => Some(tensor),
            _ => None,
        }
    }

    pub fn take_numbers(&mut self, name: &str) -> Option<AnyTensor> {
        match self.0.iter_mut().find(|member| member.name == name)?.content.take() {
            Some(Content::Numbers(tensor)) => Some(tensor),
            _ => None,
        }
    }

    pub fn indices(&self, name: &str) -> Option<Vec<usize>> {
        self.0.iter().find(|member| member.name == name)?.indices()
    }

    /// An array of text or numbers, or a cell of such arrays, as a list of labels.
    pub fn labels(&self, name: &str) -> Option<Vec<String>> {
        let is_part = |rest: &str| rest.is_empty() || rest.starts_with('{');
        let parts = self.0.iter().filter(|m| m.name.strip_prefix(name).is_some_and(is_part));
        let mut labels = Vec::new();
        for part in parts {
            match part.content.as_ref()? {
                Content::Text(rows) => labels.extend_from_slice(rows),
                Content::Numbers(tensor) => labels
                    .extend(format_numbers(tensor.raw().reals(), tensor.scalar_type().is_single())),
            }
        }
        (!labels.is_empty()).then_some(labels)
    }

    /// Rejects a model or blocks file of a later release. One without a version is of the first.
    pub fn get_version(&self) -> Result<usize> {
        let version = self.numbers("format_version").and_then(|v| v.raw().reals().next());
        version.map_or(Ok(BASE_VERSION), parse_version)
    }
}
