"""Schelling's model of segregation. Run it with `python town.py`, or with `rolecall run town.py --serve --paused`."""

import rolecall as rc


class Resident(rc.Agent):
    colour: int
    alike: int = 0

    def step(self, cx: rc.Context) -> None:
        self.alike = cx.count(radius=1, mark=self.colour)
        if self.alike < cx.params.wants:
            cx.move(cx.vacancy())


@rc.model
def town(m: rc.Model, side: int = 40, density: float = 0.8, wants: int = 3) -> None:
    m.world, m.until = rc.Grid(side, side), 20
    residents = int(density * side**2)
    m.add(Resident, residents, role="town/resident", colour=m.rng.integers(2, size=residents), mark="colour")
    m.metric("alike", mean="alike", help="The mean number of neighbours of one's own colour")


if __name__ == "__main__":
    print(rc.run(town, seed=1).metrics)
    print(rc.compare(town, seeds=10))
