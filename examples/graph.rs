//! Capture a filter, a sort and a sum once, and launch them on changing data.

use upthrust::prelude::*;

fn main() -> upthrust::Result<()> {
    const LEN: usize = 20_000;
    let stream = Device::auto()?.new_stream()?;
    let (mut input, mut kept) = (DeviceVec::<i32>::zeros(&stream, LEN)?, DeviceVec::zeros(&stream, LEN)?);
    let (mut count, mut total) = (DeviceValue::new(&stream, 0)?, DeviceValue::new(&stream, 0i64)?);

    let calls = || {
        input.filter(Is::gt(0)).write_to_counted(&mut kept, &mut count)?;
        kept.take_mut(&count).sort()?;
        kept.take(&count).sum_as().write_to(&mut total)
    };
    // SAFETY: the stream is this function's own.
    let mut graph = unsafe { stream.capture(calls)? };

    for greatest in [1_000, 0, 30, 1_000_000] {
        let mut frame: Vec<i32> = (0..LEN).map(|_| fastrand::i32(-1_000..=greatest)).collect();
        input.copy_from_slice(&frame)?;
        // SAFETY: the vectors are alive, and have not been resized.
        unsafe { graph.launch()? };

        frame.retain(|&item| item > 0);
        frame.sort_unstable();
        assert!(kept.take(&count).to_vec()? == frame);
        assert_eq!(total.get()?, frame.iter().map(|&item| i64::from(item)).sum());
        println!("{:>5} positive items add up to {}", count.get()?, total.get()?);
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
