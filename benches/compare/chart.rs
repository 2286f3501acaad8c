//! Draws the sorts in the benchmark's CSV: `chart RESULTS.csv CHART.svg`.

use std::error::Error;
use std::{env, fs};

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The names of the rows, their labels, and colours that the colour-blind can tell apart.
const SORTS: [(&str, &str, RGBColor); 5] = [
    ("sort_u32", "u32", RGBColor(0, 114, 178)),
    ("sort_u64", "u64", RGBColor(213, 94, 0)),
    ("sort_f32", "f32", RGBColor(0, 158, 115)),
    ("sort_pairs_u32", "u32 + u32", RGBColor(86, 180, 233)),
    ("sort_pairs_u64", "u64 + u32", RGBColor(230, 159, 0)),
];

/// A sort of one spread of keys at one length.
struct Cell<'a> {
    sort: &'a str,
    spread: &'a str,
    len: u64,
    /// CUB's time divided by upthrust's.
    ratio: f64,
}

impl<'a> Cell<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [_, _, work, len, ours, cub32, cub64] =
            Vec::from_iter(line.split(',').take(7)).try_into().ok()?;
        let ((sort, spread), time) = (work.split_once('/')?, |text: &str| text.parse::<f64>().ok());
        let ratio = time(cub32)?.min(time(cub64)?) / time(ours)?;
        SORTS.iter().any(|(name, ..)| *name == sort).then_some(Self {
            sort,
            spread,
            len: len.parse().ok()?,
            ratio,
        })
    }
}

/// Draws a dot for each of `cells`, above the one of `labels` that `label_of` gives it.
fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    title: &str,
    cells: &[&Cell],
    label_of: impl Fn(&Cell) -> String,
) -> Result<()> {
    let labels = cells.iter().map(|cell| label_of(cell)).unique().collect_vec();
    let ticks = vec![1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0];
    let mut chart = ChartBuilder::on(area)
        .caption(title, ("sans-serif", 18))
        .margin(10)
        .x_label_area_size(24)
        .y_label_area_size(44)
        .build_cartesian_2d(
            -0.5..labels.len() as f64 - 0.5,
            (0.8..32.0).log_scale().with_key_points(ticks),
        )?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 14))
        .x_labels(labels.len())
        .x_label_formatter(&|&place| labels.get(place.round() as usize).cloned().unwrap_or_default())
        .y_label_formatter(&|ratio| format!("{ratio}×"))
        .draw()?;
    chart.draw_series([PathElement::new([(-0.5, 1.0), (labels.len() as f64 - 0.5, 1.0)], BLACK)])?;
    for (number, (sort, label, colour)) in SORTS.into_iter().enumerate() {
        let dot = |cell: &&Cell| {
            let place = labels.iter().position(|label| *label == label_of(cell)).unwrap_or(0);
            Circle::new((place as f64 + 0.1 * (number as f64 - 2.0), cell.ratio), 4, colour.filled())
        };
        let dots = chart.draw_series(cells.iter().filter(|cell| cell.sort == sort).map(dot))?;
        dots.label(label).legend(move |(x, y)| Circle::new((x + 12, y), 4, colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend
        .position(SeriesLabelPosition::UpperRight)
        .label_font(("sans-serif", 14))
        .background_style(WHITE)
        .draw()?)
}

fn len_name(len: u64) -> String {
    if len.is_power_of_two() { format!("2^{}", len.ilog2()) } else { len.to_string() }
}

fn main() -> Result<()> {
    let (results, output) =
        env::args().skip(1).collect_tuple().ok_or("usage: chart RESULTS.csv CHART.svg")?;
    let text = fs::read_to_string(&results).map_err(|error| format!("cannot read {results}: {error}"))?;
    let cells = text.lines().filter_map(Cell::parse).sorted_by_key(|cell| cell.len).collect_vec();
    let longest = cells.last().ok_or(format!("{results} has no rows such as sort_u32/uniform"))?.len;
    let (device, version) =
        text.lines().nth(1).and_then(|line| line.split(',').next_tuple()).unwrap_or_default();

    let whole = SVGBackend::new(&output, (820, 620)).into_drawing_area();
    whole.fill(&WHITE)?;
    let below_title = whole
        .titled(&format!("Sorting: CUB {version}'s time / upthrust's, on {device}"), ("sans-serif", 20))?;
    let (upper, lower) = below_title.split_vertically(295);
    let uniform = cells.iter().filter(|cell| cell.spread == "uniform").collect_vec();
    panel(&upper, "Uniform keys, by their number", &uniform, |cell| len_name(cell.len))?;
    let mut long = cells.iter().filter(|cell| cell.len == longest).collect_vec();
    // Real keys have only one type each, and are too many to label.
    let sorts_of = long.iter().counts_by(|cell| cell.spread);
    long.retain(|cell| sorts_of[cell.spread] == SORTS.len());
    panel(&lower, &format!("{} keys, by their spread", len_name(longest)), &long, |cell| {
        cell.spread.to_owned()
    })?;
    Ok(whole.present()?)
}
