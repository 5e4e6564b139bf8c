//! The domain of Kokkos's events, and a category for each kind of them.

use rangemark::source::Annotation;
use rangemark::{Category, Domain};

pub(super) static KOKKOS: Domain = Domain::new("Kokkos");

pub(super) static FOR: Category = Category::new(1, "parallel_for");
pub(super) static REDUCE: Category = Category::new(2, "parallel_reduce");
pub(super) static SCAN: Category = Category::new(3, "parallel_scan");
pub(super) static FENCE: Category = Category::new(4, "fence");
pub(super) static REGION: Category = Category::new(5, "region");
pub(super) static SECTION: Category = Category::new(6, "section");
pub(super) static EVENT: Category = Category::new(7, "event");
pub(super) static COPY: Category = Category::new(8, "deep_copy");
pub(super) static MEMORY: Category = Category::new(9, "memory");
pub(super) static DUAL_VIEW: Category = Category::new(10, "dual_view");

pub(super) fn of_kind<'a>(kind: &'static Category, annotation: Annotation<'a>) -> Annotation<'a> {
    annotation.domain(&KOKKOS).category(kind)
}
