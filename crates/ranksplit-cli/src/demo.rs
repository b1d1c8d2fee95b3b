//! `ranksplit demo`: both verbs on the synthetic problem, judged against its true components.

use std::sync::Arc;

use ranksplit_job::tensor_io::Model;
use ranksplit_job::{self as job, Answer, Fitted, Input, Result, Summary, Table, Warning};
use serde_json::{Value, json};

use crate::arguments;
use crate::terminal::Terminal;

const SNR: f64 = 30.0;

struct Demo {
    collinearity: f64,
    results: [(&'static str, Judged); 2],
    warnings: Vec<Warning>,
}

struct Judged {
    summary: Summary,
    factor_match_score: f64,
    median_db: f64,
    worst_db: f64,
}

pub fn run(arguments: arguments::Demo, terminal: &mut Terminal) -> Result<()> {
    let arguments::Demo { rank, collinearity, iteration } = arguments;
    let problem = job::Synth {
        collinearity: Some(collinearity),
        snr: Some(SNR),
        seed: Some(iteration.seed),
        ..job::Synth::new(rank)
    };
    let first = Arc::new(terminal.work("making the tensor", move || job::synth(&problem))?);
    let second = first.clone();
    let few = terminal.job(iteration, move |control| {
        let (data, truth) = &*first;
        judge(job::extract(Input::from(data), &job::Extract::new(rank), control)?, truth)
    })?;
    let all = terminal.job(iteration, move |control| {
        let (data, truth) = &*second;
        judge(job::decompose(Input::from(data), &job::Decompose::new(rank), control)?, truth)
    })?;
    let warnings = [few.summary.warnings(), all.summary.warnings()].concat();
    terminal.print(&Demo {
        collinearity,
        results: [("extract", few), ("decompose", all)],
        warnings,
    })
}

fn judge(Fitted { model, summary }: Fitted, truth: &Model) -> Result<Judged> {
    let comparison = job::compare(&model, truth)?;
    let mut errors = comparison.angular_error_db.concat();
    errors.sort_by(f64::total_cmp);
    Ok(Judged {
        summary,
        factor_match_score: comparison.factor_match_score,
        median_db: errors[errors.len() / 2],
        worst_db: errors[0],
    })
}

impl Answer for Demo {
    fn to_json(&self) -> Value {
        let mut object = json!({ "collinearity": self.collinearity, "snr": SNR });
        for (verb, judged) in &self.results {
            object[verb] = judged.summary.to_json();
            object[verb]["factor_match_score"] = json!(judged.factor_match_score);
            object[verb]["median_angular_error_db"] = json!(judged.median_db);
            object[verb]["worst_angular_error_db"] = json!(judged.worst_db);
        }
        object
    }

    fn to_text(&self) -> String {
        let mut table = Table::default();
        table.row(["", "components", "method", "seconds", "relative error", "median", "worst"]);
        for (verb, Judged { summary, median_db, worst_db, .. }) in &self.results {
            table.row([
                verb.to_string(),
                summary.weights.len().to_string(),
                summary.method.to_string(),
                format!("{:.3}", summary.seconds),
                format!("{:.6}", summary.relative_error),
                format!("{median_db:.1} dB"),
                format!("{worst_db:.1} dB"),
            ]);
        }
        let Summary { input, rank, .. } = &self.results[0].1.summary;
        format!(
            "A {} tensor of rank {rank}, with collinearity {} and noise at {SNR} dB:\n\n{table}\n\
             Median and worst are angles between found and true columns. \
             20 dB is 5.7°, and 40 dB is 0.57°.\n",
            job::dimensions(&input.shape),
            self.collinearity
        )
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
