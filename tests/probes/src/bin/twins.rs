//! Two functions that differ only in their annotations, so that their machine code can be compared.
#![allow(unsafe_code)]

use std::hint::black_box;

use rangemark::{Category, Color, Domain, counter, mark, range, start};

static DOMAIN: Domain = Domain::new("secret domain");
static CATEGORY: Category = Category::new(1, "secret category");

#[unsafe(link_section = "annotated")]
#[inline(never)]
fn annotated(values: &[u32]) -> u32 {
    let only_an_argument = values.len();
    let _all = range!(domain: DOMAIN, category: CATEGORY, color: Color::RED, "secret range");
    let _interval = start!("secret interval {only_an_argument}");
    let mut sum = 0u32;
    for value in values {
        let _one = range!(payload: *value, "secret {}", black_box(value));
        sum = sum.rotate_left(3) ^ value;
        counter!("secret counter", sum);
    }
    mark!("secret mark");
    rangemark::push("pushed");
    rangemark::pop();
    rangemark::name_thread("named");
    rangemark::name_device(0, "device");
    sum
}

#[unsafe(link_section = "plain")]
#[inline(never)]
fn plain(values: &[u32]) -> u32 {
    let mut sum = 0u32;
    for value in values {
        sum = sum.rotate_left(3) ^ value;
    }
    sum
}

// The linker marks both ends of each section.
unsafe extern "C" {
    static __start_annotated: u8;
    static __stop_annotated: u8;
    static __start_plain: u8;
    static __stop_plain: u8;
}

fn code(start: *const u8, stop: *const u8) -> &'static [u8] {
    // SAFETY: a section of code is readable from its start to its end.
    unsafe { std::slice::from_raw_parts(start, stop.addr() - start.addr()) }
}

fn main() {
    let twins: [fn(&[u32]) -> u32; 2] = black_box([annotated, plain]);
    assert_eq!(twins[0](&[1, 2]), twins[1](&[1, 2]));
    let annotated = code(&raw const __start_annotated, &raw const __stop_annotated);
    let plain = code(&raw const __start_plain, &raw const __stop_plain);
    println!("{}", if annotated == plain { "same" } else { "different" });
}
