//! The common queries of a scripted model's space, answered without data.

use super::mark::Mark;
use rolecall_engine::{Plain, PlainNeighbour, PlainQuery, add_query_work};
use rolecall_kernel::{AgentId, Rng};
use rolecall_space::Space;

#[inline(always)]
pub fn answer<S: Space<Mark = Mark>>(
    space: &S,
    by: AgentId,
    query: PlainQuery,
    (rng, neighbours): (&mut Rng, &mut Vec<PlainNeighbour>),
    (point, distance, offset): (
        impl Fn(S::Place) -> Plain,
        impl Fn(f64) -> Option<S::Distance>,
        impl Fn(S::Place) -> Option<[f64; 2]>,
    ),
) -> Option<Plain> {
    let place = |place: Option<S::Place>| place.map_or(Plain::Nil, &point);
    let radius = |radius| distance(radius).inspect(|it| add_query_work(space.work(*it)));
    Some(match query {
        PlainQuery::Position => place(space.position(by)),
        PlainQuery::Mark => space.mark(by).map_or(Some(Plain::Nil), Mark::to_plain)?,
        PlainQuery::Vacancy => place(space.random_vacancy(rng)),
        PlainQuery::Count(within, mark) => {
            let within = radius(within)?;
            let is_metered = space.work(within) > 0 && !space.is_shared();
            let count = match mark {
                Some(Plain::Number(mark)) if is_metered => space.count(
                    by,
                    within,
                    |other| matches!(*other, Mark::Number(it) if it == mark),
                ),
                _ => {
                    let mark = mark.map_or(Some(None), |it| Mark::from_plain(it).map(Some))?;
                    let all = space.neighbours(by, within).inspect(|_| add_query_work(1));
                    all.filter(|other| mark.as_ref().is_none_or(|it| it == other.mark)).count()
                }
            };
            Plain::Number(count as f64)
        }
        PlainQuery::Neighbours(within) => {
            neighbours.clear();
            space.neighbours(by, radius(within)?).try_for_each(|it| {
                let (agent, place, mark) = (it.agent, point(it.place), it.mark.to_plain()?);
                neighbours.push(PlainNeighbour {
                    agent,
                    place,
                    mark,
                    offset: offset(it.place),
                    weight: None,
                });
                Some(())
            })?;
            Plain::Neighbours
        }
    })
}
