"""Seeded random walks through a model: any event that is possible, then every promise, over and over.

Hypothesis does the same, but keeps every walk in memory, and counts walks rather than launches.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

SHARE_OF_EVENTS = (0.4, 0.7, 1)  # A walk that leaves some events out goes deeper into the others.


@dataclass
class Event:
    name: str
    is_possible: Callable
    choices: dict


@dataclass
class Step:
    event: Event
    arguments: dict

    def __str__(self):
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.event.name}({arguments})"


class BrokenPromise(AssertionError):
    def __init__(self, failure, kind, steps):
        super().__init__(failure)
        self.kind = kind
        self.steps = steps

    def __str__(self):
        return f"{self.args[0]}, in {self.kind.__name__} after:" + "".join(f"\n  {step}" for step in self.steps)

    def shorten(self, client):
        """Drops each step that the failure does not need."""
        for index in reversed(range(1, len(self.steps))):
            fewer = self.steps[:index] + self.steps[index + 1 :]
            if failure_of(self.kind(client, Counter()), fewer) == self.args[0]:
                self.steps = fewer


def event(when=lambda model: True, **choices):
    """Marks a method as something that can happen. Each of its arguments is picked from a list."""

    def mark(method):
        method.event = Event(method.__name__, when, choices)
        return method

    return mark


def promise(method):
    """Marks a method that is called after every event."""
    method.is_promise = True
    return method


@cache
def marked(kind, mark):
    methods = (getattr(kind, name) for name in dir(kind))
    return [method for method in methods if hasattr(method, mark)]


def pick(chance, event):
    return Step(event, {name: chance.choice(values) for name, values in event.choices.items()})


def take(model, step):
    getattr(model, step.event.name)(**step.arguments)
    for check in marked(type(model), "is_promise"):
        check(model)


def walk(kind, client, tally, chance):
    share = chance.choice(SHARE_OF_EVENTS)
    events = [method.event for method in marked(kind, "event") if chance.random() < share]
    steps = [pick(chance, Event("configure", lambda model: True, kind.CONFIGURATIONS))]
    model = kind(client, tally)
    try:
        take(model, steps[0])
        for _ in range(kind.STEPS):
            possible = [each for each in events if each.is_possible(model)]
            if not possible:
                break
            steps.append(pick(chance, chance.choice(possible)))
            take(model, steps[-1])
        model.finish()
    except AssertionError as error:
        raise BrokenPromise(str(error), kind, steps) from error


def failure_of(model, steps):
    try:
        for step in steps:
            if step.event.is_possible(model):
                take(model, step)
        model.finish()
    except AssertionError as error:
        return str(error)
    return None


def explore(kinds, client, seed, launches, tally):
    """Walks each kind of model in turn until they have made so many launches, and counts what happened."""
    while tally["launches"] < launches:
        number = tally["walks"]
        tally["walks"] += 1
        walk(kinds[number % len(kinds)], client, tally, random.Random(f"{seed} {number}"))
