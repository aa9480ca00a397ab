//! Takes archives and universal files apart, and hands each piece to its loader.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use object::macho::{FatArch32, FatArch64};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};

use super::error::{LoadError, Problem, file_part};
use super::identify::{Identity, identify, is_thin_archive};
use super::{Image, Origin, elf, macho};

/// What the images of one file share.
#[derive(Default)]
pub(super) struct Remarks<'data> {
    pub label: String,
    pub skipped: Vec<String>,
    /// The bytes of each of those.
    pub unread: Vec<&'data [u8]>,
    pub is_rlib: bool,
}

/// A universal file or a thin archive may hold archives, but nothing nests deeper than that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    File,
    Slice,
    Member,
}

#[derive(Default)]
struct Collector<'data> {
    images: Vec<Image<'data>>,
    skipped: Vec<(String, Problem)>,
    unread: Vec<&'data [u8]>,
    is_rlib: bool,
}

pub(super) fn images<'data>(
    file: Origin<'data>,
    thin_members: Vec<Origin<'data>>,
) -> Result<Vec<Image<'data>>, LoadError> {
    let label = file.label.clone();
    let mut collector = Collector::default();
    if is_thin_archive(file.data) {
        thin_members.into_iter().try_for_each(|member| collector.add(member, Level::Slice))?;
    } else {
        collector.add(file, Level::File)?;
    }
    collector.finish(&label)
}

/// The files that a thin archive refers to, relative to its folder. Any other file has none.
pub(super) fn thin_member_paths(data: &[u8]) -> Result<Vec<&Path>, Problem> {
    if !is_thin_archive(data) {
        return Ok(Vec::new());
    }
    // `object` refuses the `/NAME:OFFSET` by which GNU ar refers to a member of another archive.
    const HEADER: usize = 60;
    let (mut rest, mut names, mut paths) = (&data[8..], &[][..], Vec::new());
    while !rest.is_empty() {
        let header =
            file_part(data, (data.len() - rest.len()) as u64, HEADER as u64, "last member")?;
        let corrupt = || Problem::corrupt("a member's header is not valid");
        let number = |field: &[u8]| {
            let digits = field.split(|byte| !byte.is_ascii_digit()).next()?;
            str::from_utf8(digits).ok()?.parse::<u64>().ok()
        };
        rest = &rest[HEADER..];
        let name = match header {
            [b'/', b'0'..=b'9', ..] => {
                let start = number(&header[1..16]).and_then(|at| names.get(at as usize..));
                start
                    .and_then(|it: &[u8]| it.split(|&byte| byte == b'\n').next())
                    .ok_or_else(corrupt)?
            }
            [b'/', kind, ..] => {
                let size = number(&header[48..58]).ok_or_else(corrupt)?;
                let table = file_part(data, (data.len() - rest.len()) as u64, size, "tables")?;
                names = if *kind == b'/' { table } else { names };
                rest = rest.get(table.len().next_multiple_of(2)..).unwrap_or_default();
                continue;
            }
            _ => header[..16].trim_ascii_end(),
        };
        paths.push(Path::new(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name))));
    }
    paths.dedup();
    Ok(paths)
}

impl<'data> Collector<'data> {
    fn add(&mut self, origin: Origin<'data>, level: Level) -> Result<(), LoadError> {
        let (label, data) = (origin.label.clone(), origin.data);
        let pieces = match self.load(origin, level) {
            Ok(pieces) => pieces,
            // Damage is never passed over: the function that was asked for may be in it.
            Err(problem @ (Problem::Truncated { .. } | Problem::Corrupt(_))) => {
                return Err(problem.in_file(&label));
            }
            Err(problem) => {
                self.skipped.push((label, problem));
                self.unread.push(data);
                return Ok(());
            }
        };
        pieces.into_iter().try_for_each(|(piece, level)| self.add(piece, level))
    }

    /// Keeps the image that `origin` is, or returns the pieces that it holds.
    fn load(
        &mut self,
        origin: Origin<'data>,
        level: Level,
    ) -> Result<Vec<(Origin<'data>, Level)>, Problem> {
        match (identify(origin.data)?, level) {
            (Identity::Elf(arch), _) => self.images.push(elf::load(origin, arch)?),
            (Identity::MachO(arch), _) => self.images.push(macho::load(origin, arch)?),
            (Identity::Archive, Level::File | Level::Slice) => return self.members(&origin),
            (Identity::Universal32, Level::File) => return slices::<FatArch32>(&origin),
            (Identity::Universal64, Level::File) => return slices::<FatArch64>(&origin),
            _ => return Err(Problem::Foreign("an archive inside an archive".to_owned())),
        }
        Ok(Vec::new())
    }

    fn members(&mut self, archive: &Origin<'data>) -> Result<Vec<(Origin<'data>, Level)>, Problem> {
        let (file, mut members) = (ArchiveFile::parse(archive.data)?, Vec::new());
        // A file that was cut between two members shows it only in its index.
        let indexed = file.symbols().ok().flatten().into_iter().flatten().map_while(Result::ok);
        if let Some(last) = indexed.map(|symbol| symbol.offset().0).max() {
            file_part(archive.data, last, 1, "last member")?;
        }
        for member in file.members() {
            let member = member?;
            let (offset, size) = member.file_range();
            let label = format!("{}({})", archive.label, String::from_utf8_lossy(member.name()));
            let piece = archive.piece(label, offset, size, "last member")?;
            // rustc wraps its metadata in an object file with no code.
            if member.name().starts_with(b"lib.rmeta") {
                self.is_rlib = true;
            } else if size > 0 {
                members.push((piece, Level::Member));
            }
        }
        Ok(members)
    }

    fn finish(mut self, label: &str) -> Result<Vec<Image<'data>>, LoadError> {
        if self.images.is_empty() {
            let bitcode = self.skipped.iter().position(|(_, p)| matches!(p, Problem::Bitcode(_)));
            return Err(match self.skipped.into_iter().nth(bitcode.unwrap_or(0)) {
                Some((piece, problem)) => problem.in_file(&piece),
                None if self.is_rlib => Problem::RustMetadata.in_file(label),
                None => Problem::NoObjects.in_file(label),
            });
        }
        let skipped = self.skipped.into_iter().map(|(piece, why)| why.in_file(&piece).to_string());
        let remarks = Arc::new(Remarks {
            label: label.to_owned(),
            skipped: skipped.collect(),
            unread: self.unread,
            is_rlib: self.is_rlib,
        });
        for image in &mut self.images {
            image.container = Arc::clone(&remarks);
        }
        Ok(self.images)
    }
}

fn slices<'data, Fat: FatArch>(
    file: &Origin<'data>,
) -> Result<Vec<(Origin<'data>, Level)>, Problem> {
    let slices = MachOFatFile::<Fat>::parse(file.data)?.arches().iter().map(|slice| {
        let (offset, size) = slice.file_range();
        Ok((file.piece(file.label.clone(), offset, size, "slices")?, Level::Slice))
    });
    slices.collect()
}

impl<'data> Origin<'data> {
    fn piece(
        &self,
        label: String,
        offset: u64,
        size: u64,
        part: &'static str,
    ) -> Result<Origin<'data>, Problem> {
        let data = file_part(self.data, offset, size, part)?;
        Ok(Origin { label, path: self.path, data })
    }
}
