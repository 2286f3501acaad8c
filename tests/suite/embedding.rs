//! What applications do around our calls on a GPU: threads on the per-thread stream, clones of their graphs, green contexts and forks.

use std::{ptr, thread};

use cudarc::driver::{CudaContext, result, sys};
use upthrust::Error;
use upthrust::prelude::*;
use upthrust::resources::{ArenaResource, PlainResource};

use crate::streams::delay;
use crate::support::*;

/// Calls a function of the driver that cudarc declares for only some versions of CUDA, so that the tests compile with any.
macro_rules! by_name {
    ($name:ident($($argument:expr),*)) => {{
        let function = sys::culib().get::<unsafe extern "C" fn($(by_name!(@any $argument)),*) -> i32>(stringify!($name).as_bytes());
        assert_eq!(function.unwrap()($($argument),*), 0, stringify!($name));
    }};
    (@any $argument:expr) => { _ };
}

/// The thread lives on, so nothing waits for the work that it has queued.
fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_may_end_with_work_on_its_own_stream() {
    let _turn = capture_turn();
    let stream = Stream::from_cudarc(&CudaContext::new(0).unwrap().per_thread_stream()).unwrap();
    let mut items = upload(&stream, &[1u32; 1000]);
    for round in 2..5 {
        let work = || {
            delay(&stream);
            items.fill(round).unwrap();
        };
        thread::scope(|scope| scope.spawn(work).join().unwrap());
        assert_eq!(items.sum().get(), Ok(1000 * round));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_per_thread_stream_keeps_its_order_across_threads() {
    let _turn = capture_turn();
    let theirs = CudaContext::new(0).unwrap().per_thread_stream();
    let stream = Stream::from_cudarc(&theirs).unwrap();
    let mut items = upload(&stream, &[1u32; 1000]);
    for round in 2..6 {
        on_another_thread(|| {
            delay(&stream);
            items.fill(round).unwrap();
        });
        assert_eq!(items.sum().get(), Ok(1000 * round));
    }
    on_another_thread(|| delay(&stream));
    assert_eq!(stream.is_idle(), Ok(false));

    // cudarc's own work on this thread comes before and after what another thread does with the view.
    let (source, mut slice) =
        (theirs.clone_htod(&[3u32, 1, 2]).unwrap(), theirs.alloc_zeros::<u32>(3).unwrap());
    for ours in [stream.clone(), gpu_stream()] {
        ours.view_mut(&mut slice).unwrap().sort().unwrap();
        delay(&Stream::from_cudarc(&theirs).unwrap());
        theirs.memcpy_dtod(&source, &mut slice).unwrap();
        let mut view = ours.view_mut(&mut slice).unwrap();
        let keys = &mut *view;
        on_another_thread(|| {
            keys.sort_in(Order::descending()).unwrap();
            delay(&ours);
            keys.reverse().unwrap();
        });
        drop(view);
        assert_eq!(theirs.clone_dtoh(&slice).unwrap(), [1, 2, 3]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn threads_share_a_wrapper_of_the_per_thread_stream() {
    let _turn = capture_turn();
    let stream = &Stream::from_cudarc(&CudaContext::new(0).unwrap().per_thread_stream()).unwrap();
    let work = |value: u32| {
        for _ in 0..200 {
            let mut items = DeviceVec::filled(stream, value, 1 << 20).unwrap();
            items.inclusive_sum_in_place().unwrap();
            assert_eq!(items.count(Is::gt(value)).get(), Ok((1 << 20) - 1));
        }
    };
    thread::scope(|scope| (1..5).for_each(|value| drop(scope.spawn(move || work(value)))));
}

#[test]
#[ignore = "needs a GPU"]
fn an_application_can_clone_its_graph() {
    let _turn = capture_turn();
    let context = CudaContext::new(0).unwrap();
    for theirs in [context.new_stream().unwrap(), context.per_thread_stream()] {
        let (stream, raw) = (Stream::from_cudarc(&theirs).unwrap(), theirs.cu_stream());
        let (mut keys, mut total) =
            (DeviceVec::<u32>::zeros(&stream, 100_000).unwrap(), DeviceValue::new(&stream, 0).unwrap());
        let arena =
            ArenaResource::new(&stream, keys.sort_scratch_bytes(Order::ascending()).unwrap()).unwrap();
        let (mut clone, mut executable) = (ptr::null_mut(), ptr::null_mut());

        theirs.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
        keys.with_scratch(&arena).sort_in(Order::descending()).unwrap();
        keys.with_scratch(&PlainResource).sort().unwrap();
        keys.inclusive_sum_in_place().unwrap();
        keys.sum().write_to(&mut total).unwrap();
        // SAFETY: each handle is destroyed once, after its last use. CUDA refuses to clone a graph that has an allocation node.
        unsafe {
            let original = result::stream::end_capture(raw).unwrap();
            sys::cuGraphClone(&mut clone, original).result().unwrap();
            result::graph::destroy(original).unwrap();
            sys::cuGraphInstantiateWithFlags(&mut executable, clone, 0).result().unwrap();
            result::graph::destroy(clone).unwrap();
        }
        for seed in 0..3 {
            stream.synchronize().unwrap();
            let mut items = whole::<u32>(keys.len(), &mut fastrand::Rng::with_seed(seed));
            keys.copy_from_slice(&items).unwrap();
            // SAFETY: the vectors and the arena are as they were.
            unsafe { result::graph::launch(executable, raw).unwrap() };
            items.sort_unstable();
            (1..items.len()).for_each(|at| items[at] = items[at].wrapping_add(items[at - 1]));
            assert_eq!(total.get(), Ok(items.iter().fold(0, |sum: u32, &item| sum.wrapping_add(item))));
        }
        // SAFETY: the graph is not launched again.
        unsafe { result::graph::exec_destroy(executable).unwrap() };
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_graphs_plain_blocks_are_freed_after_it() {
    let _turn = capture_turn();
    let stream = gpu_stream();
    let mut keys = DeviceVec::<u64>::zeros(&stream, 1 << 27).unwrap();
    // The blocks of all the rounds together would not fit on any card.
    for _ in 0..200 {
        // SAFETY: the stream is the test's own, and the keys outlive the graph.
        unsafe { stream.capture(|| keys.with_scratch(&PlainResource).sort()).unwrap().launch().unwrap() };
        stream.synchronize().unwrap();
    }
}

#[test]
#[ignore = "needs a GPU, and a driver for CUDA 12.5"]
fn a_green_context_runs_on_a_part_of_the_gpu() {
    let _turn = capture_turn();
    let device = CudaContext::new(0).unwrap().cu_device();
    let (mut description, mut green, mut raw) = (0usize, 0usize, ptr::null_mut());
    // Each has room for a `CUdevResource`.
    let (mut all, mut part, multiprocessors) = ([0u64; 64], [0u64; 64], 1);
    // SAFETY: the arguments are as cuda.h has them, and the context and its stream are never destroyed.
    let stream = unsafe {
        by_name!(cuDeviceGetDevResource(device, &raw mut all, multiprocessors));
        by_name!(cuDevSmResourceSplitByCount(&raw mut part, &mut 1, &raw const all, 0usize, 0, 8));
        by_name!(cuDevResourceGenerateDesc(&raw mut description, &raw mut part, 1));
        by_name!(cuGreenCtxCreate(&raw mut green, description, device, 1));
        by_name!(cuGreenCtxStreamCreate(&raw mut raw, green, 1, 0));
        Stream::from_raw(raw).unwrap()
    };
    let mut items = whole::<u32>(10_000_000, &mut rng());
    let mut keys = upload(&stream, &items);
    keys.sort().unwrap();
    items.sort_unstable();
    assert!(keys.to_vec().unwrap() == items);
    items.dedup();
    assert!(keys.deduped().to_vec().unwrap() == items);
    assert_eq!(keys.k_largest(1).to_vec().unwrap()[0].1, items[items.len() - 1]);
}

#[test]
#[ignore = "needs a GPU"]
fn two_contexts_copy_from_each_other() {
    let _turn = capture_turn();
    let (ours, mut context) = (gpu_stream(), 0usize);
    // SAFETY: the arguments are as cuda.h has them, and the context and its stream are never destroyed.
    let other = unsafe {
        by_name!(cuCtxCreate_v2(&raw mut context, 0, 0));
        Stream::from_raw(result::stream::create(result::stream::StreamKind::NonBlocking).unwrap().cast())
            .unwrap()
    };
    crate::transfers::copies_between(&[ours, other]);
}

/// Whether `child` returns true in the child of a fork. It runs once this process has no other test, so that no thread holds a lock.
#[cfg(unix)]
fn holds_after_a_fork(child: impl Fn() -> bool) -> bool {
    unsafe extern "C" {
        fn fork() -> i32;
        fn alarm(seconds: u32) -> u32;
        fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    let mut status = -1;
    // SAFETY: no other thread of this process holds a lock, and the child runs no destructor.
    unsafe {
        match fork() {
            0 => {
                alarm(60);
                _exit(i32::from(!child()))
            }
            child => waitpid(child, &mut status, 0),
        };
    }
    status == 0
}

/// Whether this process runs only one test. If it does not, this runs the `test` in one that does.
#[cfg(unix)]
fn is_alone(test: &str) -> bool {
    let is_alone = std::env::var_os("TEST_ALONE").is_some();
    assert!(
        is_alone
            || this_program()
                .args(["--include-ignored", test])
                .env("TEST_ALONE", "1")
                .status()
                .unwrap()
                .success()
    );
    is_alone
}

#[test]
#[cfg(unix)]
#[ignore = "needs a GPU"]
fn the_child_of_a_fork_gets_errors_and_the_parent_goes_on() {
    if is_alone("the_child_of_a_fork_gets_errors") {
        let items = upload(&gpu_stream(), &[1u32, 2]);
        assert_eq!(items.sum().get(), Ok(3));
        assert!(holds_after_a_fork(|| matches!(items.sum().get(), Err(Error::Driver { .. }))));
        assert_eq!(items.sum().get(), Ok(3));
    }
}

#[test]
#[cfg(unix)]
fn the_child_of_a_fork_goes_on_using_the_cpu() {
    if is_alone("the_child_of_a_fork_goes_on") {
        let items = upload(&Device::cpu().stream(), &vec![1u32; 3_000_000]);
        let is_right = || items.inclusive_sum().to_vec().is_ok_and(|sums| sums.into_iter().eq(1..=3_000_000));
        assert!(is_right());
        assert!(holds_after_a_fork(is_right));
    }
}
