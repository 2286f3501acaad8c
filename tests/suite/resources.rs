use std::alloc::Layout;
use std::sync::{Arc, Mutex};

use upthrust::prelude::*;
use upthrust::resources::*;
use upthrust::{Error, MemoryResource, Result};

use crate::support::*;

macro_rules! conformance {
    ($($name:ident: |$device:pat_param| $resource:expr;)*) => {$(
        #[test]
        fn $name() {
            let device = device();
            let make = |$device: &Device| $resource;
            let counted = Arc::new(StatisticsAdaptor::new(make(&device)));
            check_conformance(&device, counted.clone()).unwrap();
            let Statistics { live_blocks, live_bytes, peak_bytes, .. } = counted.statistics();
            assert!((live_blocks, live_bytes) == (0, 0) && (1 << 20..=4 << 20).contains(&peak_bytes));

            let (stream, nothing) = (device.new_stream().unwrap(), Layout::new::<()>());
            // SAFETY: the block has just come from this resource, and nothing uses it.
            unsafe { counted.deallocate(&stream, counted.allocate(&stream, nothing).unwrap(), nothing) };

            // The driver's idea of where a block ends must not refuse a good one.
            let vector = vector_in(&stream, &counted, 3 << 20).unwrap();
            // SAFETY: they are a vector's own parts.
            let vector = unsafe { DeviceVec::<u8>::from_raw_parts(vector.into_raw_parts()).unwrap() };
            assert_eq!(vector.read((3 << 20) - 1), Ok(1));
        }
    )*};
}

conformance! {
    plain_conforms: |_| PlainResource;
    pinned_conforms: |_| PinnedResource;
    managed_conforms: |_| ManagedResource;
    pool_conforms: |device| StreamOrderedPool::new(device).unwrap();
    caching_conforms: |_| CachingResource::new(Arc::new(PlainResource));
    caching_over_a_pool_conforms: |device| CachingResource::new(device.resource());
    arena_conforms: |device| ArenaResource::new(&device.new_stream().unwrap(), 8 << 20).unwrap();
    virtual_conforms: |device| VirtualResource::new(device).unwrap();
    limit_conforms: |device| LimitAdaptor::new(VirtualResource::new(device).unwrap(), 4 << 20);
    logging_conforms: |device| LoggingAdaptor::new(device.resource());
}

/// A cache with a fault: it forgets the streams, or shifts or repeats its blocks.
struct Faulty {
    shift: u64,
    takes_blocks_out: bool,
    free: Mutex<Vec<(Layout, u64)>>,
}

// SAFETY: it is not sound, which is what the test shows. It is used only on the emulator, and frees nothing.
unsafe impl MemoryResource for Faulty {
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64> {
        let mut free = self.free.lock().unwrap();
        match free.iter().position(|&(size, _)| size == layout) {
            Some(index) if self.takes_blocks_out => Ok(free.swap_remove(index).1),
            Some(index) => Ok(free[index].1),
            None => Ok(PlainResource.allocate(stream, layout)? + self.shift),
        }
    }

    unsafe fn deallocate(&self, _: &Stream, address: u64, layout: Layout) {
        self.free.lock().unwrap().push((layout, address));
    }
}

#[test]
fn the_conformance_suite_catches_faulty_resources() {
    for (shift, takes_blocks_out, expected) in
        [(0, true, "still using"), (16, true, "not aligned"), (0, false, "overlap")]
    {
        for seed in 0..4 {
            let faulty = Arc::new(Faulty { shift, takes_blocks_out, free: Mutex::default() });
            let outcome = check_conformance(&Device::checking_emulator(seed), faulty);
            assert!(
                matches!(outcome, Err(Error::Nonconforming { rule }) if rule.contains(expected)),
                "{outcome:?}"
            );
        }
    }
}

fn vector_in(
    stream: &Stream,
    resource: &Arc<impl MemoryResource + 'static>,
    len: usize,
) -> Result<DeviceVec<u8>> {
    let mut vector = DeviceVec::new_in(stream, resource.clone());
    vector.resize(len, 1).map(|()| vector)
}

