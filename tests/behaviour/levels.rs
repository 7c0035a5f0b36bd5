use rolecall::{
    levels::{Emitted, InLevels, LevelState, Levels, Surroundings},
    prelude::*,
};

const A: Role = Role::new("levels/a");
const B: Role = Role::new("levels/b");

/// A counter, and for each reaction its time and when its influences were emitted.
#[derive(Default)]
struct Counter(u32, Vec<(f64, Vec<f64>)>);

impl LevelState for Counter {
    /// With a level to pass it on to.
    type Influence = Option<Role>;
    type Mail = ();

    fn react(
        &mut self,
        influences: Vec<Emitted<Option<Role>>>,
        around: &mut Surroundings<Self>,
    ) -> Result {
        self.0 += influences.len() as u32;
        self.1.push((around.now().as_f64(), influences.iter().map(|it| it.at.as_f64()).collect()));
        Ok(influences
            .iter()
            .filter_map(|it| it.influence)
            .try_for_each(|level| around.emit(level, None))?)
    }
}

type Cx<'a> = Context<'a, (), Levels<Counter>>;

type Deed<T> = Box<dyn Fn(&mut Cx) -> Result<T> + Send>;

/// Does something on each turn, and notes the times of its turns with what it returned.
struct Doer<T>(Deed<T>, Vec<(f64, T)>);

fn doer<T>(act: impl Fn(&mut Cx) -> Result<T> + Send + 'static) -> Doer<T> {
    Doer(Box::new(act), Vec::new())
}

impl<T: Send + 'static> Agent<Levels<Counter>> for Doer<T> {
    type Mail = ();

    fn step(&mut self, cx: &mut Cx) -> Result {
        self.1.push((cx.now().as_f64(), self.0(cx)?));
        Ok(())
    }
}

fn two_levels(
    policy: Policy,
    link: impl Fn(&mut Levels<Counter>) -> Result,
) -> Scheduler<Levels<Counter>> {
    let mut levels = Levels::new();
    levels.add("A", A, 2, Counter::default()).unwrap();
    levels.add("B", B, 3, Counter::default()).unwrap();
    link(&mut levels).unwrap();
    let (entries, mut scheduler) =
        (levels.entries(policy), Scheduler::new(&Kernel::new(), levels, 0).unwrap());
    entries.into_iter().for_each(|entry| _ = scheduler.add(entry).unwrap());
    scheduler
}

fn linked(levels: &mut Levels<Counter>) -> Result {
    levels.perceives(A, B)?.perceives(B, A)?.influences(A, B)?.influences(B, A)?.includes(B, A)?;
    Ok(())
}

fn turns(scheduler: &Scheduler<Levels<Counter>>, agent: Address) -> Vec<f64> {
    scheduler.view().agent::<Doer<()>>(agent).unwrap().1.iter().map(|it| it.0).collect()
}

#[tokio::test]
async fn two_levels_give_the_trace_of_the_reference_implementation() {
    for policy in [Policy::buffered(), Policy::sequential(), Policy::events()] {
        let by_events = policy.name() == "events";
        let mut scheduler = two_levels(policy, linked);
        let decider = |other| {
            doer(move |cx| Ok((cx.emit(other, None)?, (cx.perceive(A)?.0, cx.perceive(B)?.0)).1))
        };
        let agents =
            [(A, B), (B, A)].map(|(own, other)| scheduler.launch(own, decider(other)).unwrap());
        scheduler.run_until(6).unwrap();
        let view = scheduler.view();
        let [a, b] = agents.map(|agent| &view.agent::<Doer<(u32, u32)>>(agent).unwrap().1);
        if by_events {
            // An agent that asks for nothing is first due after one period.
            assert_eq!([a[0].0, b[0].0], [2.0, 3.0]);
            continue;
        }
        assert_eq!(a, &[(0.0, (0, 0)), (2.0, (1, 0)), (4.0, (2, 2)), (6.0, (2, 3))]);
        assert_eq!(b, &[(0.0, (0, 0)), (3.0, (1, 2)), (6.0, (2, 3))]);
        assert_eq!(
            Levels::state(&view, A).unwrap().1,
            [(2.0, vec![0.0]), (4.0, vec![3.0]), (6.0, vec![])]
        );
        assert_eq!(Levels::state(&view, B).unwrap().1, [(3.0, vec![0.0, 2.0]), (6.0, vec![4.0])]);
        scheduler.run_until(8).unwrap();
        assert_eq!(
            Levels::state(&scheduler.view(), A).unwrap().1[3],
            (8.0, vec![6.0]),
            "the run resumes"
        );
    }
}

