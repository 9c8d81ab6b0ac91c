//! Reads a waiting process's memory.

use super::check;
use rustc_hash::FxHashMap;
use std::{collections::hash_map::Entry, io};

const PAGE: u64 = 4096;
/// The kernel's own limits on one word and on all of them.
const LONGEST_STRING: usize = 128 << 10;
const MOST_BYTES: usize = 6 << 20;

pub(super) struct Memory {
    pid: u32,
    pages: FxHashMap<u64, Box<[u8]>>,
    total: usize,
}

impl Memory {
    pub fn of(pid: u32) -> Self {
        Self { pid, pages: FxHashMap::default(), total: 0 }
    }

    /// From `address` to the end of its page.
    fn page(&mut self, address: u64) -> io::Result<&[u8]> {
        if self.pages.len() > 256 {
            self.pages.clear();
        }
        let page = match self.pages.entry(address / PAGE) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let mut page = vec![0; PAGE as usize].into_boxed_slice();
                let local = libc::iovec { iov_base: page.as_mut_ptr().cast(), iov_len: page.len() };
                let remote = libc::iovec { iov_base: (address / PAGE * PAGE) as *mut _, iov_len: page.len() };
                // SAFETY: `local` describes `page`. The kernel checks `remote`, and reads a page whole or not at all.
                check(unsafe { libc::process_vm_readv(self.pid as i32, &local, 1, &remote, 1, 0) } as i64)?;
                slot.insert(page)
            }
        };
        Ok(&page[(address % PAGE) as usize..])
    }

    pub fn fill(&mut self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            let page = self.page(address.wrapping_add(done as u64))?;
            let length = page.len().min(bytes.len() - done);
            bytes[done..done + length].copy_from_slice(&page[..length]);
            done += length;
        }
        Ok(())
    }

    pub fn string(&mut self, address: u64) -> io::Result<Vec<u8>> {
        let mut string = Vec::new();
        while string.len() <= LONGEST_STRING && self.total <= MOST_BYTES {
            let page = self.page(address.wrapping_add(string.len() as u64))?;
            if let Ok(rest) = std::ffi::CStr::from_bytes_until_nul(page) {
                string.extend_from_slice(rest.to_bytes());
                self.total += string.len() + 1;
                return Ok(string);
            }
            string.extend_from_slice(page);
        }
        Err(io::Error::from_raw_os_error(libc::E2BIG))
    }

    /// A list of strings such as `argv`, whose pointers are `width` bytes long.
    pub fn strings(&mut self, address: u64, width: usize) -> io::Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        if address == 0 {
            return Ok(strings);
        }
        loop {
            let mut pointer = [0; 8];
            self.fill(address.wrapping_add((strings.len() * width) as u64), &mut pointer[..width])?;
            match u64::from_le_bytes(pointer) {
                0 => break,
                pointer => strings.push(self.string(pointer)?),
            }
        }
        Ok(strings)
    }
}
