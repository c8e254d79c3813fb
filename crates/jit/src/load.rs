//! Loads an ELF object file from LLVM into executable memory.
//!
//! The emitter's modules refer to nothing outside themselves, since they reach the host through
//! plain addresses, and they have no variables. So loading is only laying the sections side by
//! side, and filling in the references from code to constants and to other code.

use std::collections::HashMap;
use std::error::Error;

use memmap2::{Mmap, MmapMut};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SectionFlags, SectionIndex, elf,
};

type File<'data> = ElfFile64<'data, LittleEndian>;
type Section<'data, 'file> = ElfSection64<'data, 'file, LittleEndian>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Native code, which is unmapped when this is dropped.
pub(crate) struct Executable {
    memory: Mmap,
    /// The offset of its entry function.
    entry: usize,
}

/// Where each section that is loaded starts in the memory.
struct Offsets(HashMap<SectionIndex, usize>);

impl Offsets {
    fn of_symbol<'data>(&self, symbol: &impl ObjectSymbol<'data>) -> Result<usize> {
        let section = symbol.section_index().and_then(|index| self.0.get(&index));
        let name = symbol.name().unwrap_or_default();
        let start = section.ok_or_else(|| format!("it needs `{name}`, which it does not have"))?;
        Ok(start + symbol.address() as usize)
    }
}

impl Executable {
    /// Loads `object`, and finds the function `entry` in it.
    pub fn load(object: &[u8], entry: &str) -> Result<Self> {
        let file = File::parse(object)?;
        let sections: Vec<Section<'_, '_>> = file.sections().filter(is_loaded).collect();
        let mut offsets = Offsets(HashMap::new());
        let mut len = 0usize;
        for section in &sections {
            let start = len.next_multiple_of(section.align().max(1) as usize);
            offsets.0.insert(section.index(), start);
            len = start + section.size() as usize;
        }

        let mut memory = MmapMut::map_anon(len)?;
        for section in &sections {
            let data = section.data()?;
            memory[offsets.0[&section.index()]..][..data.len()].copy_from_slice(data);
            relocate(&file, section, &offsets, &mut memory)?;
        }
        let memory = memory.make_exec()?;
        #[cfg(target_arch = "aarch64")]
        flush_instruction_cache(&memory)?;

        let symbol = file
            .symbol_by_name(entry)
            .ok_or("it has no entry function")?;
        Ok(Self {
            entry: offsets.of_symbol(&symbol)?,
            memory,
        })
    }

    /// The address of the entry function.
    #[inline]
    pub fn entry(&self) -> *const u8 {
        self.memory.as_ptr().wrapping_add(self.entry)
    }
}

fn is_loaded(section: &Section<'_, '_>) -> bool {
    match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_ALLOC),
        _ => false,
    }
}

/// Fills in the references of a section that has been copied to `memory`.
fn relocate(
    file: &File<'_>,
    section: &Section<'_, '_>,
    offsets: &Offsets,
    memory: &mut [u8],
) -> Result<()> {
    let base = memory.as_ptr().addr() as i64;
    for (offset, relocation) in section.relocations() {
        let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
            (relocation.target(), relocation.flags())
        else {
            return Err("a relocation has no symbol".into());
        };
        let symbol = offsets.of_symbol(&file.symbol_by_index(symbol)?)?;
        let start = offsets.0[&section.index()] + offset as usize;
        let reference = Reference {
            place: base + start as i64,
            target: base + symbol as i64 + relocation.addend(),
        };
        let word = memory.get_mut(start..).and_then(<[u8]>::first_chunk_mut);
        let word = word.ok_or("a relocation is outside its section")?;
        let patched = match file.architecture() {
            Architecture::X86_64 => reference.patch_x86_64(r_type),
            Architecture::Aarch64 => reference.patch_aarch64(r_type, u32::from_le_bytes(*word)),
            _ => None,
        };
        let unknown = || format!("it has a relocation of the unknown type {}", r_type.0);
        *word = patched.ok_or_else(unknown)?.to_le_bytes();
    }
    Ok(())
}

/// The word at the address `place` refers to the address `target`.
///
/// The limit on a shader's size keeps the two within the reach of every type of relocation.
#[derive(Clone, Copy)]
struct Reference {
    place: i64,
    target: i64,
}

impl Reference {
    fn distance(self) -> i64 {
        self.target - self.place
    }

    /// The word's new value, if the type is known.
    fn patch_x86_64(self, r_type: elf::RelocationType) -> Option<u32> {
        matches!(r_type, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32).then_some(self.distance() as u32)
    }

    /// The new value of `instruction`, whose immediate field is zero, if the type is known.
    ///
    /// An address takes two instructions: `adrp` finds its 4 KiB page, and the next one adds the
    /// offset in that page, which a load counts in units of its own size.
    fn patch_aarch64(self, r_type: elf::RelocationType, instruction: u32) -> Option<u32> {
        let pages = ((self.target >> 12) - (self.place >> 12)) as u32;
        let offset_in_page = |unit: u32| (self.target as u32 % 4096 / unit) << 10;
        let immediate = match r_type {
            elf::R_AARCH64_PREL32 => return Some(self.distance() as u32),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                (self.distance() >> 2) as u32 & 0x03ff_ffff
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5,
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => offset_in_page(1),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => offset_in_page(2),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => offset_in_page(4),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => offset_in_page(8),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => offset_in_page(16),
            _ => return None,
        };
        Some(instruction | immediate)
    }
}

/// An Arm processor does not see newly written code until it is told to.
#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code)]
fn flush_instruction_cache(code: &[u8]) -> Result<()> {
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped.
    if unsafe { clear_cache::clear_cache(range.start, range.end) } {
        Ok(())
    } else {
        Err("the instruction cache could not be flushed".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected words are what an assembler gives for the instructions in the comments.
    #[test]
    fn aarch64_immediates_are_encoded() {
        let patch = |r_type, instruction, place, target| {
            Reference { place, target }.patch_aarch64(r_type, instruction)
        };
        // adrp x8, five pages on, and then one page back
        let adrp = elf::R_AARCH64_ADR_PREL_PG_HI21;
        assert_eq!(patch(adrp, 0x9000_0008, 0x1ffc, 0x6010), Some(0xb000_0028));
        assert_eq!(patch(adrp, 0x9000_0008, 0x2000, 0x1ff0), Some(0xf0ff_ffe8));
        // ldr q0, [x8, #0x130]
        let load = elf::R_AARCH64_LDST128_ABS_LO12_NC;
        assert_eq!(patch(load, 0x3dc0_0100, 0, 0x7130), Some(0x3dc0_4d00));
        // add x8, x8, #0x130
        let add = elf::R_AARCH64_ADD_ABS_LO12_NC;
        assert_eq!(patch(add, 0x9100_0108, 0, 0x7130), Some(0x9104_c108));
        // bl, eight bytes back
        let call = elf::R_AARCH64_CALL26;
        assert_eq!(patch(call, 0x9400_0000, 0x108, 0x100), Some(0x97ff_fffe));
        assert_eq!(patch(elf::R_AARCH64_ADR_GOT_PAGE, 0x9000_0008, 0, 0), None);
    }
}