#[test]
fn a_cache_reuses_blocks_and_stays_bounded_as_streams_come_and_go() {
    let (device, upstream) = (device(), Arc::new(StatisticsAdaptor::new(PlainResource)));
    let cache = Arc::new(CachingResource::new(upstream.clone()));
    for round in 0..100 {
        let vector = vector_in(&device.new_stream().unwrap(), &cache, (1 << 16) - round).unwrap();
        assert_eq!(vector.read(0), Ok(1));
    }
    assert_eq!((upstream.statistics().allocations, cache.cached_bytes()), (1, 1 << 16));
    drop(cache);
    assert_eq!(upstream.statistics().live_blocks, 0);
}

#[test]
fn a_cache_lets_go_of_its_blocks_when_memory_runs_out() {
    let (stream, limit) = (stream(), Arc::new(LimitAdaptor::new(PlainResource, 10_240)));
    let cache = Arc::new(CachingResource::new(limit.clone()));
    drop(vector_in(&stream, &cache, 8_192).unwrap());
    let kept = vector_in(&stream, &cache, 4_096).unwrap();
    assert_eq!((cache.cached_bytes(), limit.available_bytes()), (0, 10_240 - kept.len()));
    assert_eq!(vector_in(&stream, &cache, 8_192).unwrap_err(), Error::OutOfMemory { bytes: 8_192 });
}

#[test]
fn a_stream_does_not_keep_its_cache_alive_through_the_cache() {
    let stream = stream();
    let cache = Arc::new(CachingResource::new(Arc::new(PlainResource)));
    let watcher = Arc::downgrade(&cache);
    stream.set_scratch_resource(Some(cache));
    DeviceVec::<u32>::zeros(&stream, 5_000).unwrap().sort().unwrap();
    drop(stream);
    assert_eq!(watcher.strong_count(), 0);
}

#[test]
fn an_arena_reuses_gaps_shrinks_in_place_and_refuses_the_rest() {
    let stream = stream();
    let arena = Arc::new(ArenaResource::new(&stream, 2_048).unwrap());
    let (mut first, second) =
        (vector_in(&stream, &arena, 1_024).unwrap(), vector_in(&stream, &arena, 1_000).unwrap());
    assert_eq!(vector_in(&stream, &arena, 1).unwrap_err(), Error::OutOfMemory { bytes: 1 });
    let address = first.as_device_ptr();
    first.truncate(10);
    first.shrink_to_fit().unwrap();
    let third = vector_in(&stream, &arena, 768).unwrap();
    assert_eq!([&first, &third, &second].map(|vector| vector.as_device_ptr() - address), [0, 256, 1_024]);
    drop((first, second, third));
    assert_eq!(vector_in(&stream, &arena, 2_048).unwrap().as_device_ptr(), address);
}

#[test]
fn scratch_bytes_is_what_is_asked_for_and_a_buffer_of_that_size_serves() {
    let stream = stream();
    for len in [0, 100, 5_000, scaled(140_000, 70_000_000)] {
        let (mut keys, mut values) = (
            upload(&stream, &whole::<u32>(len, &mut rng())),
            DeviceVec::<[u8; 3]>::zeros(&stream, len).unwrap(),
        );
        let (mut indices, unsorted, scratch) =
            (DeviceVec::zeros(&stream, len).unwrap(), keys.to_vec().unwrap(), Watched::default());
        let told = [
            keys.sum().scratch_bytes(),
            keys.inclusive_sum().scratch_bytes(),
            keys.filter(Is::gt(5)).scratch_bytes(),
            keys.argsort().scratch_bytes(),
            keys.sort_with_values_scratch_bytes(&values, Order::ascending()),
            keys.sort_scratch_bytes(Order::ascending()),
        ];
        assert!(keys.to_vec().unwrap() == unsorted);

        keys.sum().with_scratch(&scratch).get().unwrap();
        keys.inclusive_sum().with_scratch(&scratch).collect().unwrap();
        keys.filter(Is::gt(5)).with_scratch(&scratch).collect().unwrap();
        keys.argsort().with_scratch(&scratch).write_to(&mut indices).unwrap();
        keys.with_scratch(&scratch).sort_with_values(&mut values).unwrap();
        keys.with_scratch(&scratch).sort().unwrap();
        assert_eq!(
            scratch.requests(),
            told.into_iter().flatten().filter(|&bytes| bytes > 0).collect::<Vec<_>>()
        );

        // On another stream, which the arena has to join.
        let elsewhere = stream.device().new_stream().unwrap();
        let mut buffer =
            DeviceVec::filled(&elsewhere, 0xffu8, keys.sort_scratch_bytes(Order::ascending()).unwrap())
                .unwrap();
        keys.with_scratch(&ArenaResource::over(&mut buffer).unwrap()).sort_in(Order::descending()).unwrap();
        drop(buffer);
        elsewhere.synchronize().unwrap();
        assert!(keys.to_vec().unwrap().is_sorted_by(|a, b| a >= b));
    }
}

