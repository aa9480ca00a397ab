//! What each relocation type of an ELF object computes, after the two processor ABIs.

use object::elf::{self, RelocationType};

use crate::base::arch::Arch;
use crate::image::link::Base::{Got, GotPage, Page, Place, Zero};
use crate::image::link::Field::{
    Adr, Adrp, Bytes, High12, Keep16, Low12, Offset15, Signed, SignedTop16, Top16, Unsigned, Words,
};
use crate::image::link::Recipe;
use crate::image::link::Value::{GotSlot, GotStart, Target, ThreadOffset, ThreadSlot};

/// Whether the type only marks an instruction, and changes no bytes.
pub(super) fn is_marker(arch: Arch, kind: RelocationType) -> bool {
    match arch {
        Arch::X86_64 => matches!(kind, elf::R_X86_64_NONE | elf::R_X86_64_TLSDESC_CALL),
        Arch::Aarch64 => matches!(
            kind,
            elf::R_AARCH64_NONE
                | elf::R_AARCH64_TLSDESC_LDR
                | elf::R_AARCH64_TLSDESC_ADD
                | elf::R_AARCH64_TLSDESC_CALL
        ),
    }
}

pub(super) fn recipe(arch: Arch, kind: RelocationType) -> Option<Recipe> {
    match arch {
        Arch::X86_64 => x86_64(kind),
        Arch::Aarch64 => aarch64(kind).or_else(|| aarch64_thread_local(kind)),
    }
}

fn x86_64(kind: RelocationType) -> Option<Recipe> {
    Some(match kind {
        elf::R_X86_64_64 => Recipe(Target, Zero, Bytes(8)),
        elf::R_X86_64_32 => Recipe(Target, Zero, Unsigned(4)),
        elf::R_X86_64_32S => Recipe(Target, Zero, Signed(4)),
        elf::R_X86_64_16 => Recipe(Target, Zero, Bytes(2)),
        elf::R_X86_64_8 => Recipe(Target, Zero, Bytes(1)),
        elf::R_X86_64_PC64 => Recipe(Target, Place, Bytes(8)),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Recipe(Target, Place, Signed(4)),
        elf::R_X86_64_PC16 => Recipe(Target, Place, Signed(2)),
        elf::R_X86_64_PC8 => Recipe(Target, Place, Signed(1)),
        elf::R_X86_64_GOTOFF64 | elf::R_X86_64_PLTOFF64 => Recipe(Target, Got, Bytes(8)),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_CODE_4_GOTPCRELX
        | elf::R_X86_64_CODE_5_GOTPCRELX
        | elf::R_X86_64_CODE_6_GOTPCRELX => Recipe(GotSlot, Place, Signed(4)),
        elf::R_X86_64_GOTPCREL64 => Recipe(GotSlot, Place, Bytes(8)),
        elf::R_X86_64_GOT32 => Recipe(GotSlot, Got, Signed(4)),
        elf::R_X86_64_GOT64 | elf::R_X86_64_GOTPLT64 => Recipe(GotSlot, Got, Bytes(8)),
        elf::R_X86_64_GOTPC32 => Recipe(GotStart, Place, Signed(4)),
        elf::R_X86_64_GOTPC64 => Recipe(GotStart, Place, Bytes(8)),
        elf::R_X86_64_TPOFF32 | elf::R_X86_64_DTPOFF32 => Recipe(ThreadOffset, Zero, Signed(4)),
        elf::R_X86_64_TPOFF64 | elf::R_X86_64_DTPOFF64 => Recipe(ThreadOffset, Zero, Bytes(8)),
        elf::R_X86_64_TLSGD
        | elf::R_X86_64_TLSLD
        | elf::R_X86_64_GOTTPOFF
        | elf::R_X86_64_CODE_4_GOTTPOFF
        | elf::R_X86_64_CODE_5_GOTTPOFF
        | elf::R_X86_64_CODE_6_GOTTPOFF
        | elf::R_X86_64_GOTPC32_TLSDESC
        | elf::R_X86_64_CODE_4_GOTPC32_TLSDESC => Recipe(ThreadSlot, Place, Signed(4)),
        _ => return None,
    })
}

