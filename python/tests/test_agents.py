import asyncio
import random
import signal
import time
import traceback

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import rolecall as rc

POLICIES = ["shuffled", "sequential", "buffered", "sampled", "poisson", "events"]


def alone(cls, **keys):
    return rc.model(lambda m: m.add(cls, role="g/a", **keys))


class Giver(rc.Agent):
    wealth: int = 3

    def step(self, cx):
        others = cx.everybody()
        if self.wealth:
            cx.give(self, "wealth", 1, to=cx.rng.choice(others).agent)
        cx.give(self, "wealth", self.wealth, to=10**6)


@pytest.mark.parametrize("policy", [*POLICIES, "free"])
def test_gifts_keep_the_sum_under_every_policy(policy):
    @rc.model
    def givers(m):
        m.world = rc.Grid(5)
        m.add(Giver, 20)
        m.metric("all", sum="wealth")
        m.metric("most", max="wealth")

    metrics = rc.run(givers, until=10, activator=policy).metrics
    assert metrics["all"] == 60
    assert metrics["most"] > 3


def test_one_seed_gives_one_result_even_with_the_global_generators_and_a_fork():
    class Drifter(rc.Agent):
        x: float = 0

        def step(self, cx):
            self.x += random.random() + np.random.rand() + cx.rng.normal()

    @rc.model
    def drift(m):
        m.add(Drifter, 5, x=random.random())

    outside = random.getstate()
    whole = rc.run(drift, until=20, seed=3).digest
    first = rc.start(drift, until=20, seed=3).step(7)
    second, reseeded = first.fork(), first.fork(seed=4)
    for run in (first, second, first):
        run.step(3)
    assert first.finish().digest == second.finish().digest == whole != reseeded.finish().digest
    assert random.getstate() == outside


def test_a_mark_follows_its_attribute_and_hides_no_outcome():
    class Lamp(rc.Agent):
        def start(self, cx):
            self.seen, self.outcomes = [[it.mark for it in cx.neighbours()]], []

        def step(self, cx):
            self.seen.append([it.mark for it in cx.neighbours()])
            self.colour += "!"
            cx.move((5, 5))

        def outcome(self, outcome, cx):
            self.outcomes.append(outcome)

    @rc.model
    def lamps(m):
        m.world = rc.Grid(2, 1)
        m.add(Lamp, 2, colour=["red", "blue"], mark="colour", at=[(0, 0), (1, 0)])

    lamp = rc.start(lamps, activator="buffered").step(2).look(lambda view: view.agents()[0])
    assert lamp.seen == [["blue"], ["blue"], ["blue!"]]
    assert lamp.outcomes == [False, False]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_frame_on_a_graph_sees_what_networkx_does(frame, kind):
    graph = kind(nx.relabel_nodes(nx.gnp_random_graph(30, 0.2, seed=1, directed=True), lambda it: f"n{it}"))
    nx.set_edge_attributes(graph, {edge: 1 + at % 3 for at, edge in enumerate(graph.edges)}, "weight")
    names = sorted(graph)

    class Node(rc.Agent):
        def step(self, cx):
            self.near = {it.mark: it.weight for it in cx.neighbours()}

    @rc.model
    def net(m):
        m.world = rc.Network(graph)
        m.add(Node, frame({"id": names, "side": [it[-1] > "4" for it in names]}), role="g/a", mark="id")
        m.metric("n", count="g/a", by="side")

    run = rc.start(net).step()
    found = run.look(lambda view: {it.id: it.near for it in view.agents().values()})
    assert found == {name: {other: it["weight"] for other, it in graph[name].items()} for name in names}
    assert run.metrics == {"n": 30, "n_false": 15, "n_true": 15}


def test_continuous_space_fields_births_and_questions():
    class Parent(rc.Agent):
        def step(self, cx):
            if cx.now == 1:
                cx.launch(Child(age=cx.field("height")), "g/child")
            if cx.now == 2:
                cx.ask("g/child", {"add": 1}, timeout=1)
                self.offset = cx.neighbours(5)[0].offset

        def answer(self, answer, cx):
            self.heard = answer["reply"]

    class Child(rc.Agent):
        def start(self, cx):
            cx.move((1.25, 0.5))

        def receive(self, mail, cx):
            cx.reply(self.age + mail["add"])

    @rc.model
    def family(m):
        m.world = rc.Continuous(3, 2)
        m.field("height", np.array([[1, 2, 3], [4, 5, 6]]))
        m.add(Parent, role="g/parent", at=[(2.5, 1.5)])
        m.add(Child, 0, role="g/child")
        m.metric("top", lambda view: view.field("height")[1, 2])

    run = rc.start(family).step(2)
    assert run.inspect(0)["state"] == {"heard": 7, "offset": [-1.25, -1]}
    assert run.trace(to_role="g/child")["body"].tolist() == [{"add": 1}]
    assert run.metrics == {"top": 6}


