//! Queries 1 and 3 of TPC-H, on generated tables. Each is one pipeline, and waits only for its rows.

use std::cmp::Reverse;
use std::collections::HashMap;

use example_programs::gpu::tpch::{self as gpu, CustomersArgs, LineItemsArgs, OrdersArgs, Totals};
use example_programs::{Result, size_for, timed};
use upthrust::Element;
use upthrust::prelude::*;

/// 1998-09-02, 1995-03-15 and 1995-06-17, in days from the start of 1992.
const Q1_DATE: i32 = 2436;
const Q3_DATE: i32 = 1169;
const TODAY: i32 = 1263;
const SEGMENT: u8 = 1;

struct Order {
    key: i64,
    customer: i64,
    date: i32,
}

struct LineItem {
    order: usize,
    quantity: u8,
    price: i64,
    discount: u8,
    tax: u8,
    return_flag: u8,
    ship_date: i32,
}

/// Each customer's segment, the orders, and their items.
fn generate(orders: usize) -> (Vec<u8>, Vec<Order>, Vec<LineItem>) {
    let segments: Vec<_> = (0..orders / 10).map(|_| fastrand::u8(..5)).collect();
    let order = |index: i64| Order {
        key: index / 8 * 32 + index % 8,
        customer: fastrand::i64(0..segments.len() as i64),
        date: fastrand::i32(0..2406),
    };
    let orders: Vec<_> = (0..orders as i64).map(order).collect();
    let item = |order: usize| {
        let (quantity, ship_date) = (fastrand::u8(1..=50), orders[order].date + fastrand::i32(1..=121));
        let return_flag = if ship_date + fastrand::i32(1..=30) > TODAY { 1 } else { 2 * fastrand::u8(..2) };
        let price = i64::from(quantity) * fastrand::i64(90_000..210_000);
        LineItem {
            order,
            quantity,
            price,
            discount: fastrand::u8(..=10),
            tax: fastrand::u8(..=8),
            return_flag,
            ship_date,
        }
    };
    let items = (0..orders.len())
        .flat_map(|order| std::iter::repeat_n(order, fastrand::usize(1..=7)))
        .map(item)
        .collect();
    (segments, orders, items)
}

fn q1_on_the_cpu(items: &[LineItem]) -> [Totals; 6] {
    let mut totals = [Totals::default(); 6];
    for item in items.iter().filter(|item| item.ship_date <= Q1_DATE) {
        let total = &mut totals[2 * usize::from(item.return_flag) + usize::from(item.ship_date > TODAY)];
        *total = total.plus(Totals::of(item.quantity, item.price, item.discount, item.tax));
    }
    totals
}

fn q3_on_the_cpu(segments: &[u8], orders: &[Order], items: &[LineItem]) -> Vec<(i64, i64, i32)> {
    let mut revenues = HashMap::new();
    for (item, order) in items.iter().map(|item| (item, &orders[item.order])) {
        if item.ship_date > Q3_DATE && order.date < Q3_DATE && segments[order.customer as usize] == SEGMENT {
            *revenues.entry((order.key, order.date)).or_insert(0) +=
                item.price * i64::from(100 - item.discount);
        }
    }
    let mut rows: Vec<_> = revenues.into_iter().map(|((key, date), revenue)| (key, revenue, date)).collect();
    rows.sort_by_key(|&(key, revenue, date)| (Reverse(revenue), date, key));
    rows.into_iter().take(10).collect()
}

fn column<R, T: Element>(
    stream: &Stream,
    rows: &[R],
    field: impl Fn(&R) -> T,
) -> upthrust::Result<DeviceVec<T>> {
    DeviceVec::from_slice(stream, &rows.iter().map(field).collect::<Vec<_>>())
}

fn main() -> Result {
    let stream = &Device::auto()?.stream();
    let (segments, orders, items) = generate(size_for(stream, 1 << 24));
    let customer_table = CustomersArgs {
        key: &DeviceVec::from_slice(stream, &Vec::from_iter(0..segments.len() as i64))?,
        segment: &DeviceVec::from_slice(stream, &segments)?,
    };
    let order_table = OrdersArgs {
        key: &column(stream, &orders, |order| order.key)?,
        customer: &column(stream, &orders, |order| order.customer)?,
        date: &column(stream, &orders, |order| order.date)?,
    };
    let item_table = LineItemsArgs {
        order: &column(stream, &items, |item| orders[item.order].key)?,
        quantity: &column(stream, &items, |item| item.quantity)?,
        price: &column(stream, &items, |item| item.price)?,
        discount: &column(stream, &items, |item| item.discount)?,
        tax: &column(stream, &items, |item| item.tax)?,
        return_flag: &column(stream, &items, |item| item.return_flag)?,
        is_open: &column(stream, &items, |item| item.ship_date > TODAY)?,
        ship_date: &column(stream, &items, |item| item.ship_date)?,
    };

    let totals = timed(stream, || gpu::pricing_summary(item_table, Q1_DATE).to_vec())?;
    assert_eq!(totals, q1_on_the_cpu(&items));
    println!("Q1 of {} line items, as on the CPU:", items.len());
    for (group, total) in totals.iter().enumerate().filter(|(_, total)| total.count > 0) {
        let (flag, status, mean) = (["A", "N", "R"][group / 2], ["F", "O"][group % 2], |sum: i64| {
            sum as f64 / f64::from(total.count)
        });
        println!(
            "{flag} {status} {:>10} items, of a mean quantity of {:.2} and charge of {:.2}",
            total.count,
            mean(total.quantity),
            mean(total.charged) / 1e6
        );
    }

    let rows = timed(stream, || {
        gpu::shipping_priority(customer_table, order_table, item_table, SEGMENT, Q3_DATE).to_vec()
    })?;
    assert_eq!(rows, q3_on_the_cpu(&segments, &orders, &items));
    println!("Q3, as on the CPU:");
    rows.iter().for_each(|(key, revenue, date)| {
        println!("order {key:>9} of day {date}: {:.2}", *revenue as f64 / 1e4)
    });
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
