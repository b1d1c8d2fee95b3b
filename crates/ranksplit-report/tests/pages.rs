//! What pages hold, and what they must not. To look at them, set `REPORT_PAGES` to a folder.

use cpd::tensor_core::random::{gaussian, seeded};
use cpd::tensor_core::{Kruskal, Layout, Tensor, Wide, c64};
use cpd::{
    Control, DecomposeOptions, Diagnostics, RankOptions, Synthetic, decompose, diagnose,
    select_rank,
};
use ranksplit_report::{
    Axis, Report, extract_figures, model_page, model_page_with_slices, rank_page, validation_page,
};

const TAGS: &str = "!DOCTYPE html head meta title style body h1 h2 p b i bdi div span table tr th \
                    td details summary figure figcaption svg g path text";

/// Checks that the page is small, well nested, finite, and made of our own tags alone.
fn checked(name: &str, page: String) -> String {
    if let Some(folder) = std::env::var_os("REPORT_PAGES") {
        std::fs::write(
            std::path::Path::new(&folder)
                .join(format!("{}.html", name.replace(['<', '>', '&', ' '], ""))),
            &page,
        )
        .unwrap();
    }
    assert!(page.len() < 2_000_000, "{name} has {} bytes", page.len());
    let mut open = Vec::new();
    for tag in page.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
        let element = tag.trim_start_matches('/').split(' ').next().unwrap();
        assert!(TAGS.split(' ').any(|known| known == element), "{name} has <{tag}>");
        assert!(!tag.contains("\" on") && !tag.contains("NaN") && !tag.contains("inf"), "<{tag}>");
        if tag.starts_with('/') {
            assert_eq!(open.pop(), Some(element));
        } else if !tag.ends_with('/') && !["meta", "!DOCTYPE"].contains(&element) {
            open.push(element);
        }
    }
    assert!(open.is_empty() && !page.contains(">NaN"));
    page
}

fn diagnosed<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>) -> Diagnostics {
    diagnose(tensor.view(), model, &[], Control::default()).unwrap()
}

fn report<'a, W>(model: &'a Kruskal<W>, diagnostics: &'a Diagnostics) -> Report<'a, W> {
    Report {
        title: "Test",
        model,
        diagnostics: Some(diagnostics),
        modes: &[],
        nonneg: &[],
        constraints: &[],
        history: &[],
        warnings: &[],
    }
}

fn fitted<W: Wide>(name: &str, tensor: &Tensor<W>, rank: usize, modes: &[Axis]) -> String {
    let fit = decompose(tensor.view(), rank, &DecomposeOptions::default()).unwrap();
    let diagnostics = diagnosed(tensor, &fit.model);
    let (history, warnings) = (&fit.history[..], &fit.warnings[..]);
    let report =
        Report { title: name, modes, history, warnings, ..report(&fit.model, &diagnostics) };
    checked(name, model_page_with_slices(&report, tensor.dense()).unwrap())
}

/// The page of a model whose tensor would be slow to diagnose, with made-up diagnostics.
fn made_up<W: Wide>(name: &str, shape: &[usize], rank: usize, modes: &[Axis]) -> String {
    let (tensor, small) = Synthetic::new(2).shape(&[4, 4, 4]).generate::<f64>().unwrap();
    let (mut diagnostics, rng) = (diagnosed(&tensor, &small), &mut seeded(0));
    let factors = shape.iter().map(|&length| gaussian::<W>(length, rank, rng)).collect();
    let model = cpd::canonical(Kruskal::from_factors(factors).unwrap(), &[]).unwrap();
    let mut about = |mean: f64, count| -> Vec<f64> {
        gaussian::<f64>(count, 1, rng)
            .col_as_slice(0)
            .iter()
            .map(|x| mean * (0.1 * x).exp())
            .collect()
    };
    diagnostics.explained = about(1.0 / rank as f64, rank);
    diagnostics.residual = shape.iter().map(|&length| about(1.0, length)).collect();
    let leverage =
        |&n: &usize| if n > rank { about(rank as f64 / n as f64, n) } else { vec![1.0; n] };
    diagnostics.leverage = shape.iter().map(leverage).collect();
    diagnostics.bound.as_mut().unwrap().db = shape.iter().map(|_| about(35.0, rank)).collect();
    checked(name, model_page(&Report { modes, ..report(&model, &diagnostics) }).unwrap())
}

