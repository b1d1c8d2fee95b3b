//! The figures of a page, as files.

/// How every figure starts.
pub(crate) const SVG_START: &str = "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"ranksplit\"";
const SVG_END: &str = "</svg>";

/// Each chart of `page`, as a unique file name and a standalone SVG document.
pub fn extract_figures(page: &str) -> Vec<(String, String)> {
    // Users' text is escaped, so these markers are our own.
    let mut figures: Vec<(String, String)> = Vec::new();
    for (content, _) in page.split(SVG_START).skip(1).filter_map(|rest| rest.split_once(SVG_END)) {
        let description =
            content.split("aria-label=\"").nth(1).and_then(|rest| rest.split('"').next());
        let stem = make_stem(description.unwrap_or_default());
        let mut names =
            [format!("{stem}.svg")].into_iter().chain((2..).map(|n| format!("{stem}-{n}.svg")));
        let name = names.find(|name| figures.iter().all(|(taken, _)| taken != name));
        figures.extend(name.map(|name| (name, format!("{SVG_START}{content}{SVG_END}\n"))));
    }
    figures
}

/// Whether `text` is a figure as [`extract_figures`] gives it.
pub fn is_figure(text: &str) -> bool {
    text.starts_with(SVG_START)
}

/// The ASCII words of some markup, in lower case and joined by hyphens.
fn make_stem(markup: &str) -> String {
    const MAX_LENGTH: usize = 80;
    let text = ["&amp;", "&lt;", "&gt;", "&quot;"]
        .iter()
        .fold(markup.to_owned(), |text, entity| text.replace(entity, " "));
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = Vec::from_iter(words).join("-").to_ascii_lowercase();
    stem.truncate(MAX_LENGTH);
    stem
}
