//! Loads a CUPTI that suits the driver.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;

use rangemark_os::cupti::{self, RELEASES, Release};
use rangemark_os::libraries;
use rangemark_os::loader::Library;

use super::cupti::{Cupti, OLDEST_VERSION};

/// CUPTI and its version, for a driver that supports CUDA up to the version `driver`.
pub(super) fn cupti(driver: Option<u32>) -> Result<(Cupti, u32), String> {
    let suited = RELEASES
        .iter()
        .filter(|release| driver.is_none_or(|driver| release.oldest_driver <= driver));
    let Some(Release { file, package, .. }) = suited.clone().next() else {
        return Err("the driver is too old; CUDA 11.8 or later is needed".to_owned());
    };
    // Two copies in one process would fight, so the program's own comes first.
    let library = libraries::named("libcupti").or_else(|| {
        let loaded =
            libraries::files().into_iter().map(|file| OsString::from_vec(file.into_bytes()));
        let places = cupti::directories(&Vec::from_iter(loaded.map(Into::into)));
        let paths =
            places.iter().flat_map(|place| suited.clone().map(|release| place.join(release.file)));
        paths
            .filter_map(|path| CString::new(path.into_os_string().into_vec()).ok())
            .find_map(|path| Library::open(&path).ok())
    });
    let library = library.ok_or_else(|| {
        format!(
            "{file} was not found. Run `pip install {package}`, or add its directory to \
             LD_LIBRARY_PATH"
        )
    })?;
    let too_old =
        |why| format!("the CUPTI in use is too old ({why}); CUDA 11.8 or later is needed");
    let cupti = Cupti::new(library);
    let cupti =
        cupti.map_err(|symbol| too_old(format!("it has no {}", symbol.to_string_lossy())))?;
    let mut version = 0;
    // SAFETY: this call has no precondition.
    cupti.check(unsafe { (cupti.version)(&mut version) })?;
    if version < OLDEST_VERSION {
        return Err(too_old(format!("version {version}")));
    }
    Ok((cupti, version))
}
