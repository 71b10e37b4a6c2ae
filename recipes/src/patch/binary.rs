//! What `git diff --binary` writes: a file or a delta, deflated, in base 85.

use std::io::Read;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A few lines can unfold to any size.
const MAX_BYTES: usize = 256 << 20;

pub struct Binary {
    is_delta: bool,
    data: Vec<u8>,
}

impl Binary {
    /// `None` if it is damaged or incomplete.
    pub fn read(lines: &[&str]) -> Option<Self> {
        let (method, size) = lines.first()?.split_once(' ')?;
        let size = size.parse::<usize>().ok().filter(|size| *size <= MAX_BYTES)?;
        let mut deflated = Vec::new();
        for line in lines[1..].iter().take_while(|line| !line.is_empty()) {
            let (length, groups) = line.as_bytes().split_first()?;
            // `A` stands for 1, and `z` for 52.
            let end = deflated.len() + DIGITS[10..62].iter().position(|digit| digit == length)? + 1;
            for group in groups.chunks(5) {
                let add = |sum: u32, digit: &u8| {
                    sum.checked_mul(85)?.checked_add(DIGITS.iter().position(|d| d == digit)? as u32)
                };
                deflated.extend(group.iter().try_fold(0, add)?.to_be_bytes());
            }
            deflated.truncate(end);
        }
        let mut data = Vec::new();
        flate2::read::ZlibDecoder::new(&deflated[..])
            .take(size as u64 + 1)
            .read_to_end(&mut data)
            .ok()?;
        (data.len() == size).then_some(Self { is_delta: method == "delta", data })
    }

    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>, String> {
        match self.is_delta {
            true => follow(&self.data, old).ok_or("the binary patch is for another file".into()),
            false => Ok(self.data.clone()),
        }
    }
}

/// A delta is two sizes, and then orders to copy from the old file or to insert what follows.
fn follow(delta: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = delta.iter().copied();
    let (old_size, new_size) = (size(&mut bytes)?, size(&mut bytes)?);
    let mut new = Vec::new();
    while let Some(order) = bytes.next().filter(|_| new.len() <= MAX_BYTES) {
        if order < 0x80 {
            new.extend(bytes.by_ref().take(order.into()));
            continue;
        }
        // Its low bits say which bytes of the offset and of the length follow.
        let mut fields = 0_u64;
        for bit in (0..7).filter(|bit| (order >> bit) & 1 == 1) {
            fields |= u64::from(bytes.next()?) << (8 * bit);
        }
        let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
        new.extend(old.get(offset..offset + if length == 0 { 1 << 16 } else { length })?);
    }
    (old.len() == old_size && new.len() == new_size).then_some(new)
}

fn size(bytes: &mut impl Iterator<Item = u8>) -> Option<usize> {
    let mut size = 0;
    for (byte, shift) in bytes.zip((0..35).step_by(7)) {
        size |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(size);
        }
    }
    None
}
