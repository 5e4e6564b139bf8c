//! The `#[annotate]` attribute. Use it through `rangemark`, with the `macros` feature.

mod futures;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::token::Bracket;
use syn::{
    Attribute, Block, Error, Expr, Ident, ImplItem, Item, ItemImpl, Meta, Path, Signature, Stmt,
    Token, parse_quote,
};

/// Wraps each call of a function in a range: `Type::method` for a method, and the bare name for a
/// free function.
///
/// It takes the arguments of `range!`, all optional. They may use the function's parameters.
///
/// ```
/// use rangemark::{Color, Domain, annotate};
///
/// static SOLVER: Domain = Domain::new("solver");
///
/// #[annotate]
/// fn assemble() {}
///
/// #[annotate(domain: SOLVER, color: Color::BLUE, payload: rhs.len())]
/// fn solve(rhs: &[f64]) {}
///
/// #[annotate("refine level {level}")]
/// async fn refine(level: u32) {}
/// ```
///
/// On an `impl` block it annotates every function that is not `const`. A method's own attribute
/// may give it a name, and add to the block's options or replace them.
///
/// ```
/// # use rangemark::{Color, annotate};
/// struct Solver;
///
/// #[annotate(color: Color::BLUE)]
/// impl Solver {
///     fn assemble(&self) {} // "Solver::assemble"
///
///     #[annotate(fields: [level])]
///     fn refine(&self, level: u32) {} // "Solver::refine", in blue too
/// }
/// ```
///
/// An `async fn` is one call, from its first poll until it ends or is dropped, under the range that
/// called it. Each poll is a range. The arguments are evaluated once, at the first poll, if someone
/// listens. A function whose last expression is an `async` block, or a boxed future as under
/// `#[async_trait]`, is such a call too.
///
/// A `const fn` cannot be annotated:
///
/// ```compile_fail
/// #[rangemark::annotate]
/// const fn at_compile_time() {}
/// ```
///
/// Nor can all methods have one name:
///
/// ```compile_fail
/// struct Solver;
/// #[rangemark::annotate("solver")]
/// impl Solver {}
/// ```
#[proc_macro_attribute]
pub fn annotate(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand(arguments.into(), item.clone().into())
        .unwrap_or_else(|error| {
            // Keeping the item spares the user errors at each of its uses.
            let (error, item) = (error.into_compile_error(), TokenStream::from(item));
            quote!(#error #item)
        })
        .into()
}

/// `key: value` options, then perhaps a format string and its arguments.
#[derive(Default)]
struct Arguments {
    options: Vec<(Ident, TokenStream)>,
    name: TokenStream,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut options = Vec::new();
        while input.peek(Ident) && input.peek2(Token![:]) && !input.peek2(Token![::]) {
            let key: Ident = input.parse()?;
            input.parse::<Token![:]>()?;
            // A field may be called `type`, so their list is not an expression.
            let value = match key == "fields" && input.peek(Bracket) {
                true => input.parse::<TokenTree>()?.into_token_stream(),
                false => input.parse::<Expr>()?.into_token_stream(),
            };
            options.push((key, value));
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(Self { options, name: input.parse()? })
    }
}

impl ToTokens for Arguments {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.options.iter().map(|(key, value)| quote!(#key: #value,)));
        self.name.to_tokens(tokens);
    }
}

fn expand(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let arguments = syn::parse2(arguments)?;
    match syn::parse2(item.clone())? {
        Item::Fn(mut function) => {
            let place = Place { is_in_impl: false, must_stay_async: has_macro(&function.attrs) };
            annotate_function(&arguments, &mut function.sig, &mut function.block, place)?;
            Ok(function.into_token_stream())
        }
        Item::Impl(mut block) => {
            annotate_methods(&arguments, &mut block)?;
            Ok(block.into_token_stream())
        }
        _ => Err(Error::new_spanned(
            item,
            "#[annotate] goes on a function with a body, or on an `impl` block",
        )),
    }
}

fn annotate_methods(shared: &Arguments, block: &mut ItemImpl) -> syn::Result<()> {
    if !shared.name.is_empty() {
        let message = "an `impl` block takes no name: each method is shown as `Type::method`";
        return Err(Error::new_spanned(&shared.name, message));
    }
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let is_ours =
            |path: &Path| path.segments.last().is_some_and(|last| last.ident == "annotate");
        match method.attrs.iter_mut().find(|attribute| is_ours(attribute.path())) {
            Some(own) => inherit(own, shared)?,
            None if method.sig.constness.is_some() => {}
            None => {
                let must_stay_async = has_macro(&block.attrs) || has_macro(&method.attrs);
                let place = Place { is_in_impl: true, must_stay_async };
                annotate_function(shared, &mut method.sig, &mut method.block, place)?;
            }
        }
    }
    Ok(())
}

/// Adds to a method's own attribute those options of its block that it does not set.
fn inherit(attribute: &mut Attribute, shared: &Arguments) -> syn::Result<()> {
    let mut own = match attribute.meta {
        Meta::Path(_) => Arguments::default(),
        _ => attribute.parse_args()?,
    };
    for option in &shared.options {
        if own.options.iter().all(|(key, _)| *key != option.0) {
            own.options.push(option.clone());
        }
    }
    let path = attribute.path();
    attribute.meta = parse_quote!(#path(#own));
    Ok(())
}

/// What is known of a function's surroundings.
#[derive(Clone, Copy)]
struct Place {
    is_in_impl: bool,
    /// Whether another macro comes after this one, which may need the keyword `async`.
    must_stay_async: bool,
}

fn has_macro(attributes: &[Attribute]) -> bool {
    let inert = ["doc", "inline", "cold", "allow", "expect", "warn", "deny", "cfg", "deprecated"];
    attributes.iter().any(|attribute| !inert.iter().any(|name| attribute.path().is_ident(name)))
}

fn annotate_function(
    arguments: &Arguments,
    signature: &mut Signature,
    block: &mut Block,
    place: Place,
) -> syn::Result<()> {
    if let Some(constness) = signature.constness {
        return Err(Error::new_spanned(constness, "a `const fn` cannot be annotated"));
    }
    let own_name = arguments.name.is_empty().then(|| {
        let name = signature.ident.unraw().to_string();
        let is_method = place.is_in_impl || mentions_self(signature.to_token_stream());
        quote!(@function(#name, #is_method))
    });
    let arguments = quote!(#arguments #own_name);

    if signature.asyncness.is_some() {
        futures::annotate_async(&arguments, signature, block, place.must_stay_async);
    } else if !futures::annotate_returned(&arguments, &signature.output, block) {
        // Mixed-site names cannot clash with the function's own.
        let range = Ident::new("_range", proc_macro2::Span::mixed_site());
        // After the leading items, where clippy wants a statement.
        let first = block.stmts.iter().take_while(|it| matches!(it, Stmt::Item(_))).count();
        block.stmts.insert(first, parse_quote!(let #range = ::rangemark::range!(#arguments);));
    }
    Ok(())
}

fn mentions_self(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "self" || word == "Self",
        TokenTree::Group(group) => mentions_self(group.stream()),
        _ => false,
    })
}
