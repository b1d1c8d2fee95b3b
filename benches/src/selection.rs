use std::str::FromStr;

use crate::Result;

/// A suite's arguments: names of sections, filters on cases, and `--NAME[=VALUE]` options.
///
/// A filter such as `R=300,c=0.3` keeps the cases whose name has all of those words, and several
/// filters add up. `--skip=FILTER` drops cases instead.
pub struct Selection {
    sections: Vec<String>,
    filters: Vec<String>,
    options: Vec<(String, String)>,
}

impl Selection {
    /// Reads the program's arguments, and refuses an option that is not listed.
    pub fn from_arguments(sections: &[&str], options: &[&str]) -> Result<Self> {
        let mut selection = Self { sections: vec![], filters: vec![], options: vec![] };
        for argument in std::env::args().skip(1) {
            if let Some(option) = argument.strip_prefix("--") {
                let (name, value) = option.split_once('=').unwrap_or((option, "true"));
                if name != "skip" && !options.contains(&name) {
                    let (sections, options) = (sections.join(", "), options.join(", --"));
                    let known = format!("sections: {sections}; options: --skip, --{options}");
                    return Err(format!("there is no option --{name} ({known})").into());
                }
                selection.options.push((name.into(), value.into()));
            } else if sections.contains(&argument.as_str()) {
                selection.sections.push(argument);
            } else {
                selection.filters.push(argument);
            }
        }
        if let (true, Some(word)) = (selection.sections.is_empty(), selection.filters.first()) {
            let known = sections.join(", ");
            return Err(format!("there is no section `{word}`; choose from {known}").into());
        }
        Ok(selection)
    }

    /// Whether to run this section.
    pub fn has_section(&self, name: &str) -> bool {
        self.sections.is_empty() || self.sections.iter().any(|section| section == name)
    }

    /// Whether to run this case.
    pub fn has_case(&self, name: &str) -> bool {
        let matches =
            |filter: &String| filter.split(',').all(|word| name.split(' ').any(|w| w == word));
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.options.iter().any(|(option, filter)| option == "skip" && matches(filter))
    }

    /// The value of an option; a bare `--NAME` is `true`.
    pub fn option<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |(_, value): &(String, String)| {
            value.parse().map_err(|_| format!("--{name} cannot be `{value}`").into())
        };
        self.options.iter().rfind(|(option, _)| option == name).map(parse).transpose()
    }
}