fn aarch64(kind: RelocationType) -> Option<Recipe> {
    Some(match kind {
        elf::R_AARCH64_ABS64 => Recipe(Target, Zero, Bytes(8)),
        elf::R_AARCH64_ABS32 => Recipe(Target, Zero, Bytes(4)),
        elf::R_AARCH64_ABS16 => Recipe(Target, Zero, Bytes(2)),
        elf::R_AARCH64_PREL64 => Recipe(Target, Place, Bytes(8)),
        elf::R_AARCH64_PREL32 | elf::R_AARCH64_PLT32 => Recipe(Target, Place, Signed(4)),
        elf::R_AARCH64_PREL16 => Recipe(Target, Place, Signed(2)),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => Recipe(Target, Place, Words(26)),
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => Recipe(Target, Place, Words(19)),
        elf::R_AARCH64_TSTBR14 => Recipe(Target, Place, Words(14)),
        elf::R_AARCH64_ADR_PREL_LO21 => Recipe(Target, Place, Adr),
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC => {
            Recipe(Target, Page, Adrp)
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
            Recipe(Target, Zero, Low12(0))
        }
        elf::R_AARCH64_LDST16_ABS_LO12_NC => Recipe(Target, Zero, Low12(1)),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => Recipe(Target, Zero, Low12(2)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => Recipe(Target, Zero, Low12(3)),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => Recipe(Target, Zero, Low12(4)),
        elf::R_AARCH64_MOVW_UABS_G0 => Recipe(Target, Zero, Top16(0)),
        elf::R_AARCH64_MOVW_UABS_G1 => Recipe(Target, Zero, Top16(1)),
        elf::R_AARCH64_MOVW_UABS_G2 => Recipe(Target, Zero, Top16(2)),
        elf::R_AARCH64_MOVW_UABS_G3 => Recipe(Target, Zero, Top16(3)),
        elf::R_AARCH64_MOVW_UABS_G0_NC => Recipe(Target, Zero, Keep16(0)),
        elf::R_AARCH64_MOVW_UABS_G1_NC => Recipe(Target, Zero, Keep16(1)),
        elf::R_AARCH64_MOVW_UABS_G2_NC => Recipe(Target, Zero, Keep16(2)),
        elf::R_AARCH64_MOVW_SABS_G0 => Recipe(Target, Zero, SignedTop16(0)),
        elf::R_AARCH64_MOVW_SABS_G1 => Recipe(Target, Zero, SignedTop16(1)),
        elf::R_AARCH64_MOVW_SABS_G2 => Recipe(Target, Zero, SignedTop16(2)),
        elf::R_AARCH64_MOVW_PREL_G0 => Recipe(Target, Place, SignedTop16(0)),
        elf::R_AARCH64_MOVW_PREL_G1 => Recipe(Target, Place, SignedTop16(1)),
        elf::R_AARCH64_MOVW_PREL_G2 => Recipe(Target, Place, SignedTop16(2)),
        elf::R_AARCH64_MOVW_PREL_G0_NC => Recipe(Target, Place, Keep16(0)),
        elf::R_AARCH64_MOVW_PREL_G1_NC => Recipe(Target, Place, Keep16(1)),
        elf::R_AARCH64_MOVW_PREL_G2_NC => Recipe(Target, Place, Keep16(2)),
        elf::R_AARCH64_GOTREL64 => Recipe(Target, Got, Bytes(8)),
        elf::R_AARCH64_GOTREL32 => Recipe(Target, Got, Signed(4)),
        elf::R_AARCH64_ADR_GOT_PAGE => Recipe(GotSlot, Page, Adrp),
        elf::R_AARCH64_LD64_GOT_LO12_NC => Recipe(GotSlot, Zero, Low12(3)),
        elf::R_AARCH64_GOT_LD_PREL19 => Recipe(GotSlot, Place, Words(19)),
        elf::R_AARCH64_LD64_GOTOFF_LO15 => Recipe(GotSlot, Got, Offset15),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => Recipe(GotSlot, GotPage, Offset15),
        elf::R_AARCH64_GOTPCREL32 => Recipe(GotSlot, Place, Signed(4)),
        _ => return None,
    })
}

fn aarch64_thread_local(kind: RelocationType) -> Option<Recipe> {
    Some(match kind {
        elf::R_AARCH64_TLSGD_ADR_PAGE21
        | elf::R_AARCH64_TLSLD_ADR_PAGE21
        | elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21
        | elf::R_AARCH64_TLSDESC_ADR_PAGE21 => Recipe(ThreadSlot, Page, Adrp),
        elf::R_AARCH64_TLSGD_ADR_PREL21
        | elf::R_AARCH64_TLSLD_ADR_PREL21
        | elf::R_AARCH64_TLSDESC_ADR_PREL21 => Recipe(ThreadSlot, Place, Adr),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC
        | elf::R_AARCH64_TLSLD_ADD_LO12_NC
        | elf::R_AARCH64_TLSDESC_ADD_LO12 => Recipe(ThreadSlot, Zero, Low12(0)),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC | elf::R_AARCH64_TLSDESC_LD64_LO12 => {
            Recipe(ThreadSlot, Zero, Low12(3))
        }
        elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 | elf::R_AARCH64_TLSDESC_LD_PREL19 => {
            Recipe(ThreadSlot, Place, Words(19))
        }
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 | elf::R_AARCH64_TLSLD_ADD_DTPREL_HI12 => {
            Recipe(ThreadOffset, Zero, High12)
        }
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12
        | elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12
        | elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => Recipe(ThreadOffset, Zero, Low12(0)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC => Recipe(ThreadOffset, Zero, Low12(1)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC => Recipe(ThreadOffset, Zero, Low12(2)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => Recipe(ThreadOffset, Zero, Low12(3)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => Recipe(ThreadOffset, Zero, Low12(4)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0 => Recipe(ThreadOffset, Zero, SignedTop16(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1 => Recipe(ThreadOffset, Zero, SignedTop16(1)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G2 => Recipe(ThreadOffset, Zero, SignedTop16(2)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => Recipe(ThreadOffset, Zero, Keep16(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC => Recipe(ThreadOffset, Zero, Keep16(1)),
        _ => return None,
    })
}
