//! Constraints as callers name them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::ModeSet;
use crate::constraint::Constraint;
use crate::error::Error;

/// A constraint or a penalty on a factor. It parses from the name that each variant gives.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ConstraintKind {
    /// `nonneg`: no entry is negative.
    NonNegative,
    /// `unimodal`: each column rises to one maximum, and then falls.
    Unimodal,
    /// `increasing`: no column falls from one row to the next.
    Increasing,
    /// `decreasing`: no column rises from one row to the next.
    Decreasing,
    /// `orthogonal`: the columns are orthonormal.
    Orthogonal,
    /// `simplex`: each row is non-negative and sums to 1.
    Simplex,
    /// `smooth=X`: adds `X` times the model's squared second differences along this mode.
    Smooth(f64),
    /// `l1=X`: adds `X · ‖Y‖ · Σ weightᵣ ‖columnᵣ‖₁ / √length`.
    L1(f64),
    /// The caller's own; see [`custom`](Self::custom).
    Custom(CustomConstraint),
}

/// A caller's [`Constraint`]. Two are equal if one is a clone of the other.
#[derive(Debug, Clone)]
pub struct CustomConstraint(pub(crate) Arc<dyn Constraint>);

impl PartialEq for CustomConstraint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl ConstraintKind {
    /// The largest strength of a penalty. At this value a smooth column is a straight line.
    const MAX_STRENGTH: f64 = 1e9;
    const WITHOUT_STRENGTH: [Self; 6] = [
        Self::NonNegative,
        Self::Unimodal,
        Self::Increasing,
        Self::Decreasing,
        Self::Orthogonal,
        Self::Simplex,
    ];

    /// Wraps a constraint of the caller's own.
    pub fn custom(constraint: impl Constraint + 'static) -> Self {
        Self::Custom(CustomConstraint(Arc::new(constraint)))
    }

    /// Whether it rules out negative entries.
    pub(crate) fn is_nonnegative(&self) -> bool {
        matches!(self, Self::NonNegative | Self::Simplex)
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Smooth(strength) | Self::L1(strength)
                if !(0.0..=Self::MAX_STRENGTH).contains(strength) =>
            {
                let expected = format!("from 0 to {:e}", Self::MAX_STRENGTH);
                Err(Error::invalid_value("the strength of a penalty", expected, self))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for ConstraintKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NonNegative => "nonneg",
            Self::Unimodal => "unimodal",
            Self::Increasing => "increasing",
            Self::Decreasing => "decreasing",
            Self::Orthogonal => "orthogonal",
            Self::Simplex => "simplex",
            Self::Custom(_) => "custom",
            Self::Smooth(strength) => return write!(formatter, "smooth={strength}"),
            Self::L1(strength) => return write!(formatter, "l1={strength}"),
        })
    }
}

impl FromStr for ConstraintKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_lowercase();
        let kind = match name.split_once('=').map(|(name, x)| (name.trim(), x.trim().parse())) {
            Some(("smooth", Ok(strength))) => Some(Self::Smooth(strength)),
            Some(("l1", Ok(strength))) => Some(Self::L1(strength)),
            _ => Self::WITHOUT_STRENGTH.into_iter().find(|kind| kind.to_string() == name),
        };
        let kind = kind.ok_or_else(|| {
            let names = Self::WITHOUT_STRENGTH.map(|kind| kind.to_string()).join(", ");
            let expected = format!("one of {names}, smooth=X and l1=X, where X is a number");
            Error::invalid_value("a constraint", expected, format!("`{text}`"))
        })?;
        kind.validate().map(|()| kind)
    }
}

/// A constraint on some modes. It parses from `MODES:KIND`, such as `0,2:unimodal`.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr))]
pub struct ModeConstraint {
    /// The modes whose factors it applies to.
    pub modes: ModeSet,
    /// The constraint or the penalty.
    pub kind: ConstraintKind,
}

impl fmt::Display for ModeConstraint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.modes, self.kind)
    }
}

impl FromStr for ModeConstraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (modes, kind) = text.split_once(':').ok_or_else(|| {
            Error::invalid_value(
                "a constraint",
                "MODES:KIND, such as 1:unimodal",
                format!("`{text}`"),
            )
        })?;
        Ok(Self { modes: modes.parse()?, kind: kind.parse()? })
    }
}
