//! Writes the starting corpus to `fuzz/corpus`.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    for (number, (target, seed)) in fuzz::seeds().into_iter().enumerate() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        fs::create_dir_all(&dir)?;
        fs::write(dir.join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}
