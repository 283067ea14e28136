//! The timed pairs as a bar chart.

use crate::Row;

const ROW_HEIGHT: usize = 58;
const LONGEST_BAR: f64 = 360.0;

/// An SVG with a pair of bars for each row that times two things. Each pair has its own scale.
pub fn plot(rows: &[Row]) -> String {
    let pairs = rows.iter().filter(|row| row.flurm.unit == "s");
    let pairs: Vec<_> =
        pairs.filter_map(|row| Some((row, row.beside.as_ref()?, row.other.as_ref()?))).collect();
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"760\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
        pairs.len() * ROW_HEIGHT + 10
    );
    for (index, (row, name, other)) in pairs.into_iter().enumerate() {
        let top = index * ROW_HEIGHT + 18;
        svg += &format!(
            "<text x=\"10\" y=\"{top}\" font-weight=\"bold\">{}</text>\n",
            text(&row.work)
        );
        let scale = LONGEST_BAR / row.flurm.median.max(other.median);
        let bars = [("Flurm", &row.flurm, "#1f6fb2", 5), (name, other, "#999", 21)];
        for (name, samples, colour, offset) in bars {
            let (y, width) = (top + offset, samples.median * scale);
            svg += &format!(
                "<rect x=\"10\" y=\"{y}\" width=\"{width:.0}\" height=\"13\" fill=\"{colour}\"/>\
                 <text x=\"{:.0}\" y=\"{}\">{} s, {}</text>\n",
                width + 16.0,
                y + 11,
                samples.text(samples.median),
                text(name)
            );
        }
    }
    svg + "</svg>\n"
}

fn text(plain: &str) -> String {
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('`', "")
}
