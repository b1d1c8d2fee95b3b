//! The pieces of a page. Arguments are markup, so users' text goes through [`text`] first.

use cpd::{Warning, WarningKind};

/// The palette of Okabe and Ito, which survives colour blindness, with grey for its yellow.
const COLORS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c8c8c"];

/// What stands in for a figure that does not exist.
pub const ABSENT: &str = "–";

pub fn color(series: usize) -> &'static str {
    COLORS[series % COLORS.len()]
}

/// Users' text as markup, cut to `most` characters.
pub fn text(raw: &str, most: usize) -> String {
    let mut markup = String::new();
    let cut = raw.chars().nth(most).is_some();
    for character in raw.chars().take(most - usize::from(cut)) {
        match character {
            '&' => markup += "&amp;",
            '<' => markup += "&lt;",
            '>' => markup += "&gt;",
            '"' => markup += "&quot;",
            // These would turn the direction of the text that follows.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            // XML has no such characters.
            '\u{fffe}' | '\u{ffff}' => {}
            _ => markup.push(if character.is_control() { ' ' } else { character }),
        }
    }
    markup + if cut { "…" } else { "" }
}

/// As [`text`], but it keeps both ends, since names of files and samples often differ only at the last.
pub fn shortened(raw: &str, most: usize) -> String {
    match raw.char_indices().nth_back(most / 2 - 1).filter(|_| raw.chars().nth(most).is_some()) {
        Some((tail, _)) => text(raw, most / 2) + &text(&raw[tail..], most / 2),
        None => text(raw, most),
    }
}

/// A message of the library's, as a sentence.
pub fn sentence(message: &str) -> String {
    let mut rest = message.chars();
    let first: String = rest.next().into_iter().flat_map(char::to_uppercase).collect();
    text(&format!("{first}{}.", rest.as_str()), 1000)
}

/// Three significant digits or more.
pub fn number(value: f64) -> String {
    // Rounding first keeps 0.9996 from showing four digits.
    match value.abs() * 1.0005 {
        0.0 => "0".into(),
        size @ 1e-3..1e6 => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share))
}

pub fn core_consistency(percent: Option<f64>) -> String {
    match percent {
        None => ABSENT.into(),
        Some(..0.0) => "below 0".into(),
        Some(percent) => format!("{percent:.1}%"),
    }
}

pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn page(title: &str, body: &str) -> String {
    let (title, style) = (text(title, 200), include_str!("style.css"));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
         <body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
    )
}

pub fn section(heading: &str, explanation: &str, body: &str) -> String {
    format!("<h2>{heading}</h2>\n{}{body}", note(explanation))
}

pub fn note(content: &str) -> String {
    format!("<p class=\"note\">{content}</p>\n")
}

pub fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n{body}</details>\n")
}

/// Headline figures, each with what it is.
pub fn tiles(tiles: &[(String, &str)]) -> String {
    let tile = |(value, name): &(String, &str)| format!("<div><b>{value}</b>{name}</div>");
    format!("<div class=\"tiles\">{}</div>\n", String::from_iter(tiles.iter().map(tile)))
}

/// A chart that has its own title needs no caption.
pub fn figure(caption: &str, body: &str) -> String {
    match caption {
        "" => format!("<figure>{body}</figure>\n"),
        _ => format!("<figure><figcaption>{caption}</figcaption>\n{body}</figure>\n"),
    }
}

pub fn figures(figures: impl IntoIterator<Item = String>) -> String {
    format!("<div class=\"figures\">\n{}</div>\n", String::from_iter(figures))
}

pub fn swatch(series: usize) -> String {
    format!("<i style=\"background:{}\"></i>", color(series))
}

pub fn table(headings: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let row = |cells: &[String], tag: &str| {
        let cells: String = cells.iter().map(|cell| format!("<{tag}>{cell}</{tag}>")).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let body: String = rows.into_iter().map(|cells| row(&cells, "td")).collect();
    format!("<div class=\"table\"><table>\n{}{body}</table></div>\n", row(headings, "th"))
}

pub fn headline(kind: WarningKind) -> &'static str {
    match kind {
        WarningKind::Degenerate => "Components cancel",
        WarningKind::SurplusRank => "Too many components",
        WarningKind::NotUnique => "Not unique",
        WarningKind::NotConverged => "Not converged",
        WarningKind::Unverified => "Not confirmed",
        WarningKind::Unobserved => "Slices without data",
        WarningKind::NotReproducible => "Not reproducible",
        WarningKind::Scatter => "Scatter",
        WarningKind::NotTrilinear => "Components may shift",
        WarningKind::MixedSigns => "Scores of both signs",
        _ => "Warning",
    }
}

pub fn warning(warning: &Warning) -> String {
    let (headline, message) = (headline(warning.kind), sentence(&warning.message));
    format!("<p class=\"warning\"><b>{headline}.</b> {message}</p>\n")
}