def test_an_exception_keeps_its_traceback_and_names_the_agent_and_the_time():
    class Clumsy(rc.Agent):
        def step(self, cx):
            return 1 / (3 - cx.now)

    with pytest.raises(ZeroDivisionError) as caught:
        rc.run(alone(Clumsy))
    text = "".join(traceback.format_exception(caught.value))
    assert "1 / (3 - cx.now)" in text
    assert "at time 3, agent 0" in text
    with pytest.raises(rc.RunError, match=r":\d+, in step: ZeroDivisionError"):
        rc.compare(alone(Clumsy), seeds=2)


def test_a_context_that_is_kept_raises():
    kept = []

    class Keeper(rc.Agent):
        def step(self, cx):
            kept.append(cx)

    rc.run(alone(Keeper), until=1)
    with pytest.raises(rc.RunError, match="only during the call"):
        kept[0].stop()


def test_ctrl_c_leaves_a_run_that_ends_as_an_unbroken_one():
    # A job in the background starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    alarms = [5]

    class Counter(rc.Agent):
        n: int = 0

        def step(self, cx):
            self.n += cx.rng.integers(9)
            if alarms and cx.now == alarms[0]:
                alarms.clear()
                signal.raise_signal(signal.SIGINT)
                time.sleep(1)

    model = rc.model(lambda m: m.add(Counter, 500))
    with pytest.raises(KeyboardInterrupt) as caught:
        rc.run(model, until=1500)
    assert 5 <= caught.value.run.time < 1500
    assert caught.value.run.finish().digest == rc.run(model, until=1500).digest


def test_a_class_is_swapped_in_a_live_run_which_replays():
    def version(pace):
        class Runner(rc.Agent):
            x: int = 0
            speed = pace

            def step(self, cx):
                self.x += self.speed * cx.params.boost

        return Runner

    slow = version(1)

    @rc.model
    def race(m, runners=2, boost=1):
        m.add(slow, runners)
        m.metric("x", sum="x")

    run = rc.start(race, until=6, out="race").step(2)
    run.inject(version(10))
    run.step(2).launch("Runner", x=1000)
    run.set(boost=2)
    with pytest.raises(rc.InputError, match="`runners` cannot change"):
        run.set(runners=3)
    assert run.finish().metrics["x"] == 2 * 2 + 2 * 20 + 1000 + 3 * 40
    assert rc.replay("race", race).matches


def test_a_class_joins_a_model_in_rust():
    class Visitor(rc.Agent):
        def step(self, cx):
            self.place = cx.position

    run = rc.start("schelling")
    (visitor,) = run.inject(Visitor, 1, role="town/visitor", activator="shuffled")
    seen = run.step(2).inspect(visitor)
    assert seen["state"]["place"] == [seen["position"]["x"], seen["position"]["y"]]


def test_a_queue_of_processes_agrees_with_erlangs_formula():
    class Customer(rc.Agent):
        async def live(self, cx):
            async with cx.request("server"):
                await cx.sleep(cx.rng.exponential(mean=1))

    @rc.model
    def queue(m):
        m.servers("server", 3)
        m.add(Customer, arrivals=1.5)

    run = rc.run(queue, until=30_000, every=1000)
    assert run.metrics["server_wait"] == pytest.approx(0.157895, rel=0.12)
    assert run.report["mail"]["dead"] == 0


