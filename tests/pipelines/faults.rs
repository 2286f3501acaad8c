use upthrust::Error;
use upthrust::prelude::*;

use crate::gpu::{adaptors, ends, faults as gpu};
use crate::support::*;

#[test]
fn what_the_host_can_see_changes_nothing() {
    let stream = stream();
    let (mut y, mut out) = (upload(&stream, &[1.0, 2.0]), upload(&stream, &[9, 9]));
    assert_eq!(
        adaptors::saxpy(&mut y, 1.0, &upload(&stream, &[1.0; 3])).run(),
        Err(Error::LengthMismatch { expected: 2, found: 3 })
    );
    let too_short = Err(Error::OutputTooShort { needed: 3, available: 2 });
    assert_eq!(ends::offsets(&upload(&stream, &[1; 3]), &mut out).run(), too_short);
    let (words, mut indices, mut values) =
        (upload(&stream, &[1; 3]), upload(&stream, &[9; 3]), upload(&stream, &[9; 2]));
    assert_eq!(adaptors::backwards(&words, 0, 1).write_to((&mut indices, &mut values)), too_short);
    assert_eq!(
        (y.to_vec(), out.to_vec(), indices.to_vec()),
        (Ok(vec![1.0, 2.0]), Ok(vec![9, 9]), Ok(vec![9; 3]))
    );

    assert!(adaptors::backwards(&words, 0, 0).unzip().unwrap_err().to_string().contains("step_by(0)"));
    assert!(gpu::endless(0).on(&stream).get().unwrap_err().to_string().contains("a `take` or a `zip`"));
    assert_fault!(
        adaptors::looked_up(&words, &upload(&stream, &[])).to_vec(),
        IndexOutOfRange { index: 0, len: 0 }
    );
    assert_eq!(adaptors::squares(0, 3).to_vec(), Err(Error::NoStream));
    let elsewhere = upload(&Device::checking_emulator(0).stream(), &[1.0; 2]);
    assert!(matches!(adaptors::saxpy(&mut y, 1.0, &elsewhere).run(), Err(Error::DifferentDevices { .. })));
}

#[test]
fn an_index_out_of_range_is_skipped_and_reported() {
    let stream = stream();
    let (indices, table) = (upload(&stream, &[1u32, 7, 2]), upload(&stream, &[10, 11, 12]));
    let mut gathered = adaptors::looked_up(&indices, &table).collect().unwrap();
    assert_fault!(stream.synchronize(), IndexOutOfRange { index: 7, len: 3 });
    gathered.clear_fault().unwrap();
    assert!(matches!(gathered.to_vec().unwrap()[..], [11, 10..=12, 12]));

    let mut out = Guarded::blank(&stream, 3, 0);
    ends::scatter_even(&upload(&stream, &[0, 3]), &upload(&stream, &[2, 4]), &mut out.view_mut())
        .run()
        .unwrap();
    assert_fault!(stream.synchronize(), IndexOutOfRange { index: 3, len: 3 });
    out.view_mut().clear_fault().unwrap();
    out.assert_holds(&[2]);

    let mut counts = upload(&stream, &[0, 0]);
    gpu::count_in(&upload(&stream, &[[1, -1]; 50_000].concat()), &mut counts).run().unwrap();
    assert_fault!(counts.to_vec(), IndexOutOfRange { index: usize::MAX, len: 2 });
    counts.clear_fault().unwrap();
    assert_eq!(counts.to_vec(), Ok(vec![0, 50_000]));
}

#[test]
fn output_that_does_not_fit_is_reported() {
    let stream = stream();
    let mut out = Guarded::blank(&stream, 2, 1);
    gpu::copy_odd(&upload(&stream, &[1, 2, 3, 5, 7]), &mut out.view_mut()).run().unwrap();
    assert_fault!(stream.synchronize(), OutputOverflowed { needed: 4, available: 2 });
    out.view_mut().clear_fault().unwrap();
    out.assert_holds(&[1, 3]);
}

