use rolecall::Rng;
use std::time::{Duration, Instant};

/// The grid has a margin, so that a count needs no test for edges. With `VECTORS` it reads sixteen
/// cells at a time, as the platform's grid does.
pub fn schelling<const VECTORS: bool>(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let (began, rng) = (Instant::now(), &mut Rng::new(seed));
    let [side, count, radius, wants, steps] = [0, 1, 2, 3, 4].map(|at| params[at] as usize);
    let stride = side + 2 * radius;
    let mut grid = vec![0u8; stride * stride + 16];
    let cells = (0..side).flat_map(|y| (0..side).map(move |x| (y + radius) * stride + x + radius));
    let mut vacant: Vec<_> = cells.map(|cell| cell as u32).collect();
    let mut agents: Vec<_> =
        (0..count).map(|_| vacant.swap_remove(rng.below(vacant.len()))).collect();
    agents.iter().enumerate().for_each(|(n, cell)| grid[*cell as usize] = 1 + (n % 2) as u8);
    let alike = |grid: &[u8], cell: usize| {
        let (group, corner, mut alike) = (grid[cell], cell - radius * stride - radius, 0u32);
        if VECTORS {
            let mut lanes = [0u8; 16];
            for row in 0..2 * radius + 1 {
                let cells = &grid[corner + row * stride..][..16];
                for at in 0..16 {
                    lanes[at] += u8::from(cells[at] == group);
                }
            }
            let lanes = u128::from_le_bytes(std::hint::black_box(lanes)) << (8 * (15 - 2 * radius));
            return ((lanes as u64 + (lanes >> 64) as u64).wrapping_mul(u64::MAX / 255) >> 56)
                as usize
                - 1;
        }
        for row in 0..2 * radius + 1 {
            for other in &grid[corner + row * stride..][..2 * radius + 1] {
                alike += u32::from(*other == group);
            }
        }
        alike as usize - 1
    };
    for _ in 0..steps {
        rng.shuffle(&mut agents);
        for cell in &mut agents {
            if alike(&grid, *cell as usize) < wants && !vacant.is_empty() {
                let choice = rng.below(vacant.len());
                grid.swap(*cell as usize, vacant[choice] as usize);
                std::mem::swap(cell, &mut vacant[choice]);
            }
        }
    }
    let elapsed = began.elapsed();
    let total: usize = agents.iter().map(|cell| alike(&grid, *cell as usize)).sum();
    (elapsed, vec![total as f64 / count as f64])
}

/// Is given where a line of the grid begins, its groups, and their counts of like neighbours.
type Line<'a> = &'a mut dyn FnMut(usize, &[u8], &[u8]);

/// All residents choose on one state, and a random one gets a cell that several want. It counts for
/// the whole grid at once, in vector instructions. The time is of the steps.
pub fn buffered_schelling(params: &[f64], seed: u64) -> (Duration, Vec<f64>) {
    let rng = &mut Rng::new(seed);
    let [side, count, radius, wants, steps] = [0, 1, 2, 3, 4].map(|at| params[at] as usize);
    let stride = side + 2 * radius;
    let cells = (0..side).flat_map(|y| (0..side).map(move |x| (y + radius) * stride + x + radius));
    let (mut vacant, mut grid) =
        (Vec::from_iter(cells.map(|cell| cell as u32)), vec![0u8; stride * stride]);
    (0..count).for_each(|n| {
        grid[vacant.swap_remove(rng.below(vacant.len())) as usize] = 1 + (n % 2) as u8
    });
    let for_each = |grid: &[u8], line: Line| {
        let mut alike = vec![0u8; side];
        for start in (0..side).map(|y| y * stride) {
            let first = start + radius * stride + radius;
            alike.fill(u8::MAX);
            for (dy, dx) in (0..=2 * radius).flat_map(|dy| (0..=2 * radius).map(move |dx| (dy, dx)))
            {
                let pairs =
                    grid[first..][..side].iter().zip(&grid[start + dy * stride + dx..][..side]);
                alike
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(it, (a, b))| *it = it.wrapping_add(u8::from(a == b)));
            }
            line(first, &grid[first..][..side], &alike);
        }
    };
    let (began, mut moves) = (Instant::now(), Vec::new());
    for _ in 0..steps {
        for_each(&grid, &mut |first, groups, alike| {
            let unhappy =
                (0..side).filter(|x| (groups[*x] != 0) & (usize::from(alike[*x]) < wants));
            moves.extend(unhappy.map(|x| ((first + x) as u32, rng.below(vacant.len()) as u32, 0)));
        });
        moves.iter_mut().for_each(|it| it.2 = vacant[it.1 as usize]);
        rng.shuffle(&mut moves);
        for (from, choice, to) in moves.drain(..) {
            if vacant[choice as usize] == to {
                grid.swap(from as usize, to as usize);
                vacant[choice as usize] = from;
            }
        }
    }
    let (elapsed, mut total) = (began.elapsed(), 0.0);
    for_each(&grid, &mut |_, groups, alike| {
        total += groups
            .iter()
            .zip(alike)
            .filter(|it| *it.0 != 0)
            .map(|it| f64::from(*it.1))
            .sum::<f64>();
    });
    (elapsed, vec![total / count as f64])
}