fn labels(count: usize, label: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(label).collect()
}

#[test]
fn categories_get_bars_and_numbers_get_lines_and_outliers_their_names() {
    let (mut tensor, _) = Synthetic::new(3).shape(&[20, 30, 40]).generate::<f64>().unwrap();
    let clean = fitted("clean", &tensor, 3, &[]);
    assert!(!clean.contains("Badly fitted") && !clean.contains("class=\"warning\""));

    tensor.data_mut()[7 * 1200..8 * 1200].iter_mut().step_by(7).for_each(|x| *x += 0.004);
    let names = labels(20, |i| format!("2024-03-batch-A-sample-{i:02}.csv"));
    let falling = labels(30, |i| (4000.0 - 12.5 * i as f64).to_string());
    let modes = [("sample", &names[..]), ("wavenumber", &falling), ("", &[])];
    let page = fitted("labelled", &tensor, 3, &modes.map(|(name, labels)| Axis { name, labels }));
    assert!(page.contains("Badly fitted:</b> <bdi>2024-03-batch-A-sample-07.csv</bdi>."));
    assert!(page.contains("Residual: sample = 2024-03-bat…ample-07.csv"));
    let chart = |name: &str| page.split(name).nth(1).unwrap().split("</svg>").next().unwrap();
    assert_eq!(chart("Loadings of sample").matches("linecap:butt").count(), 3);
    let lines = chart("Loadings of wavenumber");
    assert!(!lines.contains("linecap:butt") && lines.contains(">3800<"));
}

#[test]
fn labels_stay_text() {
    let awkward = [
        "<script>alert(1)</script>",
        "\" onload=\"x",
        "</svg><img src=x>",
        "R&D &amp;",
        "",
        "試料の名前がとても長い場合の例です",
        "\u{202e}עברית",
        "two\nlines\0",
        &"W".repeat(100_000),
    ]
    .map(String::from);
    let (tensor, _) = Synthetic::new(2).shape(&[9, 9, 9]).generate::<f64>().unwrap();
    let modes = [0, 1, 8].map(|i| Axis { name: &awkward[i], labels: &awkward });
    let page = fitted("<awkward & labels>", &tensor, 2, &modes);
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("R&amp;D &amp;amp;"));
    assert!(!page.contains(['\u{202e}', '\0']) && page.len() < 200_000);
}

#[test]
fn large_models_give_small_pages() {
    assert!(
        made_up::<f64>("rank-300", &[300; 3], 300, &[]).contains("Components 0 to 299 as a table")
    );
    let names = labels(100_000, |i| format!("cell {i}"));
    let modes = [Axis { name: "cell", labels: &names }, Axis::default(), Axis::default()];
    made_up::<f64>("long", &[100_000, 100_000, 12], 10, &modes);
    made_up::<c64>("many-modes", &[400; 32], 9, &[]);
    made_up::<f64>("rank-10000", &[5, 6, 7], 10_000, &[]);
}

#[test]
fn complex_loadings_have_magnitude_and_phase() {
    let (tensor, _) = Synthetic::new(3).shape(&[8, 30, 200]).generate::<c64>().unwrap();
    let page = fitted("complex", &tensor, 3, &[]);
    assert!(page.contains("mode 2: magnitude") && page.contains("mode 2: phase"));
}

#[test]
fn awkward_models_are_drawn_and_each_warning_appears_once() {
    let (noisy, _) = Synthetic::new(2).shape(&[10, 11, 12]).generate::<f64>().unwrap();
    assert_eq!(fitted("surplus", &noisy, 4, &[]).matches("Too many components").count(), 1);
    for (name, scale) in [("zeros", 0.0), ("tiny", 1e-160), ("huge", 1e160)] {
        let entry = |index: &[usize]| scale * noisy.view().get(index);
        fitted(name, &Tensor::from_fn(noisy.shape(), Layout::C, entry).unwrap(), 2, &[]);
    }
    fitted("ones", &Tensor::from_fn(&[1, 3, 4], Layout::C, |_| 1.0).unwrap(), 14, &[]);
}

