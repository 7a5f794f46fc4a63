//! Draws docs/console.svg from the screen of a real `courier demo`.

use std::fmt::Write;
use std::path::Path;

use vt100::{Cell, Color, Screen};

use crate::support::Sandbox;
use crate::terminal::Terminal;

const COLUMNS: u16 = 150;
const ROWS: u16 = 43;
const CELL_WIDTH: u16 = 9;
const CELL_HEIGHT: u16 = 18;
const MARGIN: u16 = 14;
const BACKGROUND: &str = "#16181e";
const FONTS: &str = "'DejaVu Sans Mono',Menlo,Consolas,monospace";

#[test]
#[ignore = "rewrites docs/console.svg"]
fn picture() {
    let sandbox = Sandbox::new();
    let demo = Terminal::start(Terminal::command(&sandbox, &["demo"]), COLUMNS, ROWS);
    demo.shows(&["5 need you", "psql staging", "~ draft hold", "6 completed"]);
    let screen = demo.output().parser.screen().clone();
    std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/console.svg"), svg(&screen))
        .unwrap();
}

fn svg(screen: &Screen) -> String {
    let (width, height) = (COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="15">
<title>Courier's console during the demo</title>
<rect width="{width}" height="{height}" rx="10" fill="{BACKGROUND}"/>
"#
    );
    for row in 0..ROWS {
        let cells: Vec<_> =
            (0..COLUMNS).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        for run in cells.chunk_by(|left, right| look(left.1) == look(right.1)) {
            draw_run(&mut svg, row, run).unwrap();
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

/// Its colour, and whether it is bold, dim and reversed.
fn look(cell: &Cell) -> (&'static str, bool, bool, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(1) => "#f0707a",
        Color::Idx(2) => "#8cc87c",
        Color::Idx(5) => "#c890e6",
        Color::Idx(6) => "#5cc0d4",
        _ => "#d8dbe2",
    };
    (colour, cell.bold(), cell.dim(), cell.inverse())
}

/// Each character gets its own position, so that the columns line up in any font.
fn draw_run(svg: &mut String, row: u16, run: &[(u16, &Cell)]) -> std::fmt::Result {
    let (colour, is_bold, is_dim, is_reversed) = look(run[0].1);
    let (left, top) = (|column| MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT);
    if is_reversed {
        let (x, width) = (left(run[0].0), run.len() as u16 * CELL_WIDTH);
        write!(
            svg,
            r#"<rect x="{x}" y="{top}" width="{width}" height="{CELL_HEIGHT}" fill="{colour}"/>"#
        )?;
    }
    let inked = run.iter().filter(|(_, cell)| !cell.contents().trim().is_empty());
    let (xs, text): (Vec<_>, String) =
        inked.map(|(column, cell)| (left(*column).to_string(), cell.contents())).unzip();
    if text.is_empty() {
        return Ok(());
    }
    let fill = if is_reversed { BACKGROUND } else { colour };
    let weight = if is_bold { r#" font-weight="bold""# } else { "" };
    let opacity = if is_dim { r#" opacity=".55""# } else { "" };
    let (xs, y, text) = (xs.join(" "), top + 14, text.replace('&', "&amp;").replace('<', "&lt;"));
    write!(svg, r#"<text x="{xs}" y="{y}" fill="{fill}"{weight}{opacity}>{text}</text>"#)
}
