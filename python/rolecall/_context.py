"""What an agent can see and do in its turn."""

from collections.abc import Awaitable, Generator, Mapping
from types import SimpleNamespace, coroutine
from typing import Any, Literal

from . import _native
from ._agent import Agent
from ._errors import InputError
from ._native import Neighbour
from ._randomness import Rng

Place = tuple[float, float] | int | Mapping[str, float]
By = Literal["time", "length"]


def _as_data(place: Any) -> Any:
    return dict(zip("xy", place)) if isinstance(place, tuple | list) else place


def _with_pair(answer: Any, key: str) -> Any:
    return answer and SimpleNamespace(**answer | {key: (answer[key]["x"], answer[key]["y"])})


class Params:
    """A run's parameters, as attributes."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("an agent cannot change a parameter")

    def __repr__(self) -> str:
        return f"Params({vars(self)})"


class _Verbs(_native.Context):
    params: Any
    """The model's parameters, as attributes."""
    rng = Rng()
    """This agent's random numbers."""

    def _set_params(self, values: Mapping[str, Any]) -> None:
        self.params = Params(values)

    def stream(self, name: str) -> Rng:
        """Random numbers that are the same in every scenario of a seed, whatever else the agent has drawn."""
        return Rng(name)

    @property
    def role(self) -> Any:
        """The role in which it acts, as "group/role"."""
        return self._perform("acting_role")

    @property
    def parent(self) -> Any:
        """The identity of the agent that launched it, or None."""
        return self._perform("parent")

    @property
    def envelope(self) -> Any:
        """Of the mail in hand: a dict with `from`, `from_role`, `to_role`, `conversation` and `is_question`."""
        return self._perform("envelope")

    @property
    def is_run_over(self) -> bool:
        """Whether `finish` is called for the end of the run, and not for this agent's own."""
        return bool(self._perform("is_run_over"))

    def around(self, place: Place, radius: float = 0) -> Any:
        """The list of the agents at or near a place, as `Neighbour`s."""
        return self._query("around", [_as_data(place), radius])

    def incoming(self) -> list[Neighbour]:
        """In a network, the agents whose edges lead to it."""
        return list(self._query("incoming"))

    def everybody(self) -> list[Neighbour]:
        """All agents that have a place."""
        return list(self._query("all"))

    def uphill(self, field: str) -> Any:
        """The neighbouring place where a field is highest, or None if none is higher than its own."""
        return self._query("uphill", field)

    def nearest_road(self, place: Place | None = None) -> Any:
        """The spot on a road that is nearest to a place, or its own.

        It has `place`, `lon`, `lat`, `edge`, `name`, `speed` in m/s, `length`, `is_one_way`, `is_bridge` and `is_open`.
        """
        return _with_pair(self._perform("query", "nearest_road", _as_data(place)), "place")

    def route(self, to: Place, start: Place | None = None, by: By = "time") -> Any:
        """The best open route from a place or its own, with its `length` in metres, its `time` and its `edges`, or None."""
        found = self._perform("query", "route", {"to": _as_data(to), "from": _as_data(start), "by": by})
        return found and SimpleNamespace(**found)

    @property
    def trip(self) -> Any:
        """Its latest trip on roads, with its `destination`, its `time_left`, and whether it `has_arrived`."""
        return _with_pair(self._perform("query", "trip"), "destination")

    def halt(self) -> None:
        """Ends its trip where it is."""
        self._perform("influence", {"halt": True})

    def close(self, road: Place) -> None:
        """Closes the road at a place in both directions, or one edge by its number. Those bound for it take another route."""
        self._perform("influence", {"close": _as_data(road)})

    def open(self, road: Place) -> None:
        """Opens such a road or edge."""
        self._perform("influence", {"open": _as_data(road)})

    def show(self, mark: Any) -> None:
        """Shows its neighbours a value. An attribute that `Model.add` names as the `mark` is shown by itself."""
        self._perform("show", mark)

    def add(self, field: str, amount: float) -> None:
        """Adds to a field where it is."""
        self._perform("influence", {"add": {"field": field, "amount": amount}})

    def catch(self, prey: int) -> None:
        """Tries to end another agent. `outcome` is told whether it was the one that did."""
        self._perform("influence", {"catch": prey})

    def link(self, other: int, weight: float = 1) -> None:
        """In a network, makes or reweights the edge to another agent."""
        self._perform("influence", {"link": {"agent": other, "weight": weight}})

    def unlink(self, other: int) -> None:
        """Breaks the edge to another agent."""
        self._perform("influence", {"unlink": other})

    def give(self, giver: Agent, attribute: str, amount: float, to: int) -> None:
        """Moves an amount from an attribute of its own to that of another agent, as in `cx.give(self, "wealth", 1, to=id)`.

        If the other has ended by then, the amount comes back.
        """
        if not 0 <= amount <= getattr(giver, attribute):
            raise InputError(f"it cannot give {amount} of `{attribute}`, as it has {getattr(giver, attribute)}")
        self._perform("influence", {"$gift": {"to": to, "of": attribute, "amount": amount}})
        setattr(giver, attribute, getattr(giver, attribute) - amount)

    def send(self, to: str | int, mail: Any) -> None:
        """Sends data to an agent, or to one other player of a role."""
        self._perform("send", to, mail)

    def broadcast(self, role: str, mail: Any) -> None:
        """Sends data to every other player of a role."""
        self._perform("broadcast", role, mail)

    def reply(self, mail: Any, to: Any = None) -> None:
        """Answers the mail in hand, or that of an `envelope` which it has kept."""
        self._perform(*(("reply", mail) if to is None else ("reply_to", to, mail)))

    def after(self, delay: float, mail: Any) -> Any:
        """Sends itself mail after a delay, and returns a ticket."""
        return self._perform("after", delay, mail)

    def cancel(self, ticket: str) -> None:
        """Cancels a timer or a question."""
        self._perform("cancel", ticket)

    def join(self, role: str) -> None:
        """Takes up a role."""
        self._perform("join", role)

    def leave(self, role: str) -> None:
        """Gives up a role."""
        self._perform("leave", role)

    def launch(self, agent: Agent, role: str | None = None) -> None:
        """Launches a new object of one of the model's classes, by default into the role in which it acts itself."""
        role = role or self.role
        if not isinstance(agent, Agent) or role is None:
            raise InputError("`launch` needs a new agent, such as `Sheep(energy=5)`, and outside a turn its role")
        self._launch(role, agent, type(agent).__name__)

    def kill(self, agent: int) -> None:
        """Ends another agent."""
        self._perform("kill", agent)

    def stop(self) -> None:
        """Ends this agent."""
        self._perform("stop")

    def observe(self, name: str, value: float) -> None:
        """Adds a value to observations that `Model.observed` has declared."""
        self._perform("observe", name, value)

    def set_gauge(self, name: str, value: float) -> None:
        """Sets a gauge that `Model.gauge` has declared."""
        self._perform("set_gauge", name, value)

    def add_to_gauge(self, name: str, change: float) -> None:
        """Adds to such a gauge."""
        self._perform("add_to_gauge", name, change)

    def release(self, resource: str) -> None:
        """Gives back a server."""
        self._perform("release", resource)


