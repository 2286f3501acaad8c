//! Reading numbers from a file.

mod text;

use std::fs;
use std::path::Path;

use npyz::{DType, NpyFile, TypeChar};
use upthrust::f16;

use crate::Result;

#[derive(Debug, PartialEq)]
pub enum Numbers {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    I8(Vec<i8>),
    I16(Vec<i16>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    F16(Vec<f16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

pub fn read(path: &Path) -> Result<Numbers> {
    let numbers = fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes));
    Ok(numbers.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The content decides the format, whatever the file is called.
fn parse(bytes: &[u8]) -> Result<Numbers> {
    match bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => parse_npy(bytes),
        [b'P', b'K', 3, 4, ..] => {
            Err("this is a zip archive, such as .npz or .xlsx: give one .npy or text file".into())
        }
        _ => text::parse(&text::decode(bytes)?),
    }
}

/// An array of any shape counts as the list of its items.
fn parse_npy(bytes: &[u8]) -> Result<Numbers> {
    let file = NpyFile::new(bytes)?;
    let unsupported =
        || format!("arrays of {} are not supported: save integers or floats", file.dtype().descr());
    let DType::Plain(item) = file.dtype() else { return Err(unsupported().into()) };
    let promised = file.shape().iter().fold(item.size_field(), |bytes, &extent| bytes.saturating_mul(extent));
    let cut_short = || format!("the file is cut short: its header promises {promised} bytes of data");
    macro_rules! items {
        ($variant:ident) => {
            Numbers::$variant(file.into_vec().map_err(|_| cut_short())?)
        };
    }
    Ok(match (item.type_char(), item.size_field()) {
        (TypeChar::Uint | TypeChar::Int | TypeChar::Float, _) if promised > bytes.len() as u64 => {
            Err(cut_short())?
        }
        (TypeChar::Uint, 1) => items!(U8),
        (TypeChar::Uint, 2) => items!(U16),
        (TypeChar::Uint, 4) => items!(U32),
        (TypeChar::Uint, 8) => items!(U64),
        (TypeChar::Int, 1) => items!(I8),
        (TypeChar::Int, 2) => items!(I16),
        (TypeChar::Int, 4) => items!(I32),
        (TypeChar::Int, 8) => items!(I64),
        (TypeChar::Float, 2) => items!(F16),
        (TypeChar::Float, 4) => items!(F32),
        (TypeChar::Float, 8) => items!(F64),
        _ => Err(unsupported())?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npy(descr: &str, shape: &str, data: &[u8]) -> Result<Numbers> {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n");
        parse(
            &[b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
                .concat(),
        )
    }

    #[test]
    fn arrays_keep_their_type_in_either_byte_order() {
        assert_eq!(npy("<u2", "2,", &[1, 0, 0, 1]).unwrap(), Numbers::U16(vec![1, 256]));
        assert_eq!(npy(">i2", "1, 2", &[0xff, 0xfe, 0, 1]).unwrap(), Numbers::I16(vec![-2, 1]));
        assert_eq!(npy("<f2", "", &[0, 0x3c]).unwrap(), Numbers::F16(vec![f16::ONE]));
        assert_eq!(npy("<f8", "0,", &[]).unwrap(), Numbers::F64(vec![]));
    }

    #[test]
    fn bad_arrays_are_explained() {
        let message = |numbers: Result<Numbers>| numbers.unwrap_err().to_string();
        assert!(message(npy("<u4", "3,", &[0; 11])).contains("promises 12 bytes"));
        assert!(message(npy("<u4", "1000000000000,", &[])).contains("cut short"));
        assert!(message(npy("<c8", "1,", &[0; 8])).contains("<c8"));
        assert!(message(parse(b"PK\x03\x04")).contains("zip"));
    }
}
