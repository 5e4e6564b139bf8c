//! A threaded image pipeline: render tiles of the Mandelbrot set, blur them, and compress them.
//!
//! It uses `range!`, `#[annotate]` and `#[instrument]` side by side.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use rangemark::{Category, Color, Domain, Interval, annotate, counter, mark, range, start};

static FILTERS: Domain = Domain::new("filters");
static WAIT: Category = Category::new(1, "wait");

const SIDE: usize = 128;
const TILES_ACROSS: usize = 8;

struct Tile {
    pixels: Vec<u8>,
    /// Travels with the tile from thread to thread, and ends when the tile is dropped.
    _life: Interval,
}

fn main() {
    rangemark_tracing::init();
    let _all = range!("pipeline");
    let (to_filter, rendered) = sync_channel(4);
    let (to_encoder, filtered) = sync_channel(4);
    let (rendered, in_flight) = (Mutex::new(rendered), AtomicUsize::new(0));

    let bytes = thread::scope(|scope| {
        let spawn = |name: String| thread::Builder::new().name(name);
        spawn("renderer".into()).spawn_scoped(scope, || render_all(to_filter, &in_flight)).unwrap();
        for worker in 0..2 {
            let (input, output) = (&rendered, to_encoder.clone());
            spawn(format!("filter {worker}"))
                .spawn_scoped(scope, || filter_all(input, output))
                .unwrap();
        }
        drop(to_encoder);
        encode_all(filtered, &in_flight)
    });
    println!("compressed {} pixels into {bytes} bytes", (SIDE * TILES_ACROSS).pow(2));
}

fn render_all(output: SyncSender<Tile>, in_flight: &AtomicUsize) {
    for index in 0..TILES_ACROSS * TILES_ACROSS {
        let _life = start!(payload: index, "tile");
        // Counted outside the macro, whose arguments are evaluated only if someone listens.
        let now = in_flight.fetch_add(1, Relaxed) + 1;
        counter!("tiles in flight", now);
        let tile = Tile { pixels: render(index), _life };
        let _wait = range!(category: WAIT, color: Color::GRAY, "wait for room");
        output.send(tile).unwrap();
    }
    mark!("all tiles rendered");
}

#[annotate(color: Color::ORANGE, payload: index)]
fn render(index: usize) -> Vec<u8> {
    let scale = 3.0 / (SIDE * TILES_ACROSS) as f64;
    let (left, top) = (index % TILES_ACROSS * SIDE, index / TILES_ACROSS * SIDE);
    let escape_time = |pixel: usize| {
        let cx = (left + pixel % SIDE) as f64 * scale - 2.2;
        let cy = (top + pixel / SIDE) as f64 * scale - 1.5;
        let step = |&(x, y): &(f64, f64)| Some((x * x - y * y + cx, 2.0 * x * y + cy));
        let orbit = std::iter::successors(Some((cx, cy)), step);
        orbit.take(255).take_while(|(x, y)| x * x + y * y < 4.0).count() as u8
    };
    (0..SIDE * SIDE).map(escape_time).collect()
}

fn filter_all(input: &Mutex<Receiver<Tile>>, output: SyncSender<Tile>) {
    let next = || input.lock().unwrap().recv();
    while let Ok(mut tile) = next() {
        let blur = range!(domain: FILTERS, color: Color::BLUE, "blur");
        for _ in 0..2 {
            tile.pixels = transpose(&blur_rows(&tile.pixels));
        }
        drop(blur);
        output.send(tile).unwrap();
    }
}

#[annotate(domain: FILTERS)]
fn blur_rows(pixels: &[u8]) -> Vec<u8> {
    let mean = |row: &[u8], x: usize| {
        let window = &row[x.saturating_sub(6)..SIDE.min(x + 7)];
        (window.iter().map(|&pixel| usize::from(pixel)).sum::<usize>() / window.len()) as u8
    };
    pixels.chunks(SIDE).flat_map(|row| (0..SIDE).map(move |x| mean(row, x))).collect()
}

#[annotate(domain: FILTERS)]
fn transpose(pixels: &[u8]) -> Vec<u8> {
    (0..pixels.len()).map(|at| pixels[at % SIDE * SIDE + at / SIDE]).collect()
}

fn encode_all(input: Receiver<Tile>, in_flight: &AtomicUsize) -> usize {
    let mut bytes = 0;
    for tile in input {
        bytes += encode(&tile.pixels).len();
        let left = in_flight.fetch_sub(1, Relaxed) - 1;
        counter!("tiles in flight", left);
    }
    bytes
}

/// Run-length encoding.
#[tracing::instrument(skip_all, fields(color = "teal", payload = pixels.len()))]
fn encode(pixels: &[u8]) -> Vec<u8> {
    let runs = pixels.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(255));
    runs.flat_map(|run| [run.len() as u8, run[0]]).collect()
}
