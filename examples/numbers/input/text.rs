//! Numbers as people, programs and spreadsheets write them.
//!
//! They stand between white space, commas or semicolons, perhaps in quotes or brackets. `# ` starts a
//! comment, and lines of words before the first number are a heading. Whatever could be read in two ways
//! is refused.

use std::borrow::Cow;

use super::Numbers;
use crate::Result;

/// UTF-8, or UTF-16 with its byte order mark. Other bytes may be in a heading or a comment.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    };
    if text.contains('\0') { Err("this is neither text nor a .npy array".into()) } else { Ok(text) }
}

/// Whole numbers stay exact, as `i64` or else `u64`. If any is not whole, all are `f64`.
pub fn parse(text: &str) -> Result<Numbers> {
    let words = words(text)?;
    if let Ok(signed) = words.iter().map(|(_, word)| word.parse()).collect() {
        return Ok(Numbers::I64(signed));
    }
    if let Ok(unsigned) = words.iter().map(|(_, word)| word.parse()).collect() {
        return Ok(Numbers::U64(unsigned));
    }
    let float = |(line, word): &(usize, Cow<'_, str>)| {
        let value: f64 = word.parse().map_err(|_| format!("line {line}: {word:?} is not a number"))?;
        let digits = word.trim_start_matches(['+', '-']);
        let rounded = is_digits(digits)
            && format!("{:.0}", value.abs()) != digits.trim_start_matches('0')
            && value != 0.0;
        if rounded || value.is_infinite() && !digits.starts_with(['i', 'I']) {
            return Err(format!(
                "line {line}: {word} does not fit a 64-bit type that holds the other numbers too"
            ));
        }
        Ok(value)
    };
    Ok(Numbers::F64(words.iter().map(float).collect::<std::result::Result<_, _>>()?))
}

/// What should be numbers, each with its line.
fn words(text: &str) -> Result<Vec<(usize, Cow<'_, str>)>> {
    let line_break = if text.contains('\n') { '\n' } else { '\r' };
    let lines = (1..).zip(text.split(line_break).map(without_comment));
    let mut heading = Vec::new();
    let mut words = Vec::new();
    let mut commas = Commas::default();
    for (number, line) in lines {
        if words.is_empty() && is_heading(line) {
            heading.push((number, line.trim()));
            continue;
        }
        commas.note(number, line);
        words.extend(split(line).map(|word| (number, word)));
    }
    commas.check()?;
    for (number, line) in heading {
        if words.is_empty() {
            return Err(format!("line {number}: no numbers follow {line:?}").into());
        }
        println!("note:   line {number}, {line:?}, is skipped as a heading");
    }
    Ok(words)
}

/// A space must follow the mark, so that a spreadsheet's `#N/A` does not hide the rest of its row.
fn without_comment(line: &str) -> &str {
    let is_comment = |&at: &usize| line[at + 1..].chars().next().is_none_or(char::is_whitespace);
    &line[..line.match_indices('#').map(|(at, _)| at).find(is_comment).unwrap_or(line.len())]
}

fn split(line: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let words = line.split(|c: char| c.is_ascii_whitespace() || ",;\"[]".contains(c)).map(str::trim);
    // Word processors turn a hyphen into a true minus sign.
    words
        .filter(|word| !word.is_empty())
        .map(|word| if word.contains('−') { word.replace('−', "-").into() } else { word.into() })
}

