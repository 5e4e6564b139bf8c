//! The name that `RANGEMARK_FUNCTION()` gives: `Type::method`, or the bare name of a free function.
//!
//! A compiler writes `A::f` whether `A` is a class or a namespace. So the macro also has it spell
//! out a variable of the enclosing namespace. If that is not in `A`, then `A` is a class.

use std::ptr;

use rangemark::Domain;
use rangemark::source::{self, Location, Site};
use rangemark_os::table::Table;
use rangemark_os::text::Text;

use crate::{locations, text};

/// How that variable's name begins.
const VARIABLE: &str = "rangemark_namespace_";

static FUNCTIONS: Table<Known, 4096> = Table::new();

struct Known {
    signature: &'static [u8],
    line: u32,
    domain: &'static Domain,
    site: &'static Site,
}

/// What the macro passes on each call.
pub(crate) struct Function<'a> {
    /// `__PRETTY_FUNCTION__`.
    pub(crate) signature: &'a [u8],
    pub(crate) line: u32,
    pub(crate) domain: &'static Domain,
}

/// What is read on the first call only.
pub(crate) struct Details<'a> {
    /// `__func__`.
    pub(crate) name: &'a [u8],
    /// Text that holds the variable's full name.
    pub(crate) variable: &'a [u8],
    pub(crate) location: Option<&'static Location>,
}

impl Function<'_> {
    /// Gives `None` if there is no room for it.
    #[inline]
    pub(crate) fn site<'a>(self, details: impl FnOnce() -> Details<'a>) -> Option<&'static Site> {
        let Self { signature, line, domain } = self;
        // The address is not enough, since another library may be loaded where this one was.
        let is = |known: &Known| {
            known.line == line && ptr::eq(known.domain, domain) && known.signature == signature
        };
        let known = FUNCTIONS.intern(signature.as_ptr().addr() as u64, is, |len| {
            let Details { name, variable, location } = (len < locations::CAP).then(details)?;
            let class = class(signature, name, variable);
            let (class, colons) = class.map_or(("", ""), |class| (class, "::"));
            let mut buffer = Text::new();
            let name =
                buffer.format(&format_args!("{class}{colons}{}", text::lossy(name))).as_str();
            let site = match location {
                Some(location) => source::site_at(domain, name, location)?,
                None => source::site(domain, name)?,
            };
            Some(Known {
                signature: rangemark_os::memory::keep_bytes(signature)?,
                line,
                domain,
                site,
            })
        });
        known.map(|known| known.site)
    }
}

/// The class that the function is a member of, without its scope or its template arguments.
fn class<'a>(signature: &'a [u8], name: &[u8], variable: &[u8]) -> Option<&'a str> {
    let text = |bytes| str::from_utf8(bytes).ok();
    let scope = scope(str::from_utf8(signature).ok()?, text(name)?)?;
    // GCC writes `(& a::b::NAME)`, and Clang `&a::b::NAME`.
    let (_, namespace) = text(variable)?.split_once(VARIABLE)?.0.rsplit_once('&')?;
    let namespace = namespace.trim_start().strip_suffix("::");
    let before_namespace = namespace.and_then(|namespace| scope.strip_suffix(namespace));
    if before_namespace.is_some_and(|rest| !rest.ends_with(|c| c == ':' || is_in_identifier(c))) {
        return None;
    }
    let class = without_arguments(scope)?.rsplit(|c| !is_in_identifier(c)).next();
    // The class of a lambda has no name.
    class.filter(|class| !class.is_empty())
}

/// What comes before `::NAME(`, the return type included.
fn scope<'a>(signature: &'a str, name: &str) -> Option<&'a str> {
    // GCC gives an explicit specialisation's arguments in its name, and not in its signature.
    let name = without_arguments(name).filter(|_| !name.starts_with("operator")).unwrap_or(name);
    // A template's arguments follow, as in ` [T = int]`, and may mention any function.
    let mut brackets = signature.match_indices(" [").map(|(at, _)| at);
    let end = brackets
        .find(|at| signature[at + 2..].starts_with(|c: char| c.is_alphabetic() || c == '_'));
    let mut scopes =
        signature[..end.unwrap_or(signature.len())].rmatch_indices("::").map(|(at, _)| at);
    let is_named = |at: &usize| {
        signature[at + 2..].strip_prefix(name).is_some_and(|rest| rest.starts_with('('))
    };
    scopes.find(is_named).map(|at| &signature[..at])
}

/// Removes the template arguments that `name` ends in, if it has any.
fn without_arguments(name: &str) -> Option<&str> {
    let mut depth = 0;
    for (at, c) in name.char_indices().rev() {
        match c {
            // An arrow, as in a function type.
            '>' if name[..at].ends_with('-') => {}
            '>' => depth += 1,
            '<' if depth == 1 => return Some(&name[..at]),
            '<' if depth > 1 => depth -= 1,
            _ if depth == 0 => return Some(name),
            _ => {}
        }
    }
    None
}

fn is_in_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}
