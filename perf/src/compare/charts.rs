//! The SVG charts. They have no background, and their colours read on both light and dark pages.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::brokers::Broker;
use super::cases::{PACES, paced_name};
use super::results::Results;
use super::sample::Metric;
use super::spread::rounded;
use super::targets;

const WIDTH: u32 = 880;
const INK: RGBColor = RGBColor(0x76, 0x7E, 0x88);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn draw(results: &Results, folder: &Path) -> Result<()> {
    draw_rates(results, &folder.join("rates.svg"))?;
    draw_latency(results, &folder.join("latency.svg"))
}

fn colour(broker: Broker) -> RGBColor {
    match broker {
        Broker::RingMq => RGBColor(0x2F, 0x81, 0xF7),
        Broker::RocketMq => RGBColor(0xD9, 0x73, 0x0D),
        Broker::RocketMqRust => RGBColor(0xA3, 0x71, 0xF7),
        Broker::Kafka => RGBColor(0x2E, 0xA0, 0x43),
    }
}

fn text(size: u32, align: HPos) -> TextStyle<'static> {
    ("sans-serif", size)
        .into_font()
        .color(&INK)
        .pos(Pos::new(align, VPos::Center))
}

/// A pair of bars for each target on a rate. Rates differ a hundredfold between workloads, so each
/// pair has its own scale.
fn draw_rates(results: &Results, path: &Path) -> Result<()> {
    const LEFT: i32 = 290;
    const LONGEST_BAR: f64 = 420.0;
    const TOP: i32 = 50;
    const BAR: i32 = 17;
    const ROW: i32 = 2 * BAR + 14;

    let pairs: Vec<_> = (targets::all().into_iter())
        .filter(|target| target.metric == Metric::Rate)
        .filter_map(|target| {
            let comparison = target.compare(results);
            Some((
                target.title,
                [(Broker::RingMq, comparison.own?), comparison.rival?],
                comparison.ratio?,
            ))
        })
        .collect();
    if pairs.is_empty() {
        return Ok(());
    }

    let area =
        SVGBackend::new(path, (WIDTH, (TOP + ROW * pairs.len() as i32) as u32)).into_drawing_area();
    let heading = "Thousand messages a second on one core; each pair has its own scale";
    area.draw_text(
        heading,
        &text(20, HPos::Center),
        (WIDTH as i32 / 2, TOP / 2 - 4),
    )?;
    for (row, (title, bars, ratio)) in (0..).zip(pairs) {
        let top = TOP + row * ROW;
        area.draw_text(&title, &text(16, HPos::Right), (LEFT - 10, top + BAR))?;
        let ratio = format!("{}x", rounded(ratio));
        area.draw_text(
            &ratio,
            &text(18, HPos::Right),
            (WIDTH as i32 - 4, top + BAR),
        )?;
        let scale = LONGEST_BAR / bars[0].1.median.max(bars[1].1.median);
        for (y, (broker, rate)) in [top, top + BAR].into_iter().zip(bars) {
            let end = LEFT + (rate.median * scale).ceil() as i32;
            area.draw(&Rectangle::new(
                [(LEFT, y), (end, y + BAR - 2)],
                colour(broker).filled(),
            ))?;
            let label = format!("{} {broker}", rounded(rate.median));
            area.draw_text(&label, &text(15, HPos::Left), (end + 6, y + BAR / 2))?;
        }
    }
    Ok(area.present()?)
}

/// A broker's latencies against the rate offered, in thousands a second.
type Curve = (Broker, Vec<(f64, f64)>);

fn curves(results: &Results, metric: Metric) -> Vec<Curve> {
    let curve = |&broker| {
        let point = |&percent| {
            let measured = results.get(broker, &paced_name(percent))?;
            Some((measured.pace? as f64 / 1e3, measured.spread(metric)?.median))
        };
        let points: Vec<_> = PACES.iter().filter_map(point).collect();
        (!points.is_empty()).then_some((broker, points))
    };
    results.brokers.keys().filter_map(curve).collect()
}

fn draw_latency(results: &Results, path: &Path) -> Result<()> {
    let panels =
        [Metric::DeliveryP99, Metric::DeliveryP999].map(|metric| (metric, curves(results, metric)));
    let points = || {
        panels
            .iter()
            .flat_map(|(_, curves)| curves)
            .flat_map(|(_, points)| points)
    };
    let Some(top_rate) = points().map(|&(rate, _)| rate).reduce(f64::max) else {
        return Ok(());
    };
    let exponents = || points().map(|(_, latency)| latency.log10());
    let low = 10_f64.powf(exponents().fold(f64::MAX, f64::min).floor());
    let high = 10_f64.powf(exponents().fold(f64::MIN, f64::max).floor() + 1.0);

    let area = SVGBackend::new(path, (WIDTH, 400)).into_drawing_area();
    let (legend, plots) = area.split_vertically(30);
    draw_legend(&legend, &panels[0].1)?;
    for (area, (metric, curves)) in plots.split_evenly((1, 2)).iter().zip(&panels) {
        let font = ("sans-serif", 16, &INK);
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(80)
            .build_cartesian_2d(0.0..top_rate * 1.05, (low..high).log_scale())?;
        (chart.configure_mesh())
            .x_desc("thousand messages a second")
            .y_desc(format!("end to end, {}", metric.unit()))
            .x_labels(6)
            .y_label_formatter(&|latency| format!("{latency:.0}"))
            .label_style(font)
            .axis_style(INK)
            .bold_line_style(INK.mix(0.25))
            .max_light_lines(0)
            .draw()?;
        for (broker, points) in curves {
            let line = LineSeries::new(points.clone(), colour(*broker).filled().stroke_width(2));
            chart.draw_series(line.point_size(3))?;
        }
    }
    Ok(area.present()?)
}

fn draw_legend(area: &Area, curves: &[Curve]) -> Result<()> {
    for (x, &(broker, _)) in (92..).step_by(140).zip(curves.iter().rev()) {
        area.draw(&Rectangle::new(
            [(x, 12), (x + 14, 26)],
            colour(broker).filled(),
        ))?;
        area.draw_text(&broker.to_string(), &text(17, HPos::Left), (x + 20, 19))?;
    }
    Ok(())
}