#[test]
#[should_panic = "can be read only on the device"]
fn reading_a_slice_on_the_host_panics() {
    let _ = gpu::reads_too_early(&upload(&stream(), &[1])).to_vec();
}

#[test]
#[ignore = "needs a GPU"]
fn a_type_that_differs_on_the_gpu_is_refused() {
    let items = upload(&gpu_stream(), &[gpu::LargerOnTheHost::default()]);
    assert_eq!(gpu::ids(&items).to_vec(), Err(Error::LayoutsDiffer { pipeline: "ids" }));
}

/// Runs the calling test in a process of its own, since a trap ends the context. Returns what that printed, or in
/// that process, runs `test`.
pub fn alone(test: impl FnOnce()) -> Option<String> {
    if std::env::var_os("IS_ALONE").is_some() {
        test();
        return None;
    }
    let mut child = this_program();
    child.args(["--exact", std::thread::current().name().unwrap(), "--no-capture"]);
    let output = child.env("IS_ALONE", "1").env("RUST_BACKTRACE", "1").output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    Some(printed)
}

fn closures_file() -> String {
    file!().replace("faults.rs", "gpu/faults.rs")
}

#[test]
fn a_panic_comes_back_with_its_file_and_line() {
    let items = upload(&stream(), &Vec::from_iter(0..100_000));
    assert_eq!(gpu::sum_of_small(&items.slice(..100)).get(), Ok(4950));
    assert_fault!(gpu::sum_of_small(&items).get(), Panicked { file: closures_file(), line: gpu::PANIC_LINE });
}

#[test]
fn indexing_panics_at_the_users_line() {
    let stream = stream();
    let found = gpu::indexed(&upload(&stream, &[0, 2]), &upload(&stream, &[5, 6])).to_vec();
    assert_fault!(found, Panicked { file: closures_file(), line: gpu::INDEXING_LINE });
}

#[test]
fn the_emulator_prints_a_backtrace_and_stays_usable() {
    let printed = alone(|| {
        let stream = Device::emulator().stream();
        let (mut indices, table) = (upload(&stream, &[1; 20_000]), upload(&stream, &[5, 6]));
        indices.write(9000, 2).unwrap();
        assert_fault!(
            gpu::indexed(&indices, &table).to_vec(),
            Panicked { file: closures_file(), line: gpu::INDEXING_LINE }
        );
        indices.write(9000, 1).unwrap();
        assert_eq!(gpu::indexed(&indices, &table).to_vec(), Ok(vec![6; 20_000]));
    });
    if let Some(printed) = printed {
        assert!(printed.contains("the len is 2 but the index is 2"), "{printed}");
        // The frames go from the fiber's stack on to the test's. Both functions are called through pointers, so neither is inlined.
        let (_, backtrace) = printed.split_once("stack backtrace").unwrap();
        assert!(backtrace.contains("emulate\n") && backtrace.contains("EmulatedQueue"), "{printed}");
    }
}

#[test]
fn a_length_that_differs_on_the_device_stops_the_launch() {
    let stream = stream();
    let mut out = upload(&stream, &[0; 5]);
    assert_fault!(gpu::inconstant().write_to(&mut out).and_then(|()| stream.synchronize()), SidesDisagree {});
}

#[test]
fn a_closure_of_flat_map_is_held_to_its_one_answer() {
    let (stream, items) = (stream(), Vec::from_iter(1..=500));
    let mut state = upload(&stream, &[0, 1]);
    let found = crate::gpu::fickle::fickle_repeats(&upload(&stream, &items), &mut state).to_vec().unwrap();
    // Each item gives the first few of all the items.
    assert!(found[0] == 1 && found.windows(2).all(|pair| pair[1] == 1 || pair[1] == pair[0] + 1));
    assert_eq!(state.read(0), Ok(500));
}
