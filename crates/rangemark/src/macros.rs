//! The annotation macros.

/// Opens a range on this thread, and returns the [`Range`](crate::Range) guard that closes it.
///
/// The name has the syntax of [`format!`]. These options may come before it, in any order:
///
/// | option | value |
/// |---|---|
/// | `domain:` | a static [`Domain`](crate::Domain) |
/// | `category:` | a static [`Category`](crate::Category) |
/// | `color:` | a [`Color`](crate::Color) |
/// | `payload:` | a number, or anything else that converts into a [`Payload`](crate::Payload) |
/// | `fields:` | `[name = value, ..]`: up to 16 [numbers, bools or texts](crate::FieldValue) |
///
/// ```
/// use rangemark::{Category, Color, Domain, range};
///
/// static FFT: Domain = Domain::new("dtFFT");
/// static IO: Category = Category::new(7, "io");
///
/// let _step = range!("step");
/// for i in 0..4 {
///     let _layer = range!("layer {i}");
/// }
/// let _read = range!(domain: FFT, category: IO, color: Color::RED, payload: 42u64, "read");
///
/// let path = String::from("/users");
/// let _request = range!(fields: [id = 777, path, "cache.hit" = false], "handle");
/// ```
///
/// Fields are data beside the name, so ranges with different values still add up. Their values are
/// borrowed, and a name alone stands for the variable of that name.
///
/// Bind the guard to a name: `let _ = range!(..)` closes the range at once.
///
/// # Cost
///
/// With nobody listening, this is one load and a branch. Arguments and options are evaluated only
/// if a backend will get the range, so keep side effects out of them. A name without arguments is
/// the cheapest, since it is registered with the profiler once.
///
/// Arguments are type-checked even when no backend is compiled in:
///
/// ```compile_fail,E0425
/// let _step = rangemark::range!("step {undefined}");
/// ```
#[macro_export]
macro_rules! range {
    ($($input:tt)+) => {
        $crate::__annotate!(
            (Now, range, $crate::__private::silent(), <$crate::Range as ::core::default::Default>::default())
            [] [] [] [] [] $($input)+
        )
    };
}

/// Starts a range that may overlap others and end on any thread, and returns the
/// [`Interval`](crate::Interval) that ends it when dropped.
///
/// The syntax and cost are those of [`range!`]. Profilers attribute GPU work to nested ranges, so
/// prefer `range!` where it fits.
///
/// ```
/// let id = 7;
/// let request = rangemark::start!("request {id}");
/// std::thread::spawn(move || drop(request)).join().unwrap();
/// ```
#[macro_export]
macro_rules! start {
    ($($input:tt)+) => {
        $crate::__annotate!(
            (Now, start, $crate::Interval::default(), $crate::Interval::default())
            [] [] [] [] [] $($input)+
        )
    };
}

/// Marks an instant on this thread. The syntax and cost are those of [`range!`].
///
/// ```
/// let epoch = 3;
/// rangemark::mark!(color: rangemark::Color::GREEN, "checkpoint {epoch}");
/// ```
#[macro_export]
macro_rules! mark {
    ($($input:tt)+) => {
        $crate::__annotate!((Now, mark, (), ()) [] [] [] [] [] $($input)+)
    };
}

/// Records the current value of a counter.
///
/// The value comes last. The rest is as in [`range!`], without `payload:`.
///
/// ```
/// let (queue, depth) = (2, 12);
/// rangemark::counter!("queue depth", depth);
/// rangemark::counter!("load of queue {}", queue, 0.75);
/// ```
#[macro_export]
macro_rules! counter {
    ($($input:tt)+) => {
        $crate::__counter!([] $($input)+)
    };
}

/// What `#[annotate]` uses for an `async fn`. Its arguments are kept, and so may outlast a pause.
#[doc(hidden)]
#[macro_export]
macro_rules! __task {
    ($($input:tt)+) => {
        $crate::__annotate!(
            (
                Paused,
                __task,
                <$crate::source::Task as ::core::default::Default>::default(),
                <$crate::source::Task as ::core::default::Default>::default()
            )
            [] [] [] [] [] $($input)+
        )
    };
}

/// Moves a counter's value, which comes last, to the front as its payload.
#[doc(hidden)]
#[macro_export]
macro_rules! __counter {
    ([$($seen:tt)*] fields: $fields:tt, $($rest:tt)+) => {
        ::core::compile_error!("a counter has no fields")
    };
    ([$($seen:tt)*] $key:ident : $option:expr, $($rest:tt)+) => {
        $crate::__counter!([$($seen)* $key: $option,] $($rest)+)
    };
    ([$($seen:tt)+] $value:expr $(,)?) => {
        $crate::__annotate!((Now, counter, (), ()) [] [] [] [$value] [] $($seen)+)
    };
    ([$($seen:tt)*] $key:ident = $argument:expr, $($rest:tt)+) => {
        $crate::__counter!([$($seen)* $key = $argument,] $($rest)+)
    };
    ([$($seen:tt)*] $argument:expr, $($rest:tt)+) => {
        $crate::__counter!([$($seen)* $argument,] $($rest)+)
    };
    ($($rest:tt)*) => {
        ::core::compile_error!("expected a name and a value, as in `counter!(\"depth\", 12)`")
    };
}