class Context(_Verbs):
    """What a handler is given. It perceives the world as it is, and its deeds take effect at the next commit."""

    def wake_in(self, delay: float) -> None:
        """Asks for no turn before a delay."""
        self._perform("wake_in", delay)

    def sleep(self) -> None:
        """Asks for no more turns, until it calls `wake_in`."""
        self._perform("sleep")

    def travel(self, to: Place, by: By = "time") -> None:
        """Sets out on the best route. `outcome` is told how long that takes, or False if there is none."""
        self._perform("travel", _as_data(to), by)

    def ask(self, to: str | int, mail: Any, timeout: float) -> Any:
        """Returns a ticket. `answer` gets a dict with that, and with `reply` or `error`."""
        return self._perform("ask", to, mail, timeout)

    def ask_all(self, role: str, mail: Any, timeout: float) -> Any:
        """Returns a ticket. `answer` gets a dict with that, and with `replies` and `missing`."""
        return self._perform("ask_all", role, mail, timeout)

    def acquire(self, resource: str, **terms: Any) -> Any:
        """Asks for a server, and returns a ticket. `answer` is told whether it got one, as its `reply`."""
        return self._perform("acquire", resource, terms)

    def serve(self, resource: str, time: float, **terms: Any) -> Any:
        """The same for a server's work."""
        return self._perform("serve", resource, time, terms)