#[test]
fn labels_and_diagnostics_of_another_model_are_refused() {
    let (tensor, model) = Synthetic::new(2).shape(&[4, 5, 6]).generate::<f64>().unwrap();
    let (diagnostics, names) = (diagnosed(&tensor, &model), labels(4, |i| i.to_string()));
    let modes = &[Axis { name: "", labels: &names }; 3];
    let refusal = model_page(&Report { modes, ..report(&model, &diagnostics) }).unwrap_err();
    assert_eq!(refusal.to_string(), "the number of labels must be 5 in mode 1, not 4");
    assert!(model_page(&report(&model.select(&[0]), &diagnostics)).is_err());
}

#[test]
fn the_rank_page_plots_a_sweep_or_the_singular_values() {
    let page = |name, rank, length, max_rank| {
        let (tensor, _) = Synthetic::new(rank).shape(&[length; 3]).generate::<f64>().unwrap();
        let selection = select_rank(tensor.view(), max_rank, &RankOptions::default()).unwrap();
        let page = checked(name, rank_page(name, &selection));
        assert!(page.contains(&format!("<b>{rank}</b>suggested rank")));
        page
    };
    assert!(page("sweep", 3, 12, 6).contains("Agreement between starts"));
    assert!(page("gap", 22, 36, 30).contains("Singular values"));
}

#[test]
fn a_model_without_its_tensor_shows_what_it_can() {
    let (tensor, model) = Synthetic::new(2).shape(&[4, 5, 6]).generate::<f64>().unwrap();
    let diagnostics = diagnosed(&tensor, &model);
    let bare = Report { diagnostics: None, history: &[0.5, 0.1], ..report(&model, &diagnostics) };
    let page = checked("bare", model_page(&bare).unwrap());
    assert!(page.contains("99.00%") && page.contains("Loadings") && !page.contains("leverage"));
}

#[test]
fn figures_stand_alone_under_distinct_names() {
    let (tensor, _) = Synthetic::new(2).shape(&[12, 30, 30]).generate::<f64>().unwrap();
    let result = cpd::validate(tensor.view(), 2, &Default::default()).unwrap();
    let modes =
        ["", "../Time & <place>", "../Time & <place>"].map(|name| Axis { name, labels: &[] });
    let figures =
        extract_figures(&checked("halves", validation_page("", &result, &modes).unwrap()));
    let stem = "halves-of-component-0-in-time-place";
    assert_eq!([&figures[0].0, &figures[1].0], [&format!("{stem}.svg"), &format!("{stem}-2.svg")]);
    for (_, svg) in &figures {
        assert!(svg.contains(">../Time &amp; &lt;place&gt;<") && svg.contains(">BD<"), "{svg}");
        // Nothing may rest on the page's style sheet.
        assert!(svg.matches("class=").count() == 1 && svg.ends_with("</svg>\n"));
    }
}

#[test]
fn a_heat_map_puts_a_spike_in_its_cell() {
    let (clean, model) = Synthetic::new(2).shape(&[4, 5, 160]).snr(60.0).generate::<f64>().unwrap();
    for layout in [Layout::C, Layout::Fortran] {
        let get_entry =
            |index: &[usize]| clean.view().get(index) + 5.0 * f64::from(index == [2, 3, 101]);
        let tensor = Tensor::from_fn(clean.shape(), layout, get_entry).unwrap();
        let diagnostics = diagnosed(&tensor, &model);
        let page = model_page_with_slices(&report(&model, &diagnostics), tensor.dense()).unwrap();
        let figures = extract_figures(&page);
        let (_, residual) =
            figures.iter().find(|(name, _)| name == "residual-mode-0-2.svg").unwrap();
        // The 160 columns share 80 cells, and the colour is that of the highest level.
        assert!(residual.contains("<path stroke=\"#ca0020\" d=\"M50 3h1\"/>"), "{residual}");
    }
}