/// Sorts the options into `[domain] [category] [color] [payload] [fields]`, then expands. `$how`
/// holds the least `Interest` for which the arguments are evaluated, the method that sends, and the
/// results if the annotation is silent and if nobody listens.
#[doc(hidden)]
#[macro_export]
macro_rules! __annotate {
    ($how:tt [] $category:tt $color:tt $payload:tt $fields:tt domain: $value:expr, $($rest:tt)+) => {
        $crate::__annotate!($how [$value] $category $color $payload $fields $($rest)+)
    };
    ($how:tt $domain:tt [] $color:tt $payload:tt $fields:tt category: $value:expr, $($rest:tt)+) => {
        $crate::__annotate!($how $domain [$value] $color $payload $fields $($rest)+)
    };
    ($how:tt $domain:tt $category:tt [] $payload:tt $fields:tt color: $value:expr, $($rest:tt)+) => {
        $crate::__annotate!($how $domain $category [$value] $payload $fields $($rest)+)
    };
    ($how:tt $domain:tt $category:tt $color:tt [] $fields:tt payload: $value:expr, $($rest:tt)+) => {
        $crate::__annotate!($how $domain $category $color [$value] $fields $($rest)+)
    };
    ($how:tt $domain:tt $category:tt $color:tt $payload:tt [] fields: [$($list:tt)*], $($rest:tt)+) => {
        $crate::__annotate!($how $domain $category $color $payload [[$($list)*]] $($rest)+)
    };
    ($how:tt $domain:tt $category:tt $color:tt $payload:tt $fields:tt $key:ident : $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "unexpected `", ::core::stringify!($key), ":`. The options are `domain:`, ",
            "`category:`, `color:`, `payload:` and `fields: [..]`, each at most once, followed by ",
            "the name"
        ))
    };
    ($how:tt [] $($rest:tt)+) => {
        $crate::__annotate!($how [$crate::source::DEFAULT_DOMAIN] $($rest)+)
    };
    // With no expression to evaluate now, there is no need to ask first.
    ($how:tt $domain:tt $category:tt [] [] $fields:tt $name:expr $(,)?) => {
        $crate::__annotate!(@expand true, $how $domain $category [] [] $fields $name)
    };
    ($how:tt $domain:tt $category:tt [] [] $fields:tt @function $function:tt) => {
        $crate::__annotate!(@expand true, $how $domain $category [] [] $fields @function $function)
    };
    (
        @expand $plain:literal, ($least:ident, $send:ident, $silent:expr, $idle:expr)
        [$domain:expr] [$($category:expr)?] [$($color:expr)?] [$($payload:expr)?]
        [$([$($field:tt)*])?] $($name:tt)+
    ) => {
        if $crate::__private::COMPILED && !$crate::__private::is_idle() {
            static __RANGEMARK: $crate::__private::Callsite = $crate::__private::Callsite::new(
                &$domain,
                $crate::source::Location::new(::core::file!(), ::core::line!(), ::core::module_path!()),
            );
            if $plain || $crate::__private::wants(&$domain, $crate::Interest::$least) {
                $crate::__named!(__RANGEMARK $($name)+)
                    $(.category(&$category))?
                    $(.color($color))?
                    $(.payload($payload))?
                    $(.fields(&$crate::__private::once(|_fields| {
                        $crate::__fields!(_fields $($field)*);
                    })))?
                    .$send()
            } else {
                $silent
            }
        } else {
            $idle
        }
    };
    ($($all:tt)+) => {
        $crate::__annotate!(@expand false, $($all)+)
    };
}

/// An annotation at `$callsite`, named by a format string, or for `#[annotate]` by the function
/// that this is in.
#[doc(hidden)]
#[macro_export]
macro_rules! __named {
    ($callsite:ident @function($name:literal, $is_method:literal)) => {{
        static __FUNCTION: $crate::__private::Function =
            $crate::__private::Function::new($name, $is_method, ::core::any::type_name::<__Inner>);
        enum __Inner {}
        __FUNCTION.annotation(&$callsite)
    }};
    ($callsite:ident $($name:tt)+) => {
        $callsite.annotation(::core::format_args!($($name)+))
    };
}

/// Adds each field of a list to `$fields`.
#[doc(hidden)]
#[macro_export]
macro_rules! __fields {
    ($fields:ident) => {};
    ($fields:ident $name:literal = $value:expr $(, $($rest:tt)*)?) => {
        $fields.add($name, &$value);
        $crate::__fields!($fields $($($rest)*)?);
    };
    ($fields:ident $name:ident = $value:expr $(, $($rest:tt)*)?) => {
        $fields.add(const { $crate::__private::unraw(::core::stringify!($name)) }, &$value);
        $crate::__fields!($fields $($($rest)*)?);
    };
    ($fields:ident $name:ident $(, $($rest:tt)*)?) => {
        $crate::__fields!($fields $name = $name $(, $($rest)*)?);
    };
}