#[test]
fn scratch_is_chosen_by_call_then_stream_then_device() {
    let device = Device::checking_emulator(0);
    let resources = [(); 4].map(|()| Arc::new(StatisticsAdaptor::new(PlainResource)));
    let [call, of_stream, of_device, storage] = resources.clone();
    let mut keys = DeviceVec::<u8>::zeros(&device.stream(), 6_000).unwrap();
    let counts = || resources.each_ref().map(|resource| resource.statistics().allocations);

    device.set_resource(storage);
    keys.sort().unwrap();
    assert_eq!(counts(), [0, 0, 0, 1]);
    device.set_scratch_resource(Some(of_device));
    keys.sort().unwrap();
    assert_eq!(counts(), [0, 0, 1, 1]);
    device.stream().set_scratch_resource(Some(of_stream));
    keys.sort().unwrap();
    assert_eq!(counts(), [0, 1, 1, 1]);
    keys.argsort().with_scratch(&call).collect().unwrap();
    assert_eq!(counts(), [1, 1, 1, 2]);
}

#[test]
fn each_device_has_its_own_resources_and_a_vector_keeps_its_own() {
    let devices = [0, 1, 2].map(Device::checking_emulator);
    let caches = devices.each_ref().map(|device| device.resource_of::<CachingResource>().unwrap());
    assert!(
        Arc::ptr_eq(&caches[0], &devices[0].resource_of().unwrap()) && !Arc::ptr_eq(&caches[0], &caches[1])
    );

    let mut vectors = [0, 1, 2].map(|index| {
        let previous = devices[index].set_resource(caches[index].clone());
        let vector = DeviceVec::<u8>::zeros(&devices[index].stream(), 256 << index).unwrap();
        assert!(Arc::ptr_eq(&devices[index].set_resource(previous), vector.resource()));
        vector
    });
    vectors.swap(0, 2);
    let clone = vectors[0].try_clone().unwrap();
    std::thread::spawn(move || drop((vectors, clone))).join().unwrap();
    assert_eq!(caches.map(|cache| cache.cached_bytes()), [256, 512, 2 * 1024]);
}

#[test]
fn an_allocator_counts_in_items() {
    let (stream, resource) = (stream(), Arc::new(Watched::default()));
    let words = Allocator::<u64>::new(resource.clone());
    let address = words.allocate(&stream, 10).unwrap();
    // SAFETY: the allocators are equal, and the sizes too.
    unsafe { words.cast::<u16>().deallocate(&stream, address, 40) };
    assert_eq!(words.allocate(&stream, 0), Ok(0));
    let items = words.max_len() + 1;
    assert_eq!(words.allocate(&stream, items), Err(Error::CapacityOverflow { items, item_bytes: 8 }));
    assert_eq!((resource.requests(), resource.live_blocks()), (vec![80], 0));

    let plain = Allocator::<u64>::new(Arc::new(LimitAdaptor::new(PlainResource, 0)));
    assert!(matches!(plain.allocate(&stream, plain.max_len()), Err(Error::OutOfMemory { .. })));
    assert!(words == words.cast::<u8>() && words != plain);
}

