//! Finds debug information that was split off into another file, where debuggers look for it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object as _;

use crate::image::input::Bytes;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// A file left over from another build would give wrong lines, so each candidate is checked.
pub(super) fn find(file: &object::File<'_>, path: Option<&Path>) -> Option<Bytes> {
    let path = path.and_then(|path| path.canonicalize().ok());
    by_build_id(file)
        .or_else(|| by_debug_link(file, path.as_ref()?))
        .or_else(|| in_bundle(file, path.as_ref()?))
}

fn by_build_id(file: &object::File<'_>) -> Option<Bytes> {
    let id = file.build_id().ok()??;
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = Path::new(SYSTEM_FOLDER).join(format!(".build-id/{first:02x}/{rest}.debug"));
    Bytes::read(&path).ok().filter(|bytes| has_build_id(bytes, id))
}

fn has_build_id(bytes: &[u8], id: &[u8]) -> bool {
    object::File::parse(bytes).is_ok_and(|file| file.build_id() == Ok(Some(id)))
}

fn by_debug_link(file: &object::File<'_>, path: &Path) -> Option<Bytes> {
    let (name, checksum) = file.gnu_debuglink().ok()??;
    // The link is a bare name. It does not get to choose a folder.
    let name = Path::new(OsStr::from_bytes(name)).file_name()?;
    let folder = path.parent()?;
    let mirrored = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?);
    [folder.to_owned(), folder.join(".debug"), mirrored]
        .into_iter()
        .filter_map(|folder| Bytes::read(&folder.join(name)).ok())
        .find(|bytes| crc32fast::hash(bytes) == checksum)
}

/// The `.dSYM` bundle beside a Mach-O file.
fn in_bundle(file: &object::File<'_>, path: &Path) -> Option<Bytes> {
    let uuid = file.mach_uuid().ok()??;
    let mut bundle = path.as_os_str().to_owned();
    bundle.push(".dSYM/Contents/Resources/DWARF");
    let bytes = Bytes::read(&PathBuf::from(bundle).join(path.file_name()?)).ok()?;
    let is_same =
        object::File::parse(&*bytes).is_ok_and(|other| other.mach_uuid() == Ok(Some(uuid)));
    is_same.then_some(bytes)
}
