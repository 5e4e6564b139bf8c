//! The macros that turn the table of calls into exported functions.

macro_rules! calls {
    ($($name:ident $parameters:tt $(+ $form:ident)* $(=> $rule:ident $inputs:tt)? $(, $action:ident)?;)+) => {
        $(call!($name $parameters [$($form)*] [$($action)?] $($rule $inputs)?);)+
    };
}

/// One line of the table.
macro_rules! call {
    (
        $name:ident($([$($c_only:ident),+])? $($parameter:ident),* $(; $length:ident)?)
        $forms:tt [$($action:ident)?] $($rule:tt)*
    ) => {
        const _: () = {
            const CALL: $crate::call::Call = $crate::call::Call::new(
                concat!("MPI_", stringify!($name)),
                &[$(stringify!($parameter)),*],
                role!([$($parameter)*] $($rule)*),
                [$($crate::traffic::Action::$action)?].first().copied(),
            );
            forms!($name [$($($c_only)+)? $($parameter)*] [$($parameter)* ierror $($length)?] $forms);
        };
    };
}

macro_rules! role {
    ($parameters:tt) => {
        $crate::call::Role::Plain
    };
    ($parameters:tt init()) => {
        $crate::call::Role::Init
    };
    ($parameters:tt finalize()) => {
        $crate::call::Role::Finalize
    };
    ($parameters:tt unseen()) => {
        $crate::call::Role::Unseen
    };
    ([$($parameter:ident)+] poll($found:ident)) => {
        $crate::call::Role::Poll(|words| {
            #[allow(unused_variables, reason = "a rule reads only some")]
            let &[$($parameter,)+ ..] = words else { return None };
            Some($found)
        })
    };
    ([$($parameter:ident)+] $rule:ident $inputs:tt) => {{
        #[inline(always)]
        fn rule(arguments: &$crate::arguments::Arguments<'_>) -> Option<u64> {
            #[allow(unused_variables, reason = "a rule reads only some")]
            let &[$($parameter,)+ ..] = arguments.words else { return None };
            arguments.$rule $inputs
        }
        $crate::call::Role::Payload(rule)
    }};
}

/// The symbols of one call, given its parameters in C and in Fortran.
///
/// Fortran's spellings with no underscore are left alone: `mpi_init` is also a name in libraries
/// for multi-precision integers.
macro_rules! forms {
    ($name:ident $c:tt $fortran:tt []) => {
        export!(C, concat!("MPI_", stringify!($name)), $c);
        forms!(@fortran Fortran $name $fortran "_" "__");
        forms!(@fortran F08 $name $fortran "_f08_" "_f08ts_");
    };
    ($name:ident $c:tt $fortran:tt [large $($rest:ident)*]) => {
        export!(LargeC, concat!("MPI_", stringify!($name), "_c"), $c);
        forms!(@fortran LargeF08 $name $fortran "_c_f08_" "_c_f08ts_");
        // MPICH's names for the same, before 4.2.
        forms!(@fortran LargeF08 $name $fortran "_f08_large_" "_f08ts_large_");
        forms!($name $c $fortran [$($rest)*]);
    };
    ($name:ident $c:tt $fortran:tt [cptr]) => {
        forms!(@fortran Fortran $name $fortran "_cptr_" "_cptr__");
        forms!($name $c $fortran []);
    };
    (@fortran $binding:ident $name:ident $parameters:tt $($suffix:literal)+) => {
        pastey::paste! {
            $(export!($binding, concat!("mpi_", stringify!([<$name:lower>]), $suffix), $parameters);)+
        }
    };
}

macro_rules! export {
    ($binding:ident, $symbol:expr, [$($parameter:ident)*]) => {
        const _: () = {
            use $crate::Word;
            use $crate::binding::Binding;
            use $crate::entry::{Entry, Pass};

            static ENTRY: Entry = Entry::new(&CALL, concat!($symbol, "\0"), Binding::$binding);

            // It may unwind: an error handler written in C++ can throw through MPI.
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn wrapper($($parameter: Word),*) -> Word {
                match ENTRY.idle() {
                    // SAFETY: the program passes what MPI specifies for this symbol.
                    Some(next) => unsafe { [$($parameter),*].pass_to(next) },
                    None => annotate!($binding, $($parameter),*),
                }
            }
        };
    };
}

/// Point-to-point calls are the quickest, and ask the most of us. In C each gets code that is compiled
/// for it. For all symbols, that would make the library several times as large.
macro_rules! annotate {
    (C, $($parameter:ident),*) => {{
        #[inline(never)]
        unsafe extern "C-unwind" fn annotate($($parameter: Word),*) -> Word {
            // SAFETY: the caller vouches for the arguments.
            unsafe { ENTRY.annotate((&CALL, CALL.traffic.as_ref(), Binding::C), [$($parameter),*]) }
        }
        match const { CALL.traffic.is_some() } {
            // SAFETY: they are the arguments of the exported function.
            true => unsafe { annotate($($parameter),*) },
            false => annotate!(Shared, $($parameter),*),
        }
    }};
    ($binding:ident, $($parameter:ident),*) => {
        // SAFETY: they are the arguments of the exported function.
        unsafe { ENTRY.annotate_any::<{ CALL.traffic.is_some() }, _>([$($parameter),*]) }
    };
}
