//! The options of an analysis. The program and Python derive theirs from these.

use std::str::FromStr;

use serde::Deserialize;

use crate::eems::Eems;
use crate::error::{Error, Result};
use crate::scatter::ScatterWidths;

/// How to treat scatter. It parses from `auto`, `none` or four widths such as `15,10,15,10`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Scatter {
    /// Measure the ridges, and remove them.
    #[default]
    Auto,
    /// Leave every entry as it is.
    None,
    /// Remove bands of these widths.
    Widths(ScatterWidths),
}

impl Scatter {
    /// The bands to remove from `eems`, if any.
    pub fn resolve_widths(self, eems: &Eems) -> Option<ScatterWidths> {
        match self {
            Self::Auto => Some(eems.measure_scatter()),
            Self::None => None,
            Self::Widths(widths) => Some(widths),
        }
    }
}

impl FromStr for Scatter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse_width =
            |width: &str| width.trim().parse().ok().filter(|x| (0.0..f64::INFINITY).contains(x));
        let parse_widths =
            || text.split(',').map(parse_width).collect::<Option<Vec<_>>>()?.try_into().ok();
        match text {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            _ => {
                parse_widths().map(|widths| Self::Widths(ScatterWidths(widths))).ok_or_else(|| {
                    Error::invalid(
                        "expected auto, none, or four half-widths in nm such as 15,10,15,10",
                    )
                })
            }
        }
    }
}

impl TryFrom<String> for Scatter {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// The options of [`analyze`](crate::analyze). One of `rank` and `max_rank` is required.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), group(id = "EemSettings"), command(about = None, long_about = None))]
pub struct Settings {
    /// The number of components
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "R", required_unless_present = "max_rank")
    )]
    pub rank: Option<usize>,
    /// Try the ranks up to R, and use the suggested one
    #[cfg_attr(feature = "clap", arg(long = "max", value_name = "R", conflicts_with = "rank"))]
    pub max_rank: Option<usize>,
    /// Divide by the area of the blank's Raman peak
    #[cfg_attr(feature = "clap", arg(long))]
    pub raman_units: bool,
    /// The half-widths in nm to remove around first-order Rayleigh and Raman scatter, then around
    /// second-order; auto measures them
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "auto|none|W1,W2,W3,W4", default_value = "auto")
    )]
    pub scatter: Scatter,
}
