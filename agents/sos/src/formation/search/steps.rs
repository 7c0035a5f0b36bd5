//! A plan whose subgoals come one after another.

use super::{Next, Origin, Pick, Search, Shape, Task, bits, larger, smaller};
use crate::{Lack, system::Amounts};
use rustc_hash::FxHashSet;
use std::rc::Rc;

/// The first step's shape and needs, the components that it uses, and the most that any step does.
type First<'s> = (&'s Rc<Shape>, &'s Amounts, &'s [usize], &'s [usize]);

impl<'a> Search<'a> {
    /// Forms the steps of a sequence, each from the same stock.
    pub(super) fn form_steps(
        &mut self,
        steps: &[Task<'a>],
        shape: &Shape,
        first: Option<First>,
        next: Next<'_, 'a>,
    ) {
        let Some((step, later)) = steps.split_first() else {
            let Some((child, needs, now, most)) = first else { return };
            let hold = |(class, (most, now)): (usize, (&usize, &usize))| Pick {
                origin: Origin::idle(class, 1),
                roles: 0,
                count: most - now,
            };
            let picks =
                most.iter().zip(now).enumerate().map(hold).filter(|pick| pick.count > 0).collect();
            let (children, capacities) = (
                vec![(child.clone(), 1, larger(needs, &shape.capacities))],
                shape.capacities.clone(),
            );
            let before = std::mem::replace(&mut self.used, most.to_vec());
            self.hand_on(Shape { picks, children, capacities, ..*shape }, next);
            self.used = before;
            return;
        };
        let (stock, duration) = (self.used.clone(), self.spec.goals[step.goal].duration);
        let time_left = step.time_left.map(|left| left - shape.takes);
        if let Some(left) = time_left.filter(|left| duration > *left) {
            return self.failed(0.0, || Lack::time(&step.path, duration, left));
        }
        let task = Task { time_left: time_left.map(|left| left - duration), ..step.clone() };
        let mut seen = FxHashSet::default();
        // Nothing is shared between a step and what lies outside it.
        let outside = std::mem::take(&mut self.shared);
        self.form(&task, &mut |search, child| {
            let capacities = smaller(&shape.capacities, &child.capacities);
            if !seen.insert((search.used.clone(), child.takes, bits(&capacities))) {
                return;
            }
            let used = std::mem::replace(&mut search.used, stock.clone());
            let highest = |other: &[usize]| {
                used.iter().zip(other).map(|(a, b)| *a.max(b)).collect::<Vec<_>>()
            };
            let (most, peak) =
                (highest(first.map_or(&used, |first| first.3)), highest(&search.peak));
            let peak = std::mem::replace(&mut search.peak, peak);
            let (start, needs, now, _) = first.unwrap_or((&child, &task.needs, &used, &used));
            let shape = Shape {
                takes: shape.takes + child.takes + duration,
                picks: Vec::new(),
                children: Vec::new(),
                capacities,
                ..*shape
            };
            let inside = std::mem::replace(&mut search.shared, outside.clone());
            search.form_steps(later, &shape, Some((start, needs, now, &most)), next);
            (search.used, search.peak, search.shared) = (used, peak, inside);
        });
        self.shared = outside;
    }
}
