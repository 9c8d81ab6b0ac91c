//! Reads a waiting process's memory.

use super::check;
use rustc_hash::FxHashMap;
use std::io;

const PAGE: u64 = 4096;
const MOST_PAGES: usize = 256;
/// The kernel's own limits on one word and on all of them.
const LONGEST_STRING: usize = 128 << 10;
const MOST_BYTES: usize = 6 << 20;

pub(super) struct Memory {
    pid: u32,
    /// Where in `bytes` each page lies, by its number.
    pages: FxHashMap<u64, usize>,
    bytes: Vec<u8>,
    total: usize,
}

impl Memory {
    pub fn of(pid: u32) -> Self {
        Self { pid, pages: FxHashMap::default(), bytes: Vec::with_capacity(16 * PAGE as usize), total: 0 }
    }

    /// Reads these pages with one system call, up to the first that cannot be read.
    fn load(&mut self, numbers: &[u64]) -> io::Result<()> {
        if self.bytes.len() > MOST_PAGES * PAGE as usize {
            self.pages.clear();
            self.bytes.clear();
        }
        let (at, length) = (self.bytes.len(), numbers.len() * PAGE as usize);
        self.bytes.reserve(length);
        let local = libc::iovec { iov_base: self.bytes.spare_capacity_mut().as_mut_ptr().cast(), iov_len: length };
        let page = |number: &u64| libc::iovec { iov_base: (number * PAGE) as *mut _, iov_len: PAGE as usize };
        let remote: Vec<_> = numbers.iter().map(page).collect();
        // SAFETY: `local` describes the room that was reserved, and only what the kernel filled becomes part of the
        // vector. The kernel checks `remote`, and reads a page whole or not at all.
        unsafe {
            let read = check(
                libc::process_vm_readv(self.pid as i32, &local, 1, remote.as_ptr(), remote.len() as _, 0) as i64,
            )?;
            self.bytes.set_len(at + read as usize);
        }
        self.pages.extend(numbers.iter().copied().zip((at..self.bytes.len()).step_by(PAGE as usize)));
        Ok(())
    }

    /// From `address` to the end of its page.
    fn page(&mut self, address: u64) -> io::Result<&[u8]> {
        if !self.pages.contains_key(&(address / PAGE)) {
            self.load(&[address / PAGE])?;
        }
        let page = self.pages.get(&(address / PAGE)).and_then(|&at| self.bytes.get(at..at + PAGE as usize));
        Ok(&page.ok_or(io::Error::from_raw_os_error(libc::EFAULT))?[(address % PAGE) as usize..])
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
        let mut pointers = Vec::new();
        if address == 0 {
            return Ok(Vec::new());
        }
        loop {
            let mut pointer = [0; 8];
            self.fill(address.wrapping_add((pointers.len() * width) as u64), &mut pointer[..width])?;
            match u64::from_le_bytes(pointer) {
                0 => break,
                _ if pointers.len() * width > MOST_BYTES => return Err(io::Error::from_raw_os_error(libc::E2BIG)),
                pointer => pointers.push(pointer),
            }
        }
        let mut strings = Vec::with_capacity(pointers.len());
        for some in pointers.chunks(MOST_PAGES) {
            let mut missing: Vec<u64> =
                some.iter().map(|pointer| pointer / PAGE).filter(|page| !self.pages.contains_key(page)).collect();
            missing.sort_unstable();
            missing.dedup();
            // A page that cannot be read fails below, where it is needed.
            let _ = (!missing.is_empty()).then(|| self.load(&missing));
            some.iter().try_for_each(|&pointer| self.string(pointer).map(|string| strings.push(string)))?;
        }
        Ok(strings)
    }
}
