//! What stands behind an exported symbol, and how a call is passed on.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark::source;
use rangemark_os::loader::Address;

use crate::binding::{self, Binding};
use crate::call::Call;
use crate::domain::Name;
use crate::mpi::Mpi;
use crate::symbols::{self, Found};
use crate::traffic::Traffic;
use crate::{Word, narrow, scope};

/// An exported symbol.
pub(crate) struct Entry {
    call: &'static Call,
    /// Ends in a NUL.
    symbol: &'static str,
    binding: Binding,
    name: Name,
    /// The next definition of the symbol. That may be another tool's, so it is not the `PMPI` one.
    next: Found,
    /// That definition again, set once it is known that nobody listens. No listener can join this
    /// copy later.
    idle: Found,
    /// The `int` form, if this is a large-count form that MPI lacks.
    narrow: Found,
}

impl Entry {
    pub(crate) const fn new(call: &'static Call, symbol: &'static str, binding: Binding) -> Self {
        let (next, idle, narrow) = (Found::new(), Found::new(), Found::new());
        Self { call, symbol, binding, name: Name::new(call.name), next, idle, narrow }
    }

    /// Where calls go straight on to, if nobody listens.
    #[inline]
    pub(crate) fn idle(&self) -> Option<Address> {
        self.idle.get()
    }

    /// Passes a call on, within a range. `call`, its `traffic` and `binding` are this entry's own.
    /// Where they are constants, the compiler leaves out all that only other calls need.
    ///
    /// # Safety
    ///
    /// `words` must be the arguments of a call of this symbol. So too for the methods below.
    #[inline(always)]
    pub(crate) unsafe fn annotate<const N: usize>(
        &self,
        (call, traffic, binding): (&Call, Option<&Traffic>, Binding),
        words: [Word; N],
    ) -> Word
    where
        [Word; N]: Pass,
    {
        let next = self.next.get().or_else(|| self.look_up());
        let pass_on = |words: [Word; N]| match next {
            // SAFETY: the next definition takes the same arguments.
            Some(next) => unsafe { words.pass_to(next) },
            // SAFETY: the caller vouches for them. The copy keeps them out of memory in the other arm.
            None => unsafe { self.stand_in(&mut { words }) },
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe { scope::around((call, traffic, binding, &self.name), &words, pass_on) }
    }

    /// One copy of `annotate` for all symbols with this many arguments, of point-to-point calls or
    /// else of others.
    #[inline(never)]
    pub(crate) unsafe fn annotate_any<const HAS_TRAFFIC: bool, const N: usize>(
        &self,
        words: [Word; N],
    ) -> Word
    where
        [Word; N]: Pass,
    {
        let traffic = self.call.traffic.as_ref().filter(|_| HAS_TRAFFIC);
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.annotate((self.call, traffic, self.binding), words) }
    }

    /// Makes a call that has no next definition.
    #[cold]
    #[inline(never)]
    unsafe fn stand_in<const N: usize>(&self, words: &mut [Word; N]) -> Word
    where
        [Word; N]: Pass,
    {
        // SAFETY: the caller vouches for the arguments.
        let Some(int_form) = self.narrow.get() else { return unsafe { self.fail(words) } };
        // SAFETY: the caller vouches for the arguments.
        match unsafe { narrow::convert(self.call, words) } {
            // SAFETY: these are now the arguments of the `int` form.
            Ok(_arrays) => unsafe { words.pass_to(int_form) },
            Err(code) => code as Word,
        }
    }

    #[cold]
    fn look_up(&self) -> Option<Address> {
        if self.narrow.get().is_some() {
            return None;
        }
        let next = CStr::from_bytes_until_nul(self.symbol.as_bytes()).ok().and_then(symbols::next);
        self.next.set(next);
        // Another thread's start-up may still be under way, which the macros' check rules out.
        if !source::enabled() && rangemark::__private::is_idle() {
            self.idle.set(next);
        }
        if next.is_none() && self.binding == Binding::LargeC {
            let name = std::ffi::CString::new(self.call.name).ok();
            self.narrow.set(name.as_deref().and_then(symbols::next));
        }
        next
    }

    /// Answers a call that only our export let the program make.
    #[cold]
    unsafe fn fail(&self, words: &[Word]) -> Word {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !HAS_WARNED.swap(true, Relaxed) {
            rangemark_os::stderr::warn(format_args!(
                "{} fails, because no MPI library in this process defines it. If the program links \
                 librangemark_mpi, link MPI after it with -Wl,--no-as-needed",
                self.symbol.trim_end_matches('\0')
            ));
        }
        let code = Mpi::argument_error();
        if self.binding.is_fortran()
            && let Some(&ierror) = words.get(self.call.parameters.len())
            // SAFETY: `ierror` is an integer's address, or null if it was left out.
            && let Some(ierror) = unsafe { binding::pointer::<c_int>(ierror).as_mut() }
        {
            *ierror = code;
        }
        code as Word
    }
}

/// A list of arguments.
pub(crate) trait Pass: Copy {
    /// # Safety
    ///
    /// `function` must take these arguments.
    unsafe fn pass_to(self, function: Address) -> Word;
}

/// Implements it for every length up to that of the list.
macro_rules! pass {
    (@word $word:ident) => { Word };
    (@one $($word:ident)*) => {
        impl Pass for [Word; <[&str]>::len(&[$(stringify!($word)),*])] {
            #[inline]
            unsafe fn pass_to(self, function: Address) -> Word {
                type Function = unsafe extern "C-unwind" fn($(pass!(@word $word)),*) -> Word;
                let [$($word),*] = self;
                // SAFETY: each integer or pointer has a word's register or stack slot to itself.
                let function = unsafe { transmute::<Address, Function>(function) };
                // SAFETY: the caller vouches for the arguments.
                unsafe { function($($word),*) }
            }
        }
    };
    () => { pass!(@one); };
    ($first:ident $($rest:ident)*) => {
        pass!(@one $first $($rest)*);
        pass!($($rest)*);
    };
}

pass!(a b c d e f g h i j k l m n);