@coroutine
def _resumed() -> Generator[None, Any, Any]:
    return (yield)


@coroutine
def _granted() -> Generator[None, Any, Any]:
    answer = yield
    if answer is None:
        return True
    if "error" in answer:
        raise InputError(answer["error"])
    return answer["reply"]


@coroutine
def _received() -> Generator[None, Any, Any]:
    return (got := (yield)) and got["mail"]


@coroutine
def _replied() -> Generator[None, Any, Any]:
    answer = yield
    if "error" in answer:
        raise TimeoutError(answer["error"])
    return answer["reply"]


class _Request:
    __slots__ = ("_cx", "_is_held", "_resource")

    def __init__(self, cx: "ProcessContext", resource: str) -> None:
        self._cx, self._resource = cx, resource

    async def __aenter__(self) -> bool:
        self._is_held = bool(await _granted())
        return self._is_held

    async def __aexit__(self, kind: object, *_: object) -> None:
        # A process that is killed has lost its server already.
        if self._is_held and kind is not GeneratorExit:
            self._cx.release(self._resource)


class ProcessContext(_Verbs):
    """What `live` is given. It has the verbs of a handler, and these, which wait in simulated time.

    The terms of a claim are `priority` (the higher goes first), `patience`, `units` and `also`.
    """

    def sleep(self, delay: float) -> Awaitable[None]:
        """Waits for a delay."""
        self._wait_for("sleep", delay)
        return _resumed()

    def travel(self, to: Place, by: By = "time") -> Awaitable[bool]:
        """Travels on the best route, and gives whether it has arrived. It has not if no route is open, or none is left."""
        self._wait_for("travel", _as_data(to), by)
        return _resumed()

    def recv(self, timeout: float | None = None) -> Awaitable[Any]:
        """The next mail, or None after the time-out."""
        self._wait_for("recv", timeout)
        return _received()

    def ask(self, to: str | int, mail: Any, timeout: float) -> Awaitable[Any]:
        """The reply. It raises `TimeoutError` if none comes in time, or if none can."""
        self._wait_for("ask", to, mail, timeout)
        return _replied()

    def ask_all(self, role: str, mail: Any, timeout: float) -> Awaitable[Any]:
        """A dict with the `replies`, and with who is `missing`."""
        self._wait_for("ask_all", role, mail, timeout)
        return _resumed()

    def request(self, resource: str, **terms: Any) -> _Request:
        """Holds a server for an `async with` block, which is given False if it has given up or was turned away."""
        self._wait_for("acquire", resource, terms or None)
        return _Request(self, resource)

    def acquire(self, resource: str, **terms: Any) -> Awaitable[bool]:
        """Whether it got a server, which it holds until `release` or its end."""
        self._wait_for("acquire", resource, terms or None)
        return _granted()

    def serve(self, resource: str, time: float, **terms: Any) -> Awaitable[bool]:
        """Whether a server has worked for it for that time. Only such work can be preempted."""
        self._wait_for("serve", resource, time, terms or None)
        return _granted()

    def put(self, resource: str, what: Any, **terms: Any) -> Awaitable[bool]:
        """Puts an amount into a level, or an item into a store. False if it gives up."""
        self._wait_for("put", resource, what, terms or None)
        return _granted()

    def get(self, resource: str, what: Any = None, **terms: Any) -> Awaitable[Any]:
        """True for an amount from a level, or a store's next item that matches a pattern. False if it gives up."""
        self._wait_for("get", resource, what, terms or None)
        return _granted()
