//! Finds the tensor among a file's arrays.

use std::collections::{BTreeMap, HashSet};

use super::conventions::{FoldedShapes, split_name};
use super::member::{Kind, Member, Members};
use crate::error::{Error, ErrorKind, Result, Setting, format_list, format_shape, reject};

pub(super) enum Choice {
    /// With its name.
    Array(String),
    /// A cell array of matrices of one shape, with the prefix of their names.
    Cell(String),
}

/// The part of a file that the `var` option names, or all of it.
pub(super) struct Scope {
    var: Option<String>,
    /// The characters that can follow the name of a container.
    separators: &'static [char],
}

impl Scope {
    pub fn new(var: Option<&str>, is_matlab: bool) -> Self {
        let var = var.map(|var| var.trim_matches('/'));
        match is_matlab {
            true => {
                Self { var: var.map(|var| var.replace('/', ".")), separators: &['.', '{', '('] }
            }
            false => Self { var: var.map(str::to_owned), separators: &['/'] },
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.var.as_deref() == Some(name)
    }

    fn is_inside(&self, name: &str, container: &str) -> bool {
        name.strip_prefix(container).is_some_and(|rest| rest.starts_with(self.separators))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.var.as_ref().is_none_or(|var| var == name || self.is_inside(name, var))
    }

    pub fn is_likely_tensor(&self, member: &Member) -> bool {
        matches!(member.kind, Kind::Numbers(_))
            && (self.is_named(&member.name) || member.is_tensor() && self.contains(&member.name))
    }

    pub fn choose(&self, members: &Members) -> Result<Choice> {
        if let Some(member) = members.0.iter().find(|member| self.is_named(&member.name)) {
            return check_readable(member);
        }
        // Several links to one array are one candidate.
        let mut addresses = HashSet::new();
        let mut scope = Vec::from_iter(members.0.iter().filter(|member| {
            self.contains(&member.name) && member.address.is_none_or(|a| addresses.insert(a))
        }));
        if let Some(var) = self.var.as_ref().filter(|_| scope.is_empty()) {
            return Err(Error::unknown_name("it has no array", var, describe_all(&members.0)));
        }
        // The fields of a structured tensor follow it, and are no candidates.
        let mut container: Option<&str> = None;
        scope.retain(|member| {
            let is_field = container.is_some_and(|name| self.is_inside(&member.name, name));
            if !is_field && matches!(member.kind, Kind::UnsupportedTensor(_)) {
                container = Some(&member.name);
            }
            !is_field
        });

        let shapes = FoldedShapes::new(members);
        let tiers: [&dyn Fn(&Member) -> bool; 3] = [
            &|member| match member.kind {
                Kind::Numbers(_) => {
                    member.is_tensor() || shapes.get_shape(&member.name, &member.shape).is_some()
                }
                ref kind => matches!(kind, Kind::UnsupportedTensor(_)),
            },
            // What cannot be read might be the tensor, so a matrix is not taken instead.
            &|member| member.is_matrix_or_more() || matches!(member.kind, Kind::Unsupported(_)),
            &|member| matches!(member.kind, Kind::Numbers(_)),
        ];
        for (tier, is_candidate) in tiers.into_iter().enumerate() {
            let candidates = Vec::from_iter(scope.iter().copied().filter(|m| is_candidate(m)));
            let mut cells = if tier == 1 { find_matrix_cells(&scope, members) } else { Vec::new() };
            match (&candidates[..], cells.len()) {
                (_, 1) => return Ok(Choice::Cell(cells.remove(0) + "{")),
                ([], _) => {}
                ([only], _) => return check_readable(only),
                _ => {
                    let candidates = describe_all(candidates);
                    return Err(Error::from(ErrorKind::AmbiguousArray { candidates })
                        .with_remedy("to choose one", [Setting::unspecified("var")]));
                }
            }
        }
        match format_list(&describe_all(scope)).as_str() {
            "" => reject!("it has no arrays"),
            list => reject!("it has no array of numbers; it has {list}"),
        }
    }
}

fn check_readable(member: &Member) -> Result<Choice> {
    match &member.kind {
        Kind::Numbers(_) => Ok(Choice::Array(member.name.clone())),
        Kind::Text => reject!("{} holds text, not numbers", member.name),
        Kind::Unsupported(reason) | Kind::UnsupportedTensor(reason) => {
            Err(Error::unsupported(reason).in_member(&member.name))
        }
    }
}

/// The cell arrays that hold only matrices of one shape, and are not the factors of a model.
fn find_matrix_cells(scope: &[&Member], members: &Members) -> Vec<String> {
    let mut cells = BTreeMap::<&str, Vec<&Member>>::new();
    for &member in scope {
        // Every enclosing cell array gets the member, so that one with other content is left out.
        for (position, _) in member.name.match_indices('{') {
            cells.entry(&member.name[..position]).or_default().push(member);
        }
    }
    let weights = members.names().filter_map(|name| name.strip_suffix("lambda"));
    let models: HashSet<&str> = weights.collect();
    cells.retain(|name, elements| {
        let (container, field) = split_name(name);
        let is_factors = field.eq_ignore_ascii_case("u") && models.contains(container);
        let is_element = |(member, index): (&&Member, usize)| {
            member.name == format!("{name}{{{index}}}")
                && member.is_matrix_or_more()
                && member.shape == elements[0].shape
        };
        !is_factors && elements.len() > 1 && elements.iter().zip(1..).all(is_element)
    });
    cells.into_keys().map(str::to_owned).collect()
}

/// For a message: tensors first, and text last.
fn describe_all<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<String> {
    let mut members = Vec::from_iter(members);
    members.sort_by_key(|m| (!m.is_tensor(), !m.is_matrix_or_more(), matches!(m.kind, Kind::Text)));
    let describe = |Member { name, shape, kind, .. }: &Member| match kind {
        Kind::Numbers(_) => format!("{name} ({})", format_shape(shape)),
        Kind::Text => format!("{name} (text)"),
        Kind::Unsupported(reason) | Kind::UnsupportedTensor(reason) => format!("{name} ({reason})"),
    };
    members.into_iter().map(describe).collect()
}