def test_a_process_waits_for_stores_mail_and_answers():
    class Clerk(rc.Agent):
        async def live(self, cx):
            item = await cx.get("shelf", {"size": {"min": 5}})
            mail = await cx.recv()
            await cx.sleep(2)
            cx.reply(mail + item["size"])

    class Caller(rc.Agent):
        async def live(self, cx):
            assert await cx.recv(timeout=1) is None
            assert await cx.get("tank", 5, patience=1) is False
            cx.observe("heard", await cx.ask("g/clerk", 100, timeout=9) + cx.now)
            with pytest.raises(TimeoutError):
                await cx.ask("g/clerk", 1, timeout=1)

    @rc.model
    def office(m):
        m.store("shelf", [{"size": 1}, {"size": 9}])
        m.level("tank", 2)
        m.observed("heard")
        m.add(Clerk, role="g/clerk")
        m.add(Caller, role="g/caller")

    with pytest.warns(RuntimeWarning, match="dead letters"):
        assert rc.run(office).metrics["heard_max"] == 113


async def forgets(self, cx):
    cx.sleep(1)


async def strays(self, cx):
    await asyncio.sleep(0)


async def misnames(self, cx):
    await cx.acquire("nobody")


@pytest.mark.parametrize(
    ("live", "cause"), [(forgets, "needs an `await`"), (strays, "only what `cx` gives"), (misnames, "unknown resource")]
)
def test_a_slip_in_a_process_is_an_error(live, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.run(alone(type("Slip", (rc.Agent,), {"live": live})))


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda m: m.add(Giver, 3, wealth=[1, 2]), "has 2 values"),
        (lambda m: (setattr(m, "world", rc.Grid(2)), m.add(Giver, 5)), "full"),
        (lambda m: m.servers("desk", int(m.rng.integers(1000))), "may depend on chance"),
        (lambda m: (m.add(Giver, role="g/a"), m.metric("n", lambda view: view.count("g/b"))), "no role `g/b`"),
        (lambda m: m.metric("n", average="x"), "unknown key `average`"),
        (lambda m: setattr(m, "world", rc.Network([(0, 9)], nodes=3)), "from 0 to 2"),
    ],
)
def test_a_slip_in_a_model_is_named(declare, cause):
    with pytest.raises((rc.InputError, rc.RunError), match=cause):
        rc.run(rc.model(declare), until=0)


def test_an_annotated_default_is_each_agents_own():
    class Walker(rc.Agent):
        seen: list = []  # noqa: RUF012

        def step(self, cx):
            self.seen.append(cx.now)

    @rc.model
    def walk(m):
        m.add(Walker, 2)
        m.metric("most", lambda view: max(len(it.seen) for it in view.agents().values()))

    assert [rc.run(walk, until=2).metrics["most"] for _ in range(2)] == [2, 2]
    assert rc.sweep(walk, until=2, seeds=3).table()["most"].tolist() == [2] * 3


def test_missing_values_and_dates_come_back_as_they_went():
    class Row(rc.Agent):
        pass

    frame = pd.DataFrame({"pay": [1, np.nan], "born": pd.to_datetime(["2001-02-03", None]).date})
    agents = rc.run(rc.model(lambda m: m.add(Row, frame)), until=1, agents=True).agents.to_pandas()
    assert not [name for name in agents if "$" in name]
    assert agents.pay.isna().tolist() == [False, True]
    assert agents.born[0] == "2001-02-03"


def test_slips_in_a_declaration_are_refused():
    with pytest.raises(TypeError, match="cannot wait"):

        class Yielder(rc.Agent):
            def step(self, cx):
                yield

    class Trader(rc.Agent):
        wealth: int = 1

    with pytest.raises(rc.InputError, match="declares `wealth`"):
        rc.run(rc.model(lambda m: m.add(Trader, 2, welth=5)))
    frame = pd.DataFrame({"age": [1, 2]}, index=[1, 0])
    with pytest.raises(rc.InputError, match="another index"):
        rc.run(rc.model(lambda m: m.add(Trader, frame, wealth=pd.Series([5, 6]))))


@pytest.mark.parametrize(("edges", "index"), [([("b", "a"), ("a", "c")], list("abc")), ([(2, 0), (0, 1)], None)])
def test_a_row_is_on_the_node_that_its_index_names(edges, index):
    class Node(rc.Agent):
        def step(self, cx):
            self.found = cx.count(radius=1)

    @rc.model
    def star(m):
        m.world = rc.Network(nx.Graph(edges))
        m.add(Node, pd.DataFrame({"degree": [2, 1, 1]}, index=index))

    agents = rc.run(star, until=1, agents=True).agents
    assert agents["found"].tolist() == agents["degree"].tolist() == [2, 1, 1]
