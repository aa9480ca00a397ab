//! Finds a file's shared libraries as the dynamic loader would, and reads them as plain files.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::base::arch::Arch;
use crate::base::files;
use crate::base::order::Order;
use crate::image::{FileKind, Format, Image, Input};

/// What an object would most likely be linked with.
const USUAL_LIBRARIES: [&str; 4] = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"];
const MAX_LIBRARIES: usize = 512;
const MAX_LINKS: usize = 16;

/// The libraries of one image, in the order that the loader searches them.
pub(crate) struct Libraries {
    pub found: Vec<Input>,
    /// Those that the image names but that are nowhere to be found.
    pub missing: Vec<String>,
    /// This machine's, if the libraries are this machine's too.
    pub vdso: Option<Input>,
}

struct Wanted {
    name: String,
    /// The search path of the file that wants it.
    folders: Vec<PathBuf>,
    is_optional: bool,
}

impl Libraries {
    pub fn of(image: &Image<'_>, sysroot: Option<&Path>) -> Libraries {
        let is_native = sysroot.is_none() && image.format() == Format::Elf && is_host(image.arch());
        let root = sysroot.unwrap_or(Path::new("/"));
        let mut system = Vec::new();
        if is_native && let Some(folders) = std::env::var_os("LD_LIBRARY_PATH") {
            system.extend(std::env::split_paths(&folders));
        }
        system.extend(system_folders(root, image.arch()));

        let mut libraries = Libraries { found: Vec::new(), missing: Vec::new(), vdso: None };
        let mut queue: VecDeque<Wanted> = wanted_by(image, root).into();
        let mut seen = HashSet::new();
        while let Some(wanted) = queue.pop_front().filter(|_| seen.len() < MAX_LIBRARIES) {
            if !seen.insert(wanted.name.clone()) {
                continue;
            }
            let folders = wanted.folders.iter().chain(&system);
            let candidates: Vec<PathBuf> = match wanted.name.strip_prefix('/') {
                Some(absolute) => vec![root.join(absolute)],
                None => folders.map(|folder| folder.join(&wanted.name)).collect(),
            };
            match candidates.iter().find_map(|path| open(path, root, image.arch())) {
                Some((input, more)) => {
                    libraries.found.push(input);
                    queue.extend(more);
                }
                None if wanted.is_optional => {}
                None => libraries.missing.push(wanted.name),
            }
        }
        libraries.vdso = is_native.then(read_vdso).flatten();
        libraries
    }
}

fn is_host(arch: Arch) -> bool {
    cfg!(target_os = "linux") && arch.name() == std::env::consts::ARCH
}

fn wanted_by(image: &Image<'_>, root: &Path) -> Vec<Wanted> {
    if (image.kind(), image.format()) == (FileKind::Object, Format::Elf) {
        let guess = |name: &str| Wanted {
            name: name.to_owned(),
            folders: Vec::new(),
            is_optional: name != USUAL_LIBRARIES[0],
        };
        return USUAL_LIBRARIES.map(guess).into();
    }
    let path = image.path().and_then(|path| fs::canonicalize(path).ok());
    let origin = path.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
    let expand = |text: &str| {
        let marks = ["$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"];
        match marks.iter().find_map(|mark| text.strip_prefix(mark)) {
            Some(rest) => origin.join(rest.trim_start_matches('/')),
            None => text.strip_prefix('/').map_or(text.into(), |absolute| root.join(absolute)),
        }
    };
    let folders: Vec<PathBuf> =
        image.libraries().search_paths.iter().map(|it| expand(it)).collect();
    let wanted = |name: &String| {
        let (name, folders) = match name.rsplit_once('/') {
            Some(("@rpath", name)) => (name, folders.clone()),
            Some((folder, name)) if !folder.starts_with('/') => (name, vec![expand(folder)]),
            _ => (name.as_str(), folders.clone()),
        };
        Wanted { name: name.to_owned(), folders, is_optional: false }
    };
    image.libraries().needed.iter().map(wanted).collect()
}

fn system_folders(root: &Path, arch: Arch) -> Vec<PathBuf> {
    let triple = format!("{arch}-linux-gnu");
    let mut folders: Vec<String> = Vec::new();
    let configured = fs::read_dir(root.join("etc/ld.so.conf.d")).into_iter().flatten().flatten();
    let mut configured: Vec<PathBuf> = configured.map(|entry| entry.path()).collect();
    configured.order();
    for path in configured.into_iter().chain([root.join("etc/ld.so.conf")]) {
        let text = files::read_text(&path).unwrap_or_default();
        folders.extend(
            text.lines().filter_map(|line| line.trim().strip_prefix('/')).map(str::to_owned),
        );
    }
    folders.extend([format!("lib/{triple}"), format!("usr/lib/{triple}")]);
    folders.extend(["lib64", "usr/lib64", "lib", "usr/lib"].map(str::to_owned));
    // Where Debian's cross compilers keep their libraries.
    folders.push(format!("usr/{triple}/lib"));
    folders.iter().map(|folder| root.join(folder)).collect()
}

/// The library at `path` and those that it wants, if it is for `arch`.
fn open(path: &Path, root: &Path, arch: Arch) -> Option<(Input, Vec<Wanted>)> {
    // A link in a sysroot means a path in that sysroot.
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = match target.strip_prefix("/") {
            Ok(absolute) if path.starts_with(root) => root.join(absolute),
            _ => path.with_file_name(target),
        };
    }
    let input = Input::open(&path).ok()?;
    let wanted = wanted_by(input.images().ok()?.iter().find(|image| image.arch() == arch)?, root);
    Some((input, wanted))
}

/// The kernel gives every process the same vDSO, so this one's copy will do.
fn read_vdso() -> Option<Input> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut bytes = vec![0; end.checked_sub(start)? as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(Input::from_bytes("[vdso]", bytes))
}
