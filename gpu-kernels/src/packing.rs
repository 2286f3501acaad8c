//! The form in which the built-ins' PTX is compressed. The builder packs it, and the host unpacks it.
//!
//! The numbers of registers and labels make code that repeats look different each time. So each becomes its kind, and
//! then how recently it was used or how far it is from the last new one. That halves what zlib leaves. All other text stays.

/// What a number can follow. A kind is written as [`FIRST_KIND`] plus its place here.
const KINDS: [&[u8]; 5] = [b"%rd", b"%rs", b"%r", b"%p", b"$L_"];
const FIRST_KIND: u8 = 0x80;

/// Goes before a byte of the text that is not ASCII. After a kind, it goes before four bytes of a number.
const ESCAPE: u8 = 0xff;

/// After a kind, a smaller byte is a place among the recent numbers.
const RECENT: usize = 64;

/// The others are distances from the last new number, and this one stands for none.
const NO_DISTANCE: u32 = 160;

/// The numbers of one kind so far.
#[derive(Clone, Copy)]
struct History {
    /// The latest first.
    recent: [u32; RECENT],
    last_new: u32,
}

impl History {
    const EMPTY: Self = Self { recent: [u32::MAX; RECENT], last_new: 0 };

    fn note(&mut self, number: u32, place: Option<usize>) {
        self.recent.copy_within(..place.unwrap_or(RECENT - 1), 1);
        self.recent[0] = number;
        if place.is_none() {
            self.last_new = number;
        }
    }
}

/// The kind and the number that `text` starts with, and what follows them.
fn split_number(text: &[u8]) -> Option<(usize, u32, &[u8])> {
    let kind = KINDS.iter().position(|kind| text.starts_with(kind))?;
    let text = &text[KINDS[kind].len()..];
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let is_plain = matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.len() < 10;
    is_plain
        .then(|| (kind, digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')), rest))
}

/// Appends the packed form of `text`.
pub fn pack(mut text: &[u8], packed: &mut impl Extend<u8>) {
    let mut histories = [History::EMPTY; KINDS.len()];
    while let [byte, rest @ ..] = text {
        let Some((kind, number, rest)) = matches!(byte, b'%' | b'$').then(|| split_number(text)).flatten()
        else {
            packed.extend((!byte.is_ascii()).then_some(ESCAPE).into_iter().chain([*byte]));
            text = rest;
            continue;
        };
        let history = &mut histories[kind];
        let place = history.recent.iter().position(|&recent| recent == number);
        packed.extend([FIRST_KIND + kind as u8]);
        match (place, u8::try_from(number.wrapping_sub(history.last_new).wrapping_add(NO_DISTANCE))) {
            (Some(place), _) => packed.extend([place as u8]),
            (_, Ok(code)) if (RECENT as u8..ESCAPE).contains(&code) => packed.extend([code]),
            _ => packed.extend([ESCAPE].into_iter().chain(number.to_le_bytes())),
        }
        history.note(number, place);
        text = rest;
    }
}

/// Appends the text that `packed` was made of, unless it is no such form.
pub fn unpack(packed: &[u8], text: &mut impl Extend<u8>) -> Option<()> {
    let (mut histories, mut bytes) = ([History::EMPTY; KINDS.len()], packed.iter().copied());
    while let Some(byte) = bytes.next() {
        if byte.is_ascii() || byte == ESCAPE {
            text.extend([if byte == ESCAPE { bytes.next()? } else { byte }]);
            continue;
        }
        let (kind, code) = (usize::from(byte - FIRST_KIND), bytes.next()?);
        let (history, place) =
            (histories.get_mut(kind)?, Some(usize::from(code)).filter(|&place| place < RECENT));
        let number = match (place, code) {
            (Some(place), _) => history.recent[place],
            (_, ESCAPE) => u32::from_le_bytes([bytes.next()?, bytes.next()?, bytes.next()?, bytes.next()?]),
            _ => history.last_new.wrapping_add(code.into()).wrapping_sub(NO_DISTANCE),
        };
        history.note(number, place);
        let digits =
            (0..=number.max(1).ilog10()).rev().map(|power| b'0' + (number / 10u32.pow(power) % 10) as u8);
        text.extend(KINDS[kind].iter().copied().chain(digits));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::format;
    use std::string::String;
    use std::vec::Vec;

    use super::*;

    fn packed(text: &str) -> Vec<u8> {
        let mut packed = Vec::new();
        pack(text.as_bytes(), &mut packed);
        packed
    }

    #[test]
    fn any_text_comes_back() {
        let numbers: String =
            (0..400).map(|step| format!("%r{} %p{}", step * step % 1009, step % 70)).collect();
        for text in ["", "%r", "%r<9> %rd007 %rs0 $L_999999999 %p4294967295 é %r12%r12", &numbers] {
            let mut unpacked = Vec::new();
            assert_eq!(unpack(&packed(text), &mut unpacked), Some(()));
            assert_eq!(unpacked, text.as_bytes());
        }
    }

    #[test]
    fn code_that_repeats_with_other_registers_looks_the_same() {
        let packed = packed("mov %r9, 0;add %r10, %r9;add %r11, %r10;add %r12, %r11;");
        assert_eq!(packed[packed.len() - 11..], packed[packed.len() - 22..packed.len() - 11]);
    }

    #[test]
    fn a_cut_or_an_unknown_kind_is_refused() {
        for packed in [&[FIRST_KIND][..], &[ESCAPE], &[FIRST_KIND, ESCAPE, 1], &[FIRST_KIND + 9, 0]] {
            assert_eq!(unpack(packed, &mut Vec::new()), None);
        }
    }
}
