//! The `#[annotate]` attribute. Use it through `rangemark`, with the `macros` feature.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, Ident, ItemFn, ReturnType, Stmt, Token, Type, parse_quote};

/// Wraps each call of a function in a range under the function's bare name, as `#[instrument]` does.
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
/// are evaluated once, at the first poll, if someone listens, and a formatted name is allocated. A
/// plain function that returns a future, as under `#[async_trait]`, gets a range only for making it.
///
/// A `const fn` cannot be annotated:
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
    let body = &mut function.block.stmts;
    // After the leading items, where clippy wants a statement.
    let first = body.iter().take_while(|statement| matches!(statement, Stmt::Item(_))).count();
    if function.sig.asyncness.is_none() {
        body.insert(first, parse_quote!(let #range = ::rangemark::range!(#arguments);));
    } else {
        body.splice(first..first, pin_return_type(&function.sig.output));
        *body = parse_quote! {
            let #range = ::rangemark::__each_poll!(#arguments);
            #range.run(::core::pin::pin!(async move { #(#body)* })).await
        };
    }
    Ok(function.into_token_stream())
}

/// A `return` that is never taken. An async block has no declared type, and without one the body's
/// own `return`s and `?`s would lose their coercions.
fn pin_return_type(output: &ReturnType) -> Option<Stmt> {
    /// `impl Trait`, like `!`, cannot be written inside a function.
    struct Infer;
    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, inner: &mut Type) {
            match inner {
                Type::ImplTrait(_) => *inner = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, inner),
            }
        }
    }
    let ReturnType::Type(_, output) = output else { return None };
    let mut output = (**output).clone();
    Infer.visit_type_mut(&mut output);
    (!matches!(output, Type::Never(_))).then(|| {
        parse_quote! {
            if let ::core::option::Option::Some(never) = ::core::option::Option::<#output>::None {
                return never;
            }
        }
    })
}
