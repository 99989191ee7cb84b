//! Results for OPA's Go host, which must outlast their evaluation.
//!
//! That host gives an instance back to its pool before it copies the result out, so the next
//! evaluation may already be running. The results that let something pass are constants, which no
//! other result can ever overwrite or turn into. The rest are kept for many evaluations.

use std::cell::RefCell;
use std::collections::VecDeque;

const CONSTANTS: [&str; 3] = ["{{\"result\":true}}\0", "{{\"result\":false}}\0", "{{\"result\":[]}}\0"];
const MAX: usize = 1024;
const MAX_BYTES: usize = 8 << 20;

thread_local! {
    /// The oldest first, and their total size.
    static KEPT: RefCell<(VecDeque<String>, usize)> = const { RefCell::new((VecDeque::new(), 0)) };
}

/// Gives the address of the text, followed by a NUL.
pub fn keep(result: String) -> *const u8 {
    let result = result + "\0";
    if let Some(constant) = CONSTANTS.iter().find(|constant| **constant == result) {
        return constant.as_ptr();
    }
    KEPT.with_borrow_mut(|(kept, bytes)| {
        while kept.len() >= MAX || *bytes > MAX_BYTES {
            *bytes -= kept.pop_front().map_or(*bytes, |oldest| oldest.len());
        }
        *bytes += result.len();
        let pointer = result.as_ptr();
        kept.push_back(result);
        pointer
    })
}
