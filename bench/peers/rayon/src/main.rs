//! The twin of ../../parallel/workloads.cpp, on rayon, which has no ordered pipeline.

use rayon::prelude::*;
use std::time::Instant;

fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 31).wrapping_mul(0x9e3779b97f4a7c15).wrapping_add(1);
    x ^ x >> 29
}

#[inline(never)]
fn churn(x: u64, rounds: u64) -> u64 {
    (0..rounds).fold(x, |x, _| mix(x))
}

fn keep(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

fn sum_churned(count: u64, rounds: impl Fn(u64) -> u64 + Sync) -> u64 {
    (0..count).into_par_iter().map(|i| churn(i, rounds(i))).reduce(|| 0, u64::wrapping_add)
}

/// The pool's threads are started first.
fn time_of(work: impl FnOnce()) -> f64 {
    keep(sum_churned(1000, |_| 2000));
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// A task for each index, by halving, which is rayon's quickest way.
fn sum_each(from: usize, to: usize, child: &(impl Fn(usize) -> u64 + Sync)) -> u64 {
    match to - from {
        0 => 0,
        1 => child(from),
        count => {
            let half = from + count / 2;
            let (a, b) = rayon::join(|| sum_each(from, half, child), || sum_each(half, to, child));
            a + b
        }
    }
}

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 2), || fib(n - 1));
    a + b
}

fn skynet(first: u64, leaves: u64) -> u64 {
    if leaves == 1 {
        return first;
    }
    let part = leaves / 10;
    sum_each(0, 10, &|i| skynet(first + i as u64 * part, part))
}

fn grow(seed: u64, size: u64) -> u64 {
    let seed = churn(seed, 30);
    let (mut sizes, mut count, mut left) = ([0; 4], 0, size - 1);
    while left > 0 {
        sizes[count] = if count == 3 { left } else { 1 + (seed >> (8 * count)) % left };
        left -= sizes[count];
        count += 1;
    }
    1 + sum_each(0, count, &|i| grow(seed.wrapping_add(i as u64), sizes[i]))
}

fn queens(size: usize, row: usize, columns: [i8; 16]) -> u64 {
    if row == size {
        return 1;
    }
    let (mut safe, mut count) = ([0; 16], 0);
    for column in 0..size as i8 {
        let mut apart = columns[..row].iter().map(|other| (other - column).abs()).enumerate();
        if apart.all(|(above, apart)| apart != 0 && apart as usize != row - above) {
            safe[count] = column;
            count += 1;
        }
    }
    sum_each(0, count, &|i| {
        let mut next = columns;
        next[row] = safe[i];
        queens(size, row + 1, next)
    })
}

fn sort(items: &mut [u64], spare: &mut [u64]) {
    if items.len() <= 2048 {
        return items.sort_unstable();
    }
    let (left, right) = items.split_at_mut(items.len() / 2);
    let (left_spare, right_spare) = spare.split_at_mut(left.len());
    rayon::join(|| sort(left, left_spare), || sort(right, right_spare));
    let (mut l, mut r) = (0, 0);
    for place in spare.iter_mut() {
        if r == right.len() || (l < left.len() && left[l] <= right[r]) {
            *place = left[l];
            l += 1;
        } else {
            *place = right[r];
            r += 1;
        }
    }
    items.copy_from_slice(spare);
}

fn mergesort(count: usize) -> f64 {
    let mut items: Vec<u64> = std::iter::successors(Some(1), |&x| Some(mix(x))).take(count).collect();
    let mut spare = items.clone();
    let ms = time_of(|| sort(&mut items, &mut spare));
    assert!(items.windows(2).all(|pair| pair[0] <= pair[1]));
    ms
}

fn mix_repeatedly(count: usize, rounds: u64, between: u64) -> f64 {
    let mut items = vec![1; count];
    let ms = time_of(|| {
        for round in 0..rounds {
            items.par_iter_mut().for_each(|item| *item = mix(*item));
            keep(churn(round, keep(between)));
        }
    });
    let want = churn(1, rounds);
    assert!(items.iter().all(|&item| item == want));
    ms
}

fn time_sum(count: u64, rounds: impl Fn(u64) -> u64 + Sync) -> f64 {
    let want = (0..count).map(|i| churn(i, rounds(i))).fold(0, u64::wrapping_add);
    time_of(|| assert_eq!(sum_churned(count, &rounds), want))
}

fn run(workload: &str, n: u64) -> Option<f64> {
    const QUEENS: [u64; 14] = [1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712];
    Some(match workload {
        "task-fib" => {
            let want = (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0;
            time_of(|| assert_eq!(fib(n), want))
        }
        "task-skynet" => time_of(|| assert_eq!(skynet(0, n), n * (n - 1) / 2)),
        "tree" => time_of(|| assert_eq!(grow(1, n), n)),
        "nqueens" => time_of(|| assert_eq!(queens(n as usize, 0, [0; 16]), QUEENS[n as usize])),
        "loop" => mix_repeatedly(n as usize, 100, 0),
        "reduce" => time_sum(n, |_| keep(1)),
        "skewed" => time_sum(n, |i| if i < n - n / 10 { 1 } else { 5000 }),
        "mergesort" => mergesort(n as usize),
        "phases" => mix_repeatedly(100000, n, 23000),
        _ => return None,
    })
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let threads = std::env::var("BENCH_THREADS").map_or(1, |n| n.parse().expect("BENCH_THREADS"));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads");
    let result = match &arguments[..] {
        [_, workload, n] => n.parse().ok().and_then(|n| pool.install(|| run(workload, n))),
        _ => None,
    };
    match result {
        Some(ms) => println!("{} {:.2} ms", arguments[1], ms),
        None => {
            eprintln!("usage: bench-rayon WORKLOAD N");
            std::process::exit(2);
        }
    }
}