#[tokio::test]
async fn a_breach_of_either_graph_names_both_levels() {
    let breaches = [
        (doer(|cx| Ok(cx.perceive(B).map(drop)?)), "the level `A` may not perceive the level `B`"),
        (doer(|cx| Ok(cx.emit(B, None)?)), "the level `A` may not influence the level `B`"),
        (doer(|cx| Ok(cx.emit(A, Some(B))?)), "the level `A` may not influence the level `B`"),
        (
            doer(|cx| Ok(cx.aggregate(vec![cx.id()], B, doer(|_| Ok(())))?)),
            "the level `A` is not included in the level `B`",
        ),
    ];
    for (agent, error) in breaches {
        let mut scheduler = two_levels(Policy::buffered(), |levels| {
            Ok(levels.perceives(B, A)?.influences(B, A).map(drop)?)
        });
        scheduler.launch(A, agent).unwrap();
        let said = format!("{:#}", scheduler.run_until(6).unwrap_err());
        assert!(said.contains(error), "{said}");
    }
}

#[test]
fn a_level_cannot_come_to_be_above_itself() {
    let (c, mut levels) = (Role::new("levels/c"), Levels::new());
    [("A", A), ("B", B), ("C", c)]
        .into_iter()
        .for_each(|(name, role)| levels.add(name, role, 1, Counter::default()).unwrap());
    levels.includes(B, A).unwrap().complements(B, c).unwrap();
    assert!(
        levels.includes(A, c).is_err()
            && levels.includes(B, c).is_err()
            && levels.complements(A, c).is_err()
    );
    assert!(levels.includes(c, A).is_ok());
}

#[tokio::test]
async fn what_a_reaction_emits_waits_for_a_later_instant() {
    let mut scheduler = two_levels(Policy::buffered(), linked);
    scheduler
        .launch(
            A,
            doer(|cx| {
                if cx.now() == Time::units(4) {
                    cx.emit(A, Some(B))?;
                }
                Ok(())
            }),
        )
        .unwrap();
    scheduler.run_until(9).unwrap();
    assert_eq!(
        Levels::state(&scheduler.view(), B).unwrap().1[1..],
        [(6.0, vec![]), (9.0, vec![6.0])]
    );
}

#[tokio::test]
async fn an_agent_enters_and_leaves_a_level_when_that_level_reacts() {
    let mut scheduler = two_levels(Policy::buffered(), linked);
    let agent = doer(|cx| match cx.now().as_f64() {
        0.0 => Ok(cx.enter(B)?),
        4.0 => Ok(cx.quit(A)?),
        9.0 => Ok(cx.quit(B)?),
        _ => Ok(()),
    });
    let agent = scheduler.launch(A, agent).unwrap();
    scheduler.run_until(11).unwrap();
    assert_eq!(turns(&scheduler, agent), [0.0, 2.0, 3.0, 4.0, 6.0, 9.0]);
    scheduler.run_until(12).unwrap();
    assert_eq!(scheduler.view().population(), 0);
}

#[tokio::test]
async fn agents_aggregate_into_a_higher_level_and_split_again() {
    let in_order = Policy::buffered().with_conflict(rolecall::schedule::Conflict::First);
    let mut scheduler = two_levels(in_order.unwrap(), linked);
    let other = scheduler.launch(A, doer(|_| Ok(()))).unwrap();
    let whole = || {
        doer(|cx| {
            if cx.now() == Time::units(6) {
                cx.retire();
            }
            Ok(())
        })
    };
    // Both ask for the same part, and the second is refused.
    let founder = || {
        doer(move |cx| {
            if cx.now() == Time::ZERO {
                cx.aggregate(vec![cx.id(), other.id()], B, whole())?;
            }
            Ok(())
        })
    };
    let [first, second] = [(); 2].map(|()| scheduler.launch(A, founder()).unwrap());
    scheduler.run_until(5).unwrap();
    let view = scheduler.view();
    assert_eq!(
        Vec::from_iter(view.players(B).map(|whole| view.world().parts(whole))),
        [[first.id(), other.id()]]
    );
    scheduler.run_until(10).unwrap();
    assert_eq!(turns(&scheduler, other), [0.0, 8.0, 10.0]);
    assert_eq!((turns(&scheduler, second).len(), scheduler.view().count(B)), (6, 0));
}

/// Its environment emits one more than it has, and it adds up what it is given.
struct Spring(u32);

impl LevelState for Spring {
    type Influence = u32;
    type Mail = ();
    const ENVIRONMENT: Option<fn(&Self, &mut Surroundings<Self>) -> Result> =
        Some(|spring, around| Ok(around.emit(around.level(), spring.0 + 1)?));

    fn react(&mut self, flows: Vec<Emitted<u32>>, _: &mut Surroundings<Self>) -> Result {
        self.0 += flows.iter().map(|it| it.influence).sum::<u32>();
        Ok(())
    }
}

#[tokio::test]
async fn an_environment_decides_once_in_each_period_on_the_latest_state() -> Result {
    let mut levels = Levels::new();
    levels.add("A", A, 2, Spring(0))?;
    let (entries, mut run) =
        (levels.entries(Policy::buffered()), Scheduler::new(&Kernel::new(), levels, 0)?);
    entries.into_iter().try_for_each(|entry| run.add(entry).map(drop))?;
    run.run_until(7)?;
    assert_eq!(Levels::state(&run.view(), A)?.0, 7);
    Ok(())
}
