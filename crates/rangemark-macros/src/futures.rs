//! Makes each call of an `async fn`, or of a function that returns a future, a `Task`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    AssocType, Block, Expr, FnArg, GenericArgument, Ident, Pat, PathArguments, PathSegment,
    ReturnType, Signature, Stmt, Token, Type, parse_quote,
};

/// A name that cannot clash with the function's own.
fn own(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The body of an `async fn` runs only at its first poll, which may be on another thread. So unless it
/// `must_stay_async`, it becomes a plain function, which notes its caller's range and returns a future.
pub(crate) fn annotate_async(
    arguments: &TokenStream,
    signature: &mut Signature,
    block: &mut Block,
    must_stay_async: bool,
) {
    let output = match &signature.output {
        ReturnType::Type(_, output) => (**output).clone(),
        ReturnType::Default => parse_quote!(()),
    };
    let (task, parent) = (own("task"), own("parent"));
    let run = run(&task, Some(parse_quote!(move)), &block.stmts, Some(&output));
    // `!` cannot be written as a future's output.
    if must_stay_async || matches!(output, Type::Never(_)) {
        return block.stmts = parse_quote!(let mut #task = ::rangemark::__task!(#arguments); #run);
    }
    let parameters = move_parameters(signature);
    signature.asyncness = None;
    // These tokens are of this crate's edition, in which the type captures every lifetime.
    signature.output = parse_quote!(-> impl ::core::future::Future<Output = #output>);
    block.stmts = parse_quote! {
        let #parent = ::rangemark::current();
        async move {
            #parameters
            let mut #task = ::rangemark::__task!(#arguments).__within(#parent);
            #run
        }
    };
}

/// The statements by which a future owns and drops each parameter as that of an `async fn` does, even
/// one that it does not use. Patterns move there from the signature.
fn move_parameters(signature: &mut Signature) -> TokenStream {
    let each = signature.inputs.iter_mut().enumerate().map(|(index, parameter)| match parameter {
        FnArg::Receiver(receiver) => {
            let this = receiver.self_token;
            quote!(let _ = &#this;)
        }
        FnArg::Typed(typed) => {
            let attributes = &typed.attrs;
            let (name, pattern) = match &*typed.pat {
                Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
                    (plain.ident.clone(), None)
                }
                other => {
                    (format_ident!("argument_{index}", span = Span::mixed_site()), Some(other))
                }
            };
            let statements = match pattern {
                None => {
                    let binding = &typed.pat;
                    quote! {
                        #(#attributes)*
                        #[allow(clippy::redundant_locals, clippy::used_underscore_binding)]
                        let #binding = #name;
                    }
                }
                Some(pattern) => quote! {
                    #(#attributes)* #[allow(unused_mut)] let mut #name = #name;
                    #(#attributes)* let #pattern = #name;
                },
            };
            *typed.pat = parse_quote!(#name);
            statements
        }
    });
    each.collect()
}

/// Annotates a plain function whose last expression makes a future, and says whether it is one.
pub(crate) fn annotate_returned(
    arguments: &TokenStream,
    output: &ReturnType,
    block: &mut Block,
) -> bool {
    let mut returned = Returned::default();
    returned.visit_return_type_mut(&mut output.clone());
    let Some((Stmt::Expr(last, None), before)) = block.stmts.split_last_mut() else { return false };
    let (task, whole) = (own("task"), std::ptr::from_ref(last));
    match unboxed(last) {
        Expr::Async(future) => {
            let run = run(&task, future.capture, &future.block.stmts, returned.output.as_ref());
            future.block.stmts = parse_quote!(let mut #task = #task; #run);
        }
        future if !std::ptr::eq(future, whole) && returned.is_boxed_future => {
            let inner = own("future");
            *future = parse_quote!({
                let #inner = #future;
                async move { #task.__run(::core::pin::pin!(#inner)).await }
            });
        }
        _ => return false,
    }
    let first = before.iter().take_while(|statement| matches!(statement, Stmt::Item(_))).count();
    let mut start: Vec<Stmt> = parse_quote! {
        #[allow(unused_mut)]
        let mut #task = ::rangemark::__task!(#arguments).__within(::rangemark::current());
    };
    // What the function does before it makes the future counts as a first poll.
    if first < before.len() {
        let range = own("_range");
        start.push(parse_quote!(let #range = #task.poll();));
    }
    block.stmts.splice(first..first, start);
    true
}

/// What is inside `Box::pin(..)` or before `.boxed()`, or else the expression itself.
fn unboxed(expression: &mut Expr) -> &mut Expr {
    let is_boxed = match &*expression {
        Expr::Call(call) => {
            call.args.len() == 1 && call.func.to_token_stream().to_string().ends_with("Box :: pin")
        }
        Expr::MethodCall(call) => call.method == "boxed" || call.method == "boxed_local",
        _ => false,
    };
    match (is_boxed, expression) {
        (true, Expr::Call(call)) => &mut call.args[0],
        (true, Expr::MethodCall(call)) => &mut call.receiver,
        (_, other) => other,
    }
}

/// What a function's return type says of a future.
#[derive(Default)]
struct Returned {
    output: Option<Type>,
    /// Whether it takes any future that is boxed.
    is_boxed_future: bool,
}

impl VisitMut for Returned {
    fn visit_assoc_type_mut(&mut self, binding: &mut AssocType) {
        if binding.ident == "Output" {
            self.output.get_or_insert_with(|| binding.ty.clone());
        }
    }

    fn visit_type_trait_object_mut(&mut self, object: &mut syn::TypeTraitObject) {
        visit_mut::visit_type_trait_object_mut(self, object);
        self.is_boxed_future |= self.output.is_some();
    }

    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        match &segment.arguments {
            PathArguments::AngleBracketed(all)
                if segment.ident.to_string().ends_with("BoxFuture") =>
            {
                self.is_boxed_future = true;
                if let (2, Some(GenericArgument::Type(output))) = (all.args.len(), all.args.last())
                {
                    self.output = Some(output.clone());
                }
            }
            _ => visit_mut::visit_path_segment_mut(self, segment),
        }
    }
}

/// The expression that runs `body` as the polls of `task`.
fn run(
    task: &Ident,
    capture: Option<Token![move]>,
    body: &[Stmt],
    output: Option<&Type>,
) -> TokenStream {
    // After the leading items, where clippy wants a statement.
    let (items, rest) =
        body.split_at(body.iter().take_while(|it| matches!(it, Stmt::Item(_))).count());
    let pin = output.and_then(pin_return_type);
    quote!(#task.__run(::core::pin::pin!(async #capture { #(#items)* #pin #(#rest)* })).await)
}

/// A `return` that is never taken. An async block has no declared type, and without one the body's
/// own `return`s and `?`s would lose their coercions.
fn pin_return_type(output: &Type) -> Option<Stmt> {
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
    let mut output = output.clone();
    Infer.visit_type_mut(&mut output);
    (!matches!(output, Type::Never(_))).then(|| {
        parse_quote! {
            if let ::core::option::Option::Some(never) = ::core::option::Option::<#output>::None {
                return never;
            }
        }
    })
}