/// A first row with a bad cell must be an error, so a heading begins with a word, is mostly words, and has
/// no cell that is a number.
fn is_heading(line: &str) -> bool {
    let is_number = |word: &str| word.trim().trim_matches('"').parse::<f64>().is_ok();
    split(line).next().is_some_and(|word| word.starts_with(char::is_alphabetic) && !is_number(&word))
        && 2 * split(line).filter(|word| is_number(word)).count() <= split(line).count()
        && !line.split([',', ';', '\t']).any(is_number)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The evidence on whether commas between digits part numbers, or are part of them.
#[derive(Default)]
struct Commas<'a> {
    /// The first field that could be one number, such as `1,234` or `2,5`.
    doubtful: Option<(usize, &'a str)>,
    /// Whether some field, such as `1,2,3`, can only be a list.
    seen_list: bool,
    /// Whether something else parts the fields of a line that has a doubtful one.
    seen_other_separator: bool,
}

impl<'a> Commas<'a> {
    fn note(&mut self, number: usize, line: &'a str) {
        let fields = line.split(|c: char| c.is_ascii_whitespace() || ";\"[]".contains(c));
        for field in fields.map(|field| field.trim_matches(',')).filter(|field| field.contains(',')) {
            if could_be_one_number(field) {
                self.doubtful.get_or_insert((number, field));
                self.seen_other_separator |= line.contains([';', '"', '\t']);
            } else {
                self.seen_list = true;
            }
        }
    }

    fn check(&self) -> Result<()> {
        match self.doubtful {
            Some((line, field)) if !self.seen_list || self.seen_other_separator => Err(format!(
                "line {line}: {field:?} could be one number or several. Write a decimal point and no \
                 thousands separators, or put a space after each comma that parts two numbers"
            ))?,
            _ => Ok(()),
        }
    }
}

/// Whether its commas could mark thousands, as in `1,234.5`, or the decimals, as in `1.234,5`.
fn could_be_one_number(field: &str) -> bool {
    let grouped = |whole: &str, mark: char| {
        let mut groups = whole.split(mark);
        groups.next().is_some_and(is_digits) && groups.all(|group| group.len() == 3 && is_digits(group))
    };
    let mantissa = field.split_once(['e', 'E']).filter(|(_, exponent)| exponent.parse::<i32>().is_ok());
    let digits = mantissa.map_or(field, |(mantissa, _)| mantissa).trim_start_matches(['+', '-', '−']);
    let with_decimal_mark = |decimal: char, thousands: char| {
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, "0"));
        grouped(whole, thousands) && is_digits(fraction)
    };
    with_decimal_mark('.', ',') || with_decimal_mark(',', '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Numbers> {
        parse(&decode(bytes)?)
    }

    #[test]
    fn layouts_do_not_matter() {
        for text in [
            &b"3 -1 20"[..],
            b"3\r\n-1\r\n\r\n+20\r\n",
            b"3\r-1\r20",
            b"3,-1,20,\n",
            b"[3, -1, 20]",
            b"\"3\";\"-1\";\"20\"",
            b"\xef\xbb\xbfReadings 2024\nGr\xf6\xdfe\n3 # first\n-1\t20",
            b"\xff\xfe3\0 \0-\x001\0 \x002\x000\0",
            "3 −1 20\u{a0}".as_bytes(),
        ] {
            assert_eq!(read(text).unwrap(), Numbers::I64(vec![3, -1, 20]), "{}", text.escape_ascii());
        }
    }

    #[test]
    fn the_type_is_the_one_that_loses_nothing() {
        assert_eq!(read(b"").unwrap(), Numbers::I64(vec![]));
        assert_eq!(read(b"18446744073709551615 0").unwrap(), Numbers::U64(vec![u64::MAX, 0]));
        assert_eq!(
            read(b"inf 007 0 2.5e1 -.5").unwrap(),
            Numbers::F64(vec![f64::INFINITY, 7.0, 0.0, 25.0, -0.5])
        );
        assert_eq!(read(b"1.5E+00,2,-3").unwrap(), Numbers::F64(vec![1.5, 2.0, -3.0]));
        assert_eq!(read(b"1,2\n3,4,5").unwrap(), Numbers::I64(vec![1, 2, 3, 4, 5]));
    }

    #[test]
    fn doubt_is_an_error_that_names_the_line_and_the_value() {
        for (text, expected) in [
            ("1\n2,5\n", "line 2: \"2,5\" could be one number or several"),
            ("1,234,567.5", "line 1: \"1,234,567.5\" could be"),
            ("1.234,5;2", "line 1: \"1.234,5\" could be"),
            ("1,2,3,\"4,5\"", "line 1: \"4,5\" could be"),
            ("1\u{202f}234", "is not a number"),
            ("1\nN/A", "line 2: \"N/A\" is not a number"),
            ("1O\n2", "line 1: \"1O\" is not a number"),
            ("x,y\nn/a,2", "line 2: \"n/a\" is not a number"),
            ("n/a 2 3", "line 1: \"n/a\" is not a number"),
            ("1\n#N/A,2", "line 2: \"#N/A\" is not a number"),
            ("2,5e3", "line 1: \"2,5e3\" could be"),
            ("words only", "line 1: no numbers follow"),
            ("0.5 9007199254740993", "line 1: 9007199254740993 does not fit"),
            ("1e999", "line 1: 1e999 does not fit"),
            ("1\0", "neither text nor"),
        ] {
            let message = read(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(expected), "{text:?} gave {message:?}");
        }
    }
}
