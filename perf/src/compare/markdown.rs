//! The report, in Markdown.

use std::collections::BTreeSet;

use super::brokers::Broker;
use super::cases::{self, Case};
use super::results::{Invocation, Measurement, Results};
use super::sample::{Metric, Sample};
use super::series::trial_of;
use super::spread::{Spread, rounded};
use super::sweep;
use super::targets::{self, Comparison, Target};

pub fn report(results: &Results) -> String {
    let sections = [
        targets_section(results),
        sweep_section(results),
        limits_section(results),
        settings_section(results),
        cases_section(results),
        sources_section(results),
    ];
    sections
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
}

/// Nothing, if there are no rows.
fn section(title: &str, note: &str, header: &[&str], rows: Vec<Vec<String>>) -> Option<String> {
    let (rule, header) = ("|---".repeat(header.len()), header.join(" | "));
    let body: String = rows
        .iter()
        .map(|row| format!("| {} |\n", row.join(" | ")))
        .collect();
    (!rows.is_empty()).then(|| format!("## {title}\n\n{note}\n\n| {header} |\n{rule}|\n{body}"))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

fn comparison_cells(comparison: &Comparison) -> Vec<String> {
    vec![
        cell(comparison.own),
        cell(comparison.rival.map(|(_, figure)| figure)),
        cell(comparison.rival.map(|(broker, _)| broker)),
        cell(comparison.ratio.map(|ratio| format!("{}x", rounded(ratio)))),
    ]
}

fn compare_all(results: &Results, targets: Vec<Target>) -> Vec<(Comparison, Target)> {
    let mut compared: Vec<_> = (targets.into_iter())
        .map(|target| (target.compare(results), target))
        .collect();
    if compared
        .iter()
        .all(|(comparison, _)| comparison.own.is_none() && comparison.rival.is_none())
    {
        compared.clear();
    }
    compared
}

fn targets_section(results: &Results) -> Option<String> {
    let row = |(comparison, target): (Comparison, Target)| {
        let workload = vec![target.title.clone(), target.metric.unit().to_owned()];
        let judgement = vec![
            format!("{}x", target.factor),
            target.verdict(&comparison).to_owned(),
        ];
        [workload, comparison_cells(&comparison), judgement].concat()
    };
    section(
        "Targets",
        "Medians, with the lowest and highest run in brackets. A ratio above 1 favours RingMQ. Unless\n\
         stated: ASYNC_FLUSH, 1 KiB bodies, 8 queues, and 4 connections with 64 requests in flight on each.\n\
         A row is in doubt if requests were refused, or the faster peer has no figure. The CPU of a\n\
         produce takes in the writeback of what it left dirty, which for Kafka is all of it.",
        &[
            "Workload", "Unit", "RingMQ", "Other", "Against", "Ratio", "Target", "Verdict",
        ],
        compare_all(results, targets::all())
            .into_iter()
            .map(row)
            .collect(),
    )
}

fn sweep_section(results: &Results) -> Option<String> {
    let cases = sweep::cases();
    let cells = cases
        .iter()
        .map(|case| Target::new(case, Metric::Rate, sweep::FACTOR));
    let mut compared = compare_all(results, cells.collect());
    compared.retain(|(_, target)| results.get(Broker::RingMq, &target.case).is_some());
    let rank = |comparison: &Comparison| {
        comparison
            .own
            .map_or(0.0, |_| comparison.ratio.unwrap_or(f64::INFINITY))
    };
    compared.sort_by(|(a, _), (b, _)| rank(a).total_cmp(&rank(b)));
    let row = |(comparison, target): (Comparison, Target)| {
        let verdict = vec![target.verdict(&comparison).to_owned()];
        [vec![target.title], comparison_cells(&comparison), verdict].concat()
    };
    section(
        "Sweep",
        "Thousands of messages a second, worst ratio first. Each row changes one thing in the usual load.",
        &[
            "Workload",
            "RingMQ",
            "Other",
            "Against",
            "Ratio",
            "Twice as fast",
        ],
        compared.into_iter().map(row).collect(),
    )
}

fn limits_section(results: &Results) -> Option<String> {
    let rows = (results.limits.as_ref()?.figures.iter()).map(|limit| {
        vec![
            limit.title.clone(),
            cell(Spread::of(limit.runs.iter().copied())),
        ]
    });
    section(
        "The machine's limits",
        "With no broker running.",
        &["Limit", "Figure"],
        rows.collect(),
    )
}

fn settings_section(results: &Results) -> Option<String> {
    let mut rows = Vec::new();
    for (&broker, of) in &results.brokers {
        let (_, metric) = trial_of(broker);
        for variant in broker.variants() {
            let trial = of.trials.get(variant.name);
            let used: Vec<_> = of
                .cases
                .values()
                .filter(|case| case.variant == variant.name)
                .collect();
            let versions: BTreeSet<_> = used
                .iter()
                .copied()
                .chain(trial)
                .map(|case| &*case.version)
                .collect();
            if versions.is_empty() {
                continue;
            }
            let figure = trial.and_then(|trial| trial.spread(metric));
            rows.push(vec![
                format!("{broker} {}", Vec::from_iter(versions).join(", ")),
                if used.is_empty() {
                    variant.name.to_owned()
                } else {
                    format!("**{}**", variant.name)
                },
                cell(figure.map(|figure| format!("{figure} {}", metric.unit()))),
                format!("`{}`", broker.options(variant).join(" ")),
            ]);
        }
    }
    section(
        "Settings",
        "The figures come from the variants in bold. Trials are sends, halfway through the warm-up.",
        &["Broker", "Variant", "Trial", "Options"],
        rows,
    )
}

fn cases_section(results: &Results) -> Option<String> {
    const METRICS: [Metric; 4] = [
        Metric::CpuPerMessage,
        Metric::CoreBusyPerMessage,
        Metric::AnonymousRss,
        Metric::LoadCpu,
    ];
    let row = |case: &Case, broker: Broker, measured: &Measurement| {
        let rate = measured
            .spread(Metric::Rate)
            .map_or("failed".to_owned(), |rate| rate.to_string());
        let median = |spread: Option<Spread>| cell(spread.map(|spread| rounded(spread.median)));
        let setting = cell(
            measured
                .live_setting
                .as_ref()
                .map(|setting| format!(", `{setting}`")),
        );
        let mut row = vec![
            format!("`{}`", case.name),
            format!("{broker}{setting}"),
            rate,
        ];
        row.extend(METRICS.map(|metric| median(measured.spread(metric))));
        row.push(median(Spread::of(
            measured.runs.iter().map(|run| run.seconds),
        )));
        row.push(
            measured
                .runs
                .iter()
                .map(Sample::refused_requests)
                .sum::<u64>()
                .to_string(),
        );
        row
    };
    let mut rows = Vec::new();
    for case in cases::all().iter().chain(&sweep::cases()) {
        for &broker in results.brokers.keys().rev() {
            rows.extend(
                results
                    .get(broker, &case.name)
                    .map(|measured| row(case, broker, measured)),
            );
        }
    }
    let header = [
        &["Case", "Broker", Metric::Rate.unit()][..],
        &METRICS.map(Metric::unit),
        &["seconds", "refused"],
    ];
    section(
        "Every case",
        "CPU is that of the broker's whole process. Busy core is all the time that its core was not idle,\n\
         which takes in the kernel's writeback there, and with two shards the load too. Where the load's\n\
         CPU is near 100%, the load may be the limit. Kafka's rates include the start of its tool.",
        &header.concat(),
        rows,
    )
}

fn sources_section(results: &Results) -> Option<String> {
    let row = |(index, invocation): (usize, &Invocation)| {
        let mut measured: Vec<_> = results
            .brokers_in(index)
            .iter()
            .map(Broker::to_string)
            .collect();
        if results
            .limits
            .as_ref()
            .is_some_and(|limits| limits.invocation == index)
        {
            measured.push("limits".to_owned());
        }
        let Invocation {
            started,
            machine,
            method,
        } = invocation;
        (!measured.is_empty()).then(|| {
            vec![
                started.clone(),
                measured.join(", "),
                method.clone(),
                machine.clone(),
            ]
        })
    };
    let rows: Vec<_> = results
        .invocations
        .iter()
        .enumerate()
        .filter_map(row)
        .collect();
    let note = match rows.len() {
        1 => "All figures come from one run of the command.".to_owned(),
        runs => format!(
            "The figures come from {runs} runs of the command, so a ratio may span two of them."
        ),
    };
    section(
        "Source of the figures",
        &note,
        &["Started", "Measured", "Method", "Machine"],
        rows,
    )
}
