//! Sequences that go straight to the host.

use upthrust::Error;
use upthrust::prelude::*;
use upthrust::resources::PinnedBuffer;

use crate::support::*;

#[test]
fn a_filter_fills_the_front_of_any_slice() {
    let stream = stream();
    check_property(10_000, |len, offset, random| {
        let (items, scratch) = (mixed::<i16>(len, random), Watched::default());
        let (input, kept) =
            (upload(&stream, &items), items.iter().copied().filter(|&item| item > 0).collect::<Vec<_>>());
        let expected = [&vec![-1; offset], &kept[..], &vec![-1; len - kept.len() + 1]].concat();
        let (mut pinned, mut plain) =
            (PinnedBuffer::filled(stream.device(), -1, expected.len()).unwrap(), vec![-1; expected.len()]);

        assert_eq!(
            input.filter(Is::gt(0)).with_scratch(&scratch).copy_to_slice(&mut pinned[offset..]),
            Ok(kept.len())
        );
        assert_eq!(scratch.requests(), [], "pinned memory needs no staging");
        assert_eq!(input.filter(Is::gt(0)).copy_to_slice(&mut plain[offset..]), Ok(kept.len()));
        assert!(*pinned == expected && plain == expected);
    });
}

#[test]
fn a_short_slice_gets_what_fits_and_an_error() {
    let stream = stream();
    let items = upload(&stream, &[1u8, 2, 3, 4]);
    for out in [&mut *PinnedBuffer::filled(stream.device(), 9, 3).unwrap(), &mut [9; 3]] {
        assert_eq!(
            items.inclusive_sum().copy_to_slice(out),
            Err(Error::OutputTooShort { needed: 4, available: 3 })
        );
        assert_fault!(
            items.filter(Is::gt(1)).copy_to_slice(&mut out[..2]),
            OutputOverflowed { needed: 3, available: 2 }
        );
        assert_eq!(out, [2, 3, 9]);
        assert_eq!((items.slice(..3).inclusive_sum().copy_to_slice(out), &*out), (Ok(3), &[1, 3, 6][..]));
    }
}

#[test]
fn scratch_is_bounded_however_long_the_input() {
    let (stream, scratch) = (stream(), Watched::default());
    // Wide items, so that the emulator gets through several pieces quickly.
    let (len, last) = (scaled(70_000, 700_000), 66_001);
    let items: Vec<[u64; 128]> = (0..len as u64).map(|index| [index; 128]).collect();
    let mask: Vec<bool> = (0..len).map(|index| index % 1000 == 0 || index % 32_768 % 32_767 == 0).collect();
    let expected =
        |end| items[..end].iter().filter(|item| mask[item[0] as usize]).copied().collect::<Vec<_>>();
    let (items, mask, count) =
        (upload(&stream, &items), upload(&stream, &mask), DeviceValue::new(&stream, last).unwrap());

    assert!(items.filter_by_mask(&mask).with_scratch(&scratch).to_vec().unwrap() == expected(len));
    let mut out = vec![[0; 128]; 100];
    let written = items.take(&count).filter_by_mask(&mask).copy_to_slice(&mut out).unwrap();
    assert!(out[..written] == expected(last));
    // Besides the buffer for a piece, each piece takes scratch for the indices of its items.
    let requests = scratch.requests();
    assert!(requests[0] == 32 << 20 && requests[1..].iter().all(|&bytes| bytes < 300_000), "{requests:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn numbers_come_through_many_pieces() {
    let stream = gpu_stream();
    let (items, scratch) = (whole::<u32>(50_000_003, &mut rng()), Watched::default());
    let kept = upload(&stream, &items).filter(Is::lt(1 << 31)).with_scratch(&scratch).to_vec().unwrap();
    assert!(kept.into_iter().eq(items.into_iter().filter(|&item| item < 1 << 31)));
    assert_eq!(scratch.requests(), [32 << 20]);
}
