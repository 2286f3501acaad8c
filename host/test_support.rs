//! The device for the unit tests, chosen as for the suite in `tests/`.

use crate::{Device, DeviceVec, Element, Stream};

pub fn stream() -> Stream {
    let device = Device::auto().unwrap();
    if std::env::var_os("TEST_SANITIZED").is_some() {
        device.set_resource(std::sync::Arc::new(crate::resources::PlainResource));
    }
    if device.is_emulator() { Device::checking_emulator(1) } else { device }.new_stream().unwrap()
}

pub fn upload<T: Element>(stream: &Stream, items: &[T]) -> DeviceVec<T> {
    DeviceVec::from_slice(stream, items).unwrap()
}