#[test]
fn shrinking_copies_only_the_survivors_and_loses_nothing_if_refused() {
    let (stream, resource) = (stream(), Arc::new(Watched::refusing(1)));
    let mut vector = DeviceVec::new_in(&stream, resource.clone());
    vector.extend_from_slice(&[0, 0, 0, 0, 0, 5, 0, 0, 8, 0, 0, 0, 0, 13, 0, 0]).unwrap();
    vector.retain(Is::ne(0)).unwrap();
    assert_eq!((vector.shrink_to_fit(), vector.capacity()), (Err(Error::OutOfMemory { bytes: 12 }), 16));
    vector.shrink_to_fit().unwrap();
    assert_eq!((vector.to_vec().unwrap(), resource.requests()), (vec![5, 8, 13], vec![64, 12, 12]));
    vector.clear();
    vector.shrink_to_fit().unwrap();
    assert_eq!(resource.live_blocks(), 0);
}

#[test]
fn the_log_names_each_call() {
    struct Sink(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Sink {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let (stream, log) = (Device::checking_emulator(0).stream(), Arc::new(Mutex::new(Vec::new())));
    let (sink, thread) = (log.clone(), std::thread::current().id());
    // Global, since tracing caches whether anyone listens. Other tests' events go nowhere.
    let writer =
        move || Sink(if std::thread::current().id() == thread { sink.clone() } else { Arc::default() });
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).without_time().with_writer(writer);
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();

    let resource = Arc::new(LoggingAdaptor::new(ArenaResource::new(&stream, 512).unwrap()));
    let mut vector = vector_in(&stream, &resource, 300).unwrap();
    vector_in(&stream, &resource, 999).unwrap_err();
    vector.truncate(7);
    vector.shrink_to_fit().unwrap();
    drop(vector);

    let log = String::from_utf8(log.lock().unwrap().clone()).unwrap();
    let events: Vec<_> =
        log.lines().map(|line| line.split_whitespace().take(4).collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        ("DEBUG", "allocate", 300),
        ("WARN", "refuse", 999),
        ("DEBUG", "resize", 7),
        ("DEBUG", "deallocate", 7),
    ];
    assert_eq!(
        events,
        expected.map(|(level, call, bytes)| format!("{level} upthrust::memory: {call} bytes={bytes}"))
    );
}

#[test]
fn pinned_and_managed_blocks_can_be_read_by_the_host() {
    let stream = stream();
    for vector in
        [vector_in(&stream, &Arc::new(PinnedResource), 9), vector_in(&stream, &Arc::new(ManagedResource), 9)]
    {
        let mut vector = vector.unwrap();
        vector.inclusive_sum_in_place().unwrap();
        stream.synchronize().unwrap();
        // SAFETY: the block is host memory too, and the stream is idle.
        assert_eq!(unsafe { *(vector.as_device_ptr() as *const [u8; 9]) }, [1, 2, 3, 4, 5, 6, 7, 8, 9]);
    }
}

#[test]
fn no_resource_keeps_alive_the_device_that_it_is_set_on() {
    type Make = fn(&Device) -> Result<Arc<dyn MemoryResource>>;
    let resources: [Make; 8] = [
        |device| Ok(device.resource()),
        |device| Ok(device.resource_of::<StreamOrderedPool>()?),
        |device| Ok(device.resource_of::<CachingResource>()?),
        |device| Ok(device.resource_of::<VirtualResource>()?),
        |device| Ok(Arc::new(StreamOrderedPool::new(device)?)),
        |device| Ok(Arc::new(VirtualResource::new(device)?)),
        |device| Ok(Arc::new(CachingResource::new(device.resource()))),
        |device| Ok(Arc::new(ArenaResource::new(&device.stream(), 1024)?)),
    ];
    for (index, make) in resources.into_iter().enumerate() {
        let device = Device::checking_emulator(0);
        let resource = make(&device).unwrap();
        let watcher = Arc::downgrade(&resource);
        device.stream().set_scratch_resource(Some(resource.clone()));
        device.set_scratch_resource(Some(resource.clone()));
        device.set_resource(resource);
        let vector = upload(&device.stream(), &[1u8, 2]);
        drop(device);
        assert!(Arc::ptr_eq(&vector.device().resource(), &watcher.upgrade().unwrap()));
        drop(vector);
        assert_eq!(watcher.strong_count(), 0, "resource {index}");
    }
}
