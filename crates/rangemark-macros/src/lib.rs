//! The `#[annotate]` attribute. Use it through `rangemark`, with the `macros` feature.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, ItemFn, ReturnType, Token, parse_quote};

/// Wraps each call of a function in a range under the function's name.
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
/// An `async fn` gets a range for each poll, so time spent waiting is not counted. Its arguments
/// are evaluated once, at the first poll, if someone listens.
///
/// ```compile_fail
/// #[rangemark::annotate]
/// const fn at_compile_time() {}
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
struct Arguments {
    options: Vec<(Ident, Expr)>,
    name: TokenStream,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut options = Vec::new();
        while input.peek(Ident) && input.peek2(Token![:]) && !input.peek2(Token![::]) {
            let key = input.parse()?;
            input.parse::<Token![:]>()?;
            options.push((key, input.parse()?));
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(Self { options, name: input.parse()? })
    }
}

fn expand(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let Arguments { options, mut name } = syn::parse2(arguments)?;
    let mut function: ItemFn = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "#[annotate] goes on a function with a body"))?;
    if let Some(constness) = function.sig.constness {
        return Err(Error::new_spanned(constness, "a `const fn` cannot be annotated"));
    }
    if name.is_empty() {
        name = function.sig.ident.unraw().to_string().into_token_stream();
    }
    let (keys, values): (Vec<_>, Vec<_>) = options.into_iter().unzip();
    let arguments = quote!(#(#keys: #values,)* #name);

    // Mixed-site names cannot clash with the function's own.
    let range = Ident::new("_range", proc_macro2::Span::mixed_site());
    let body = &function.block.stmts;
    function.block.stmts = if function.sig.asyncness.is_none() {
        parse_quote! {
            let #range = ::rangemark::range!(#arguments);
            #(#body)*
        }
    } else {
        let return_type = pin_return_type(&function.sig.output);
        parse_quote! {
            let #range = ::rangemark::__each_poll!(#arguments);
            #range.run(async { #return_type #(#body)* }).await
        }
    };
    Ok(function.into_token_stream())
}

/// A `return` that is never taken. An async block has no declared type, and without one the body's
/// own `return`s and `?`s would lose their coercions.
fn pin_return_type(output: &ReturnType) -> Option<TokenStream> {
    let ReturnType::Type(_, output) = output else { return None };
    // `impl Trait` cannot be written here.
    (!mentions_impl(output.to_token_stream())).then(|| {
        quote! {
            if let ::core::option::Option::Some(never) = ::core::option::Option::<#output>::None {
                return never;
            }
        }
    })
}

fn mentions_impl(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => ident == "impl",
        proc_macro2::TokenTree::Group(group) => mentions_impl(group.stream()),
        _ => false,
    })
}
