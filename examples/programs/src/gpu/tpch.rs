use core::cmp::Reverse;

use upthrust::gpu::*;

/// Prices are in cents, discounts and taxes in percent, and dates in days.
#[derive(Clone, Copy, Arguments)]
pub struct LineItems<'a> {
    pub order: Slice<'a, i64>,
    pub quantity: Slice<'a, u8>,
    pub price: Slice<'a, i64>,
    pub discount: Slice<'a, u8>,
    pub tax: Slice<'a, u8>,
    pub return_flag: Slice<'a, u8>,
    pub is_open: Slice<'a, bool>,
    pub ship_date: Slice<'a, i32>,
}

#[derive(Clone, Copy, Arguments)]
pub struct Orders<'a> {
    pub key: Slice<'a, i64>,
    pub customer: Slice<'a, i64>,
    pub date: Slice<'a, i32>,
}

#[derive(Clone, Copy, Arguments)]
pub struct Customers<'a> {
    pub key: Slice<'a, i64>,
    pub segment: Slice<'a, u8>,
}

/// The sums from which the means of Q1 follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
pub struct Totals {
    pub price: i64,
    pub discounted: i64,
    pub charged: i64,
    pub quantity: i64,
    pub discount: u32,
    pub count: u32,
}

impl Totals {
    pub fn of(quantity: u8, price: i64, discount: u8, tax: u8) -> Self {
        let discounted = price * i64::from(100 - discount);
        Self {
            price,
            discounted,
            charged: discounted * i64::from(100 + tax),
            quantity: quantity.into(),
            discount: discount.into(),
            count: 1,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            price: self.price + other.price,
            discounted: self.discounted + other.discounted,
            charged: self.charged + other.charged,
            quantity: self.quantity + other.quantity,
            discount: self.discount + other.discount,
            count: self.count + other.count,
        }
    }
}

/// Q1: the totals of what was shipped by `date`, for each of three return flags and two statuses.
#[pipeline]
pub fn pricing_summary(items: LineItems<'_>, date: i32) -> impl Sequence<Totals> {
    zip((
        items.ship_date,
        items.return_flag,
        items.is_open,
        items.quantity,
        items.price,
        items.discount,
        items.tax,
    ))
    .filter(move |row| row.0 <= date)
    .map(|(_, flag, is_open, quantity, price, discount, tax)| {
        (2 * flag + u8::from(is_open), Totals::of(quantity, price, discount, tax))
    })
    .group_by_bin(6)
    .reduce(Totals::plus)
    .unwrap_or(Totals::default())
}

/// Q3: the key, revenue and date of the ten orders from a `segment` that have most left to ship on `date`.
#[pipeline]
pub fn shipping_priority(
    customers: Customers<'_>,
    orders: Orders<'_>,
    items: LineItems<'_>,
    segment: u8,
    date: i32,
) -> impl Sequence<(i64, i64, i32)> {
    let chosen = customers.key.iter().filter_by_mask(customers.segment.iter().map(move |own| own == segment));
    let placed = zip((orders.customer, (orders.key, orders.date)))
        .filter(move |(_, (_, day))| *day < date)
        .semi_join(chosen);
    zip((items.ship_date, items.order, items.price, items.discount))
        .filter(move |row| row.0 > date)
        .map(|(_, order, price, discount)| (order, (order, price * i64::from(100 - discount))))
        .join(placed)
        // An item has only one order, and saying so spares a wait for the number of pairs.
        .take(items.order.len())
        .map(|((order, revenue), day)| (order, (revenue, day)))
        .group_by_key()
        .reduce(|(first, day), (second, _)| (first + second, day))
        .k_largest_by_key(10, |&(_, (revenue, day))| (revenue, Reverse(day)))
        .map(|(_, (order, (revenue, day)))| (order, revenue, day))
}
