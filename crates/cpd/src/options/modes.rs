use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// Some modes of a tensor. It parses from `all`, `none` or a list such as `0,2`,
/// and is serialized as a boolean or a list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "FlagOrModes", into = "FlagOrModes"))]
pub enum ModeSet {
    /// None of them.
    #[default]
    None,
    /// All of them.
    All,
    /// These modes, counted from 0.
    Modes(Vec<usize>),
}

impl ModeSet {
    /// Whether it has no mode.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None) || matches!(self, Self::Modes(modes) if modes.is_empty())
    }

    /// The modes of a tensor with `order` modes, in ascending order.
    pub fn resolve_modes(&self, order: usize) -> Result<Vec<usize>, Error> {
        match self {
            Self::None => Ok(Vec::new()),
            Self::All => Ok((0..order).collect()),
            Self::Modes(modes) => match modes.iter().find(|&&mode| mode >= order) {
                None => Ok((0..order).filter(|mode| modes.contains(mode)).collect()),
                Some(&mode) => Err(Error::InvalidMode { mode, order }),
            },
        }
    }
}

impl<T: IntoIterator<Item = usize>> From<T> for ModeSet {
    fn from(modes: T) -> Self {
        Self::Modes(modes.into_iter().collect())
    }
}

impl fmt::Display for ModeSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::None => "none".into(),
            Self::All => "all".into(),
            Self::Modes(modes) => Vec::from_iter(modes.iter().map(usize::to_string)).join(","),
        })
    }
}

impl FromStr for ModeSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim() {
            "none" => Ok(Self::None),
            "all" => Ok(Self::All),
            _ => Result::from_iter(text.split(',').map(|mode| mode.trim().parse()))
                .map(Self::Modes)
                .map_err(|_| Error::invalid_value("the modes", "`all` or modes such as 0,2", text)),
        }
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged, expecting = "a boolean, or a list of modes that are not negative")]
enum FlagOrModes {
    Flag(bool),
    Modes(Vec<usize>),
}

#[cfg(feature = "serde")]
impl From<FlagOrModes> for ModeSet {
    fn from(value: FlagOrModes) -> Self {
        match value {
            FlagOrModes::Flag(false) => Self::None,
            FlagOrModes::Flag(true) => Self::All,
            FlagOrModes::Modes(modes) => Self::Modes(modes),
        }
    }
}

#[cfg(feature = "serde")]
impl From<ModeSet> for FlagOrModes {
    fn from(value: ModeSet) -> Self {
        match value {
            ModeSet::Modes(modes) => Self::Modes(modes),
            other => Self::Flag(other == ModeSet::All),
        }
    }
}
