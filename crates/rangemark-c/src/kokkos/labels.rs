//! The names of kernels that have no label. Kokkos gives them the mangled type of their functor,
//! and after a slash that of their tag.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use rangemark_os::errno::SyscallGuard;
use rangemark_os::loader;
use rangemark_os::memory::keep;
use rangemark_os::memory::keep_bytes;
use rangemark_os::once::OnceRef;
use rangemark_os::table::Table;
use rangemark_os::table::hash;
use rangemark_os::text::Text;

use crate::text::lossy;

/// Each is a type in the program's source, so few programs come near this.
const MAX_KERNELS: usize = 16384;

struct Kernel {
    mangled: &'static [u8],
    readable: &'static [u8],
}

/// `name` demangled, or as it is if it is a label.
#[inline]
pub(super) fn readable(name: &[u8]) -> &[u8] {
    if may_be_a_class(name) { look_up(name).unwrap_or(name) } else { name }
}

/// Whether it begins as the mangled name of a class does: nested, local as a lambda is, or global.
/// Other types are left out, or the labels `f` and `Pi` would become `float` and `int*`.
fn may_be_a_class(name: &[u8]) -> bool {
    match name {
        [b'N', b'1'..=b'9' | b'S' | b'Z', ..] | [b'Z', b'1'..=b'9' | b'L' | b'N' | b'Z', ..] => {
            true
        }
        // `1D` and `2nd` are more likely labels than the classes `D` and `nd`.
        [b'1'..=b'9', _, _, _, ..] => true,
        _ => false,
    }
}

fn look_up(name: &[u8]) -> Option<&'static [u8]> {
    static KERNELS: Table<Kernel, 1024> = Table::new();
    let add = |count| {
        // Labels may be made from data, so they must leave room for the types.
        let label = || (count < MAX_KERNELS / 2).then(|| Kernel::label(name))?;
        (count < MAX_KERNELS).then(|| Kernel::new(name).or_else(label))?
    };
    Some(KERNELS.intern(hash(name).into(), |kernel| kernel.mangled == name, add)?.readable)
}

impl Kernel {
    /// A name that only begins like a type, as `3D stencil` does. It is kept to be tried only once.
    fn label(name: &[u8]) -> Option<Self> {
        let name = (name.len() <= 4096).then(|| keep_bytes(name))??;
        Some(Self { mangled: name, readable: name })
    }

    fn new(name: &[u8]) -> Option<Self> {
        let _guard = SyscallGuard::new();
        let (mut parts, mut text) = (name.splitn(2, |&byte| byte == b'/'), Text::new());
        let functor = Demangled::new(parts.next()?)?;
        let readable = match parts.next() {
            None => text.clean(functor.bytes()),
            Some(tag) => {
                let tag = Demangled::new(tag)?;
                text.format(&format_args!("{}/{}", lossy(functor.bytes()), lossy(tag.bytes())))
            }
        };
        Some(Self {
            mangled: keep_bytes(name)?,
            readable: keep_bytes(readable.as_str().as_bytes())?,
        })
    }
}

type Demangle =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

/// A C string from the C++ runtime's demangler.
struct Demangled(*mut c_char);

impl Demangled {
    fn new(mangled: &[u8]) -> Option<Self> {
        static DEMANGLE: OnceRef<Option<Demangle>> = OnceRef::new();
        let demangle =
            (*DEMANGLE.get().or_else(|| Some(DEMANGLE.set(keep(find_demangler())?)))?)?;
        let mut bytes = [0; 4097];
        bytes[..4096].get_mut(..mangled.len())?.copy_from_slice(mangled);
        // SAFETY: the name is a C string, and the other arguments may be null.
        let text =
            unsafe { demangle(bytes.as_ptr().cast(), ptr::null_mut(), ptr::null_mut(), &mut 0) };
        (!text.is_null()).then(|| Self(text))
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: it is a C string until this is dropped.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

impl Drop for Demangled {
    fn drop(&mut self) {
        // SAFETY: the demangler got it from `malloc`.
        unsafe { libc::free(self.0.cast()) };
    }
}

/// A Kokkos program has a C++ runtime, but it is out of sight if it was linked statically or came
/// with a plug-in.
fn find_demangler() -> Option<Demangle> {
    const NAME: &CStr = c"__cxa_demangle";
    let runtime = loader::Library::defining(NAME)
        .or_else(|| loader::Library::open_parts(&[b"libstdc++.so.6"]))?;
    // SAFETY: the C++ ABI gives it this type.
    unsafe { runtime.function(NAME) }
}

#[cfg(test)]
mod tests {
    use super::look_up;

    #[test]
    fn labels_are_tried_once_and_leave_room_for_types() {
        let label = look_up(b"3D stencil").unwrap();
        assert_eq!(label, b"3D stencil");
        (0..20_000).for_each(|step| _ = look_up(format!("3D step {step}").as_bytes()));
        assert!(std::ptr::eq(label, look_up(b"3D stencil").unwrap()));
        assert_eq!(look_up(b"N3sea4WaveE").unwrap(), b"sea::Wave");
    }
}
