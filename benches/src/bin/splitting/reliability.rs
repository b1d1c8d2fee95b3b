//! Whether the right components come back from hard problems, and wrong ones are flagged.

use ranksplit::SplitMethod::{AsuExact, Auto};
use ranksplit::{Synthetic, WarningKind, compare, extract};
use ranksplit_benches::Result;
use ranksplit_benches::suite::{KEPT_DB, Problem, SIZE};
use tensor_core::random::{gaussian, seeded};

use crate::{Scope, by, columns_db, least, table};

const GOOD_DB: f64 = 25.0;
const MARGIN_DB: f64 = 1.5;

pub fn suite(scope: &Scope) -> Result {
    let problems = scope.seeds(SIZE as u64).map(|index| Ok(Problem::new(index as usize)));
    judge(scope, "The suite of hard problems", problems)
}

pub fn collinear(scope: &Scope) -> Result {
    let problems = [0.8, 0.9].into_iter().flat_map(|c| {
        scope.seeds(20).map(move |seed| {
            let (tensor, truth) =
                Synthetic::new(30).collinearity(c).seed(seed).generate::<f64>()?;
            Ok(Problem { name: format!("c = {c}, seed {seed}"), tensor, truth })
        })
    });
    judge(scope, "The paper's problem at R = 30 with c = 0.8 and 0.9", problems)
}

fn judge(scope: &Scope, title: &str, problems: impl Iterator<Item = Result<Problem>>) -> Result {
    let (mut count, mut by_split, mut missed, mut silent) = (0, 0, 0, 0);
    let (mut verified, mut worst_verified) = (0, f64::INFINITY);
    for problem in problems {
        let problem = problem?;
        let Problem { name, tensor, truth } = &problem;
        let auto = extract(tensor.view(), truth.rank(), &by(Auto))?;
        let matched = compare(&auto.model, truth)?;
        let db = matched.worst_mode_db();
        if least(&db) < GOOD_DB {
            let best = problem.accuracy(&problem.reference().model);
            let best: Vec<_> = matched.permutation.iter().map(|&r| best[r]).collect();
            if db.iter().zip(&best).any(|(&db, best)| db < GOOD_DB.min(best - MARGIN_DB)) {
                (missed, silent) = (missed + 1, silent + usize::from(auto.warnings.is_empty()));
                let kinds: Vec<_> =
                    auto.warnings.iter().map(|warning| warning.kind.to_string()).collect();
                eprintln!(
                    "{name}: {} gives {db:.1?} dB against {best:.1?}, {kinds:?}",
                    auto.method
                );
            }
        }
        (count, by_split) = (
            count + 1,
            by_split + usize::from(auto.method == ranksplit::ExtractionMethod::Split(AsuExact)),
        );

        let named = extract(tensor.view(), truth.rank(), &by(AsuExact))?;
        if named.verified {
            let worst = least(&columns_db(&named.model, truth)?);
            (verified, worst_verified) = (verified + 1, worst_verified.min(worst));
            if worst < KEPT_DB {
                eprintln!("{name}: verified at {worst:.1} dB, predicted {:.1?}", named.accuracy_db);
            }
        }
    }
    table(title, "Method | Problems | Result");
    scope.row(
        format!("auto | {count} | {by_split} by a split; {missed} missed, {silent} of them with no warning"),
        100 * missed <= count && silent == 0,
    );
    scope.row(
        format!(
            "asu-exact | {count} | {verified} verified, the worst column at {worst_verified:.1} dB"
        ),
        worst_verified >= KEPT_DB,
    );
    Ok(())
}

pub fn overstated(scope: &Scope) -> Result {
    table(
        "Rank 30 stated as 36, c = 0.1, 0.3 and 0.6",
        "Length of the modes | SNR, dB | Method | Verified | Worst column, dB",
    );
    for (length, snr) in [30, 36, 50].into_iter().flat_map(|n| [(n, 30.0), (n, f64::INFINITY)]) {
        for method in [Auto, AsuExact] {
            let (mut db, mut verified, mut runs) = (Vec::new(), 0, 0);
            for seed in scope.seeds(21) {
                let c = [0.1, 0.3, 0.6][seed as usize % 3];
                let problem = Synthetic::new(30).shape(&[length; 3]).collinearity(c).snr(snr);
                let (tensor, truth) = problem.seed(seed).generate::<f64>()?;
                let found = extract(tensor.view(), 36, &by(method))?;
                db.extend(columns_db(&found.model, &truth)?);
                (verified, runs) = (verified + usize::from(found.verified), runs + 1);
            }
            let worst = least(&db);
            scope.row(
                format!("{length} | {snr} | {method} | {verified} of {runs} | {worst:.1}"),
                worst >= GOOD_DB,
            );
        }
    }
    Ok(())
}

pub fn strongest(scope: &Scope) -> Result {
    table(
        "Factors of 1.5 R rows, each weight 0.9 of the one before, 40 dB",
        "Factors | R | K | Method | The K strongest | Others, with no warning | By a verified split",
    );
    let cases = [None, Some(0.5)]
        .into_iter()
        .flat_map(|c| scope.ranks([30, 60]).map(move |rank| (c, rank)));
    for (collinearity, rank) in cases {
        for (count, method) in [1, 2, 6].into_iter().flat_map(|k| [(k, Auto), (k, AsuExact)]) {
            let (mut right, mut silent, mut by_split, runs) = (0, 0, 0, scope.seeds(20).count());
            for seed in scope.seeds(20) {
                let rng = &mut seeded(1000 + seed);
                let factors = [3 * rank / 2; 3].map(|length| match collinearity {
                    Some(c) => Synthetic::new(rank).collinearity(c).factor(length, rng),
                    None => gaussian::<f64>(length, rank, rng),
                });
                let weights = (0..rank as i32).map(|r| 0.9f64.powi(r)).collect();
                let problem =
                    Problem::from_model(String::new(), weights, factors.into(), 40.0, rng);
                let found = extract(problem.tensor.view(), rank, &by(method).count(count))?;
                let wanted = problem.truth.select(&Vec::from_iter(0..count));
                let is_right = least(&columns_db(&found.model, &wanted)?) >= GOOD_DB;
                let warned =
                    found.warnings.iter().any(|warning| warning.kind == WarningKind::Unverified);
                right += usize::from(is_right);
                silent += usize::from(!is_right && !warned);
                by_split += usize::from(
                    found.verified && found.method == ranksplit::ExtractionMethod::Split(AsuExact),
                );
            }
            let factors = collinearity.map_or("Gaussian".into(), |c| format!("c = {c}"));
            scope.row(
                format!("{factors} | {rank} | {count} | {method} | {right} of {runs} | {silent} | {by_split}"),
                20 * right >= 19 * runs,
            );
        }
    }
    Ok(())
}
