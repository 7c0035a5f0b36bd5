import networkx as nx
import numpy as np
import pytest

import rolecall as rc


class Resident(rc.Agent):
    def step(self, cx):
        self.alike = cx.count(mark=self.colour)
        if self.alike < 3:
            cx.move(cx.vacancy())


class Residents(rc.Table):
    colour = rc.Column(np.int8, shown=True)
    alike = rc.Column(np.int8)

    def step(self, cx):
        self.alike = np.where(self.colour == 1, cx.count(mark=1), cx.count(mark=0))
        cx.act(self.alike < 3, lambda row, cx: cx.move(cx.vacancy()))


@rc.model
def town(m, is_table=False):
    m.world = rc.Grid(12)
    colour = np.arange(110) % 2
    if is_table:
        m.add(Residents, 110, role="town/resident", colour=colour)
        m.metric("alike", lambda view: view.columns("town/resident").alike.mean())
    else:
        m.add(Resident, 110, role="town/resident", colour=colour, mark="colour")
        m.metric("alike", mean="alike")


def test_the_same_rules_as_objects_and_as_a_table_agree_in_distribution():
    runs = rc.sweep(
        town, {"is_table": [False, True], "activator": ["buffered", "shuffled"]}, seeds=40, until=4
    ).to_pandas()
    for _, both in runs.groupby("activator"):
        groups = both.groupby("is_table").alike
        assert abs(groups.mean().diff().iloc[1]) < 3.5 * np.sqrt((groups.var() / 40).sum())
    means = runs.groupby("activator").alike.mean()
    assert means["shuffled"] > means["buffered"] + 0.1


@pytest.mark.parametrize("policy", ["buffered", "sequential"])
@pytest.mark.parametrize("is_directed", [False, True])
def test_counts_and_sums_agree_with_a_matrix(policy, is_directed):
    graph, rng = nx.gnp_random_graph(50, 0.1, seed=2, directed=is_directed), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.integers(1, 4) for edge in graph.edges}, "weight")
    marks, matrix = rng.integers(3, size=50), nx.to_numpy_array(graph)

    class Nodes(rc.Table):
        mark, all, twos, sum = rc.Column(int, shown=True), rc.Column(int), rc.Column(int), rc.Column()

        def step(self, cx):
            self.all, self.twos, self.sum = cx.count(), cx.count(mark=2), cx.sum()

    @rc.model
    def net(m):
        m.world = rc.Network(graph)
        m.add(Nodes, {"mark": marks}, role="g/node")

    found = rc.start(net, activator=policy).step().look(lambda view: view.columns("g/node"))
    assert (found.all == (matrix > 0).sum(1)).all()
    assert (found.twos == (matrix > 0).astype(int) @ (marks == 2)).all()
    assert (found.sum == matrix @ marks).all()


@pytest.mark.parametrize("policy", ["buffered", "shuffled"])
def test_rows_are_born_end_get_mail_and_are_forked(policy):
    class Cells(rc.Table):
        age, heard = rc.Column(int, shown=True), rc.Column(int)

        def step(self, cx):
            self.age += 1
            cx.launch(2 * int((self.age == 2).sum()))
            cx.act(self.age == 1, lambda row, cx: cx.send(cx.id, 5))
            cx.stop(self.age == 3)

        def receive(self, mail, cx):
            self.heard += mail

    @rc.model
    def dish(m):
        m.world = rc.Grid(20)
        m.add(Cells, 3, role="dish/cell")
        m.metric("cells", count="dish/cell")
        m.metric("heard", lambda view: view.columns("dish/cell").heard.sum())

    run = rc.start(dish, until=6, activator=policy).step(3)
    assert run.fork().finish().digest == run.finish().digest
    assert run.series["cells"].tolist() == [3, 3, 9, 6, 18, 12, 36]
    assert run.metrics["heard"] == 5 * 12


@pytest.mark.parametrize(("name", "value", "cause"), [("agee", 1, "no column `agee`"), ("age", 0.5, "cannot hold 0.5")])
def test_what_a_column_would_lose_is_refused(name, value, cause):
    class Rows(rc.Table):
        age = rc.Column(np.int8)

        def step(self, cx):
            setattr(self, name, value)

    with pytest.raises(rc.InputError, match=cause):
        rc.run(rc.model(lambda m: m.add(Rows, 2)), until=1)


def on_a_path(step, activator="buffered"):
    columns = {"a": rc.Column(np.float32, shown=True), "b": rc.Column(np.float32), "step": step}

    @rc.model
    def path(m):
        m.world = rc.Network([(0, 1), (1, 2)])
        m.add(type("Row", (rc.Table,), columns), 3, role="g/row", a=[0.1, 0.1, 2], b=[4, 5, 6], activator=activator)

    with rc.start(path) as run:
        run.step()
        return run.look(lambda view: {name: it.tolist() for name, it in vars(view.columns("g/row")).items()})


@pytest.mark.parametrize("activator", ["buffered", "shuffled"])
def test_columns_can_be_swapped(activator):
    def swap(self, cx):
        self.a, self.b = self.b, self.a

    assert on_a_path(swap, activator) == {"a": [4, 5, 6], "b": pytest.approx([0.1, 0.1, 2])}


def test_a_mark_is_counted_as_its_column_holds_it():
    assert on_a_path(lambda self, cx: setattr(self, "b", cx.count(mark=self.a)))["b"] == [1, 1, 0]
    assert on_a_path(lambda self, cx: setattr(self, "b", cx.count(mark=0.1)))["b"] == [1, 1, 1]


def test_rows_are_picked_by_flags_alone():
    assert on_a_path(lambda self, cx: cx.stop(self.b > 5))["b"] == [4, 5]
    with pytest.raises(rc.InputError, match="True or False"):
        on_a_path(lambda self, cx: cx.stop(np.where(self.b > 5, 1, 0)))
