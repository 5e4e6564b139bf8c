//! The name that `#[annotate]` gives a function: `Type::method`, or the bare name of a free one.
//!
//! An attribute on a method does not see the `impl` around it. But the compiler's name for a type
//! that is declared in the method's body does, so the owner is read from that, once.

use rangemark_os::once::OnceRef;
use rangemark_os::text::Text;

use super::source;
use crate::model::Annotation;
use crate::model::annotation::RawName;
use crate::model::site::{Callsite, Site};

/// The static behind each annotated function that was not given a name.
#[derive(Debug)]
pub struct Function {
    /// Holds the whole name, from the first call on.
    named: OnceRef<Site>,
    bare_name: &'static str,
    /// Whether that is certain: it is in an annotated `impl`, or its signature has `self` or `Self`.
    is_method: bool,
    /// Gives the path of a type that is declared in its body.
    inner_path: fn() -> &'static str,
}

impl Function {
    #[doc(hidden)]
    pub const fn new(
        bare_name: &'static str,
        is_method: bool,
        inner_path: fn() -> &'static str,
    ) -> Self {
        Self { named: OnceRef::new(), bare_name, is_method, inner_path }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn annotation<'a>(&self, callsite: &'static Callsite) -> Annotation<'a> {
        let named = self.named.get().or_else(|| self.find_name(callsite));
        callsite.named(RawName::Literal(callsite, named.map_or(self.bare_name, Site::name)))
    }

    #[cold]
    fn find_name(&self, callsite: &Callsite) -> Option<&'static Site> {
        let owner = owner((self.inner_path)(), callsite.location.module(), self.is_method);
        let (owner, colons) = owner.map_or(("", ""), |owner| (owner, "::"));
        let mut text = Text::new();
        let name = text.format(&format_args!("{owner}{colons}{}", self.bare_name));
        // Threads that race here all get the same site.
        source::site(callsite.domain, name.as_str()).inspect(|site| self.named.replace(site))
    }
}

/// The type or trait that a function in `module` belongs to, from the path of an item in its body.
fn owner<'a>(inner_path: &'a str, module: &str, is_method: bool) -> Option<&'a str> {
    let (mut function, _) = split_last(inner_path, "::")?;
    // The body of an `async fn` is a `{{closure}}`.
    while let Some((outer, _)) = split_last(function, "::").filter(|(_, end)| end.starts_with('{'))
    {
        function = outer;
    }
    let (parent, _) = split_last(function, "::").filter(|(parent, _)| *parent != module)?;
    let last = split_last(parent, "::").map_or(parent, |(_, last)| last);
    let Some(header) = last.strip_prefix('<').and_then(|last| last.strip_suffix('>')) else {
        // This may as well be a function around ours. Only its spelling tells.
        return type_name(parent).filter(|name| is_method || name.starts_with(char::is_uppercase));
    };
    let (of_type, of_trait) = match header.strip_prefix("impl ") {
        Some(rest) => split_last(rest, " for ").map_or((rest, ""), |(a, b)| (b, a)),
        None => split_last(header, " as ").unwrap_or((header, "")),
    };
    type_name(of_type).or_else(|| type_name(of_trait))
}

/// `Grid` for `&mut mesh::Grid<f32>`. A slice, a tuple or a generic parameter has no name.
fn type_name(mut path: &str) -> Option<&str> {
    let prefixes = ["&", "'_ ", "mut ", "*const ", "*mut ", "dyn "];
    while let Some(rest) = prefixes.iter().find_map(|prefix| path.strip_prefix(prefix)) {
        path = rest;
    }
    while let Some((first_bounds, _)) = split_last(path, " + ") {
        path = first_bounds;
    }
    let (outer, last) = split_last(path, "::").unwrap_or(("", path));
    let name = last.split('<').next()?;
    let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_');
    // The type of a function ends in the path of its result.
    let is_word = is_word(name) && is_word(path.split([':', '<']).next()?);
    // Of the types that have no path, the primitive ones are those in lower case.
    (is_word && (!outer.is_empty() || name.starts_with(char::is_lowercase))).then_some(name)
}

/// Splits `text` at the last `separator` that is outside all brackets.
fn split_last<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0;
    text.char_indices().rev().find_map(|(at, c)| {
        let (before, rest) = text.split_at_checked(at)?;
        match c {
            '>' if before.ends_with('-') => {}
            '>' | ')' | ']' => depth += 1,
            '<' | '(' | '[' => depth -= 1,
            _ => {}
        }
        rest.strip_prefix(separator).filter(|_| depth == 0).map(|after| (before, after))
    })
}
