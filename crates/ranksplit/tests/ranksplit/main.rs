//! The three verbs, as a caller sees them.

mod choice;
mod input;
mod methods;
mod verification;

use ranksplit::{
    ExtractOptions, Kruskal, Split, SplitMethod, Tensor, Warning, WarningKind, Wide, compare,
};

const METHODS: [SplitMethod; 3] = [SplitMethod::Auto, SplitMethod::Asu, SplitMethod::AsuExact];

fn by<W: Wide>(method: SplitMethod) -> ExtractOptions<W> {
    ExtractOptions::default().method(method)
}

/// The accuracy of the worst column of `found`, in dB.
fn worst_db<W: Wide>(found: &Kruskal<W>, truth: &Kruskal<W>) -> f64 {
    compare(found, truth).unwrap().worst_mode_db().into_iter().fold(f64::INFINITY, f64::min)
}

fn warns(warnings: &[Warning], kind: WarningKind) -> bool {
    warnings.iter().any(|warning| warning.kind == kind)
}

/// The relative distance of the two blocks' sum from the tensor, entry by entry.
fn error_of_blocks<W: Wide>(tensor: &Tensor<W>, split: &Split<W>) -> f64 {
    let [block, rest] = [&split.block, &split.rest].map(|block| block.to_tensor().unwrap());
    assert!(block.layout() == tensor.layout() && rest.layout() == tensor.layout());
    let entries = tensor.data().iter().zip(block.data()).zip(rest.data());
    let observed = entries.filter(|((y, _), _)| !y.is_missing());
    let squares: f64 = observed.map(|((&y, &g), &h)| (y - g - h).abs2()).sum();
    (squares / tensor.dense().zero_filled().squared_norm()).sqrt()
}
