//! Where a pipeline's result goes, and how one call feeds the next.

use upthrust::prelude::*;
use upthrust::resources::PinnedBuffer;

use crate::gpu::{adaptors, ends, records, sorts};
use crate::many;
use crate::support::*;

#[test]
fn an_empty_input_writes_a_count_of_zero() {
    let stream = stream();
    let (empty, maps, mut out) = (upload(&stream, &[]), upload(&stream, &[]), upload(&stream, &[]));
    let counts = |write: &mut dyn FnMut(&mut DeviceValue<usize>) -> upthrust::Result<()>| {
        let mut count = DeviceValue::new(&stream, 99).unwrap();
        write(&mut count).and_then(|()| count.get())
    };
    assert_eq!(counts(&mut |count| adaptors::below(&empty, 1).write_to_counted(&mut out, count)), Ok(0));
    assert_eq!(counts(&mut |count| adaptors::differences(&empty).write_to_counted(&mut out, count)), Ok(0));
    assert_eq!(
        counts(&mut |count| ends::compositions(&maps).write_to_counted(&mut upload(&stream, &[]), count)),
        Ok(0)
    );
    assert_eq!(
        counts(&mut |count| ends::retain_odd(&mut out, &mut upload(&stream, &[])).write_to(count)),
        Ok(0)
    );
}

#[test]
fn tuples_are_written_to_columns_with_their_count() {
    let stream = stream();
    let (mut indices, mut rests) = (upload(&stream, &[9; 3]), upload(&stream, &[[9; 5]; 3]));
    let (items, mut count) = (upload(&stream, &[51, 52, 3, 55]), DeviceValue::new(&stream, 99).unwrap());
    adaptors::odd_places(&items).write_to_counted((&mut indices, &mut rests), &mut count).unwrap();
    assert_eq!(
        (indices.to_vec(), rests.to_vec(), count.get()),
        (Ok(vec![0, 3, 9]), Ok(vec![[1; 5], [5; 5], [9; 5]]), Ok(2))
    );
}

#[test]
fn a_filter_goes_to_the_host_in_pieces_or_straight() {
    // Just over one piece.
    let (stream, len) = (stream(), (32 << 20) / 132 + 700);
    let items = Vec::from_iter((0..len as u32).map(|index| [index; 33]));
    let (on_device, scratch) = (upload(&stream, &items), Watched::default());
    let expected = Vec::from_iter(items.into_iter().filter(|item| (item[32] as u8) < 4));
    assert!(records::low(&on_device, 1).with_scratch(&scratch).to_vec().unwrap() == expected);
    assert!(scratch.requests().iter().all(|&bytes| bytes <= 32 << 20));

    let mut pinned = PinnedBuffer::filled(stream.device(), [0; 33], 8).unwrap();
    assert_eq!(records::low(&on_device.slice(..300), 1).copy_to_slice(&mut pinned), Ok(8));
    assert_eq!(pinned[..], expected[..8]);
}

#[test]
fn lengths_may_be_known_only_on_the_device() {
    let (stream, items) = (stream(), many(5000, &mut rng(), |random| random.u32(..)));
    let on_device = upload(&stream, &items);
    for count in [0, 1, 4097, 5000, 9999] {
        let (limit, items) = (DeviceValue::new(&stream, count).unwrap(), &items[..count.min(5000)]);
        assert!(adaptors::first_few(&on_device, &limit).to_vec().unwrap().iter().eq(items.iter().rev()));
        assert_eq!(
            adaptors::differences(&on_device.take(&limit)).collect().unwrap().len(),
            items.len().saturating_sub(1)
        );
        assert!(
            adaptors::below(&on_device.take(&limit), 1 << 31)
                .to_vec()
                .unwrap()
                .iter()
                .eq(items.iter().filter(|&&item| item < 1 << 31))
        );
        assert_eq!(ends::mean_and_count(&on_device.take(&limit)).get().unwrap().1, items.len() as u64);
    }
}

#[test]
fn a_result_feeds_the_next_call_across_streams() {
    let (first, flags) = (stream(), [true; 3000]);
    let second = first.device().new_stream().unwrap();
    let mut items = upload(&first, &[2.0; 3000]);
    let total = ends::dot(&items, &upload(&first, &flags)).on(&second).to_device().unwrap();
    assert_eq!(total.stream(), &second);
    ends::divide(&mut items, &total).run().unwrap();
    drop(total);
    assert_eq!(items.to_vec(), Ok(vec![2.0 / 6000.0; 3000]));
}

#[test]
fn a_graph_reads_values_and_lengths_at_each_replay() {
    let (stream, len) = (stream(), 5000);
    let (mut items, mut calls) = (upload(&stream, &vec![0; len]), upload(&stream, &vec![0; len]));
    let (mut kept, mut wanted) =
        (DeviceValue::new(&stream, 0).unwrap(), DeviceValue::new(&stream, 0).unwrap());
    let mut top = upload(&stream, &vec![0; len]);
    // SAFETY: nothing else uses the stream.
    let graph = unsafe {
        stream.capture(|| {
            ends::retain_odd(&mut items, &mut calls).write_to(&mut kept)?;
            sorts::by_low_bits::<u32, u16>(&mut items.take_mut(&kept), 0xffff).run()?;
            adaptors::first_few(&items.take(&kept), &wanted).write_to(&mut top)
        })
    };
    let (mut graph, mut random) = (graph.unwrap(), rng());
    for count in [10, 0, 2000] {
        let mut input = many(len, &mut random, |random| random.u32(..2 * len as u32));
        items.copy_from_slice(&input).unwrap();
        wanted.set(count).unwrap();
        // SAFETY: all the vectors are alive and where they were.
        unsafe { graph.launch().unwrap() };
        input.retain(|item| item % 2 == 1);
        input.sort();
        assert!(top.slice(..count).to_vec().unwrap().iter().eq(input[..count].iter().rev()));
    }
}
