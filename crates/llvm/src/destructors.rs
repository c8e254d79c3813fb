//! Stops a loaded libLLVM from registering any more destructors.
//!
//! LLVM registers one for each of its local statics when that is first used, which is in the middle of compiling. Being
//! the latest, they would run before [the handler that holds compiling back](crate::exit), under a thread that needs them.
//! They only free memory, so the library's own reference to `__cxa_atexit` is pointed at a function that does nothing.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

// Tags of the dynamic section.
const PLT_RELOCATIONS: [usize; 2] = [23, 2];
const RELOCATIONS: [usize; 2] = [7, 8];
const STRINGS: usize = 5;
const SYMBOLS: usize = 6;

extern "C" fn ignore(
    _destructor: *mut c_void,
    _object: *mut c_void,
    _library: *mut c_void,
) -> c_int {
    0
}

/// # Safety
///
/// `inside` is an address in a shared library that stays loaded, and that no other thread is using yet.
pub(crate) unsafe fn forgo(inside: *const c_void) -> Option<()> {
    // SAFETY: the loader has mapped the headers and tables that it relocated the library with, and the words that its
    // relocations name are the library's data.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(inside, &raw mut found) != 0).then_some(())?;
        let base = found.dli_fbase;
        let header = &*found.dli_fbase.cast::<Elf64_Ehdr>();
        let segments: &[Elf64_Phdr] = std::slice::from_raw_parts(
            base.add(header.e_phoff as usize).cast(),
            header.e_phnum.into(),
        );
        let segment = |kind: u32| segments.iter().find(|segment| segment.p_type == kind);
        // Only then are its addresses offsets from its base.
        segment(libc::PT_LOAD).filter(|first| first.p_vaddr == 0)?;
        let dynamic = segment(libc::PT_DYNAMIC)?;
        let entries: &[[usize; 2]] = std::slice::from_raw_parts(
            base.add(dynamic.p_vaddr as usize).cast(),
            dynamic.p_memsz as usize / 16,
        );
        let value = |tag: usize| {
            entries
                .iter()
                .find(|entry| entry[0] == tag)
                .map(|entry| entry[1])
        };
        // Some loaders have added the base already.
        let table =
            |tag: usize| value(tag).map(|at| base.add(at.checked_sub(base.addr()).unwrap_or(at)));
        let strings = table(STRINGS)?;
        let symbols = table(SYMBOLS)?.cast::<Elf64_Sym>();
        let page = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).ok()?;
        for [start, size] in [PLT_RELOCATIONS, RELOCATIONS] {
            let Some((start, size)) = table(start).zip(value(size)) else {
                continue;
            };
            for &[offset, info, _] in
                std::slice::from_raw_parts(start.cast::<[usize; 3]>(), size / 24)
            {
                let symbol = info >> 32;
                if symbol == 0
                    || CStr::from_ptr(strings.add((*symbols.add(symbol)).st_name as usize).cast())
                        != c"__cxa_atexit"
                {
                    continue;
                }
                let first = offset - offset % page;
                (libc::mprotect(base.add(first), page, libc::PROT_READ | libc::PROT_WRITE) == 0)
                    .then_some(())?;
                base.add(offset)
                    .cast::<*const ()>()
                    .write(ignore as *const ());
                let sealed = |it: &Elf64_Phdr| {
                    it.p_vaddr as usize <= offset
                        && first + page <= (it.p_vaddr + it.p_memsz) as usize
                };
                if segment(libc::PT_GNU_RELRO).is_some_and(sealed) {
                    libc::mprotect(base.add(first), page, libc::PROT_READ);
                }
                return Some(());
            }
        }
        None
    }
}
