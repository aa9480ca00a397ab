//! Where a loader put a program's code.

use object::LittleEndian as LE;
use object::macho::{self, MachHeader64};
use object::read::macho::{MachHeader as _, Segment as _};

#[derive(Default)]
pub(in crate::bench::runner) struct Layout {
    /// What the loader added to the file's addresses, which Mach-O calls the slide.
    pub bias: u64,
    pub segments: Vec<Segment>,
}

/// A segment of code, as the loader mapped it.
pub(in crate::bench::runner) struct Segment {
    pub address: u64,
    pub file_offset: usize,
    pub memory: &'static [u8],
}

impl Layout {
    /// `head` gives that many bytes from the mapped header on. It is asked only for those that the
    /// header says are there. `None` unless all the code is in the segment that holds the header.
    pub fn of_mach_o(head: impl Fn(usize) -> Option<&'static [u8]>) -> Option<Layout> {
        type Header = MachHeader64<LE>;
        let header = Header::parse(head(size_of::<Header>())?, 0).ok()?;
        let front = head(size_of::<Header>() + header.sizeofcmds(LE) as usize)?;
        let mut commands = header.load_commands(LE, front, 0).ok()?;
        let mut code: Vec<&macho::SegmentCommand64<LE>> = Vec::new();
        while let Some(command) = commands.next().ok()? {
            let segment = command.segment_64().ok()?.map(|(segment, _)| segment);
            code.extend(segment.filter(|it| it.initprot(LE).contains(macho::VM_PROT_EXECUTE)));
        }
        let [text] = code[..] else { return None };
        if header.filetype(LE) != macho::MH_EXECUTE || text.fileoff(LE) != 0 {
            return None;
        }
        let (address, memory) = (text.vmaddr(LE), head(text.filesize(LE) as usize)?);
        let bias = (memory.as_ptr() as u64).wrapping_sub(address);
        Some(Layout { bias, segments: vec![Segment { address, file_offset: 0, memory }] })
    }
}
