"""Federated sessions at the paper's size."""

from collections.abc import Iterator
from pathlib import Path

import torch

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, seconds_of, side_by_side
from benchmarks.speed.plain_loop import plain_session
from benchmarks.speed.synthetic import paper_sites
from latejoin_core.evaluation.datasets import Shares, deal, welds
from latejoin_core.session.schedule import schedule
from latejoin_core.settings import Settings

OUT = ("--out", "base.bundle")


def in_process(folder: Path) -> Iterator[Row]:
    sites = list(deal(welds(), Shares(), seed=0).sites.values())
    torch.set_num_threads(1)  # the plain loop's best: a second thread only adds overhead
    timings = (
        lambda: seconds_of(lambda: latejoin.federate(sites, method="paper", engine="inprocess")),
        lambda: seconds_of(lambda: plain_session(sites)),
    )
    side_by_side(1, *timings)  # imports
    ours, plain = side_by_side(5, *timings)
    yield Row(
        "The paper's session in process, imports aside",
        f"{ours:.2f} s",
        f"plain torch loop, {plain:.2f} s",
        f"{plain / ours:.1f} times faster",
    )


def on_ray(folder: Path) -> Iterator[Row]:
    sites, rounds = paper_sites(folder), [3] * len(schedule(Settings(method="paper")))
    ours, empty = side_by_side(
        3,
        lambda: measuring.latejoin(folder, "federate", *sites, "--method", "paper", *OUT).seconds,
        lambda: measuring.python(folder, "-m", "benchmarks.speed.empty_app", *rounds).seconds,
    )
    yield Row(
        "The same on Ray, whole process",
        f"{ours:.1f} s",
        f"empty Flower app, {empty:.1f} s",
        f"{ours / empty:.2f} times",
    )


def table_2b(folder: Path) -> Iterator[Row]:
    cost = measuring.latejoin(folder, "reproduce", "--only", "autonomous", "--seeds", 7)
    work = "One seed of table 2(b), every configuration, whole process"
    yield Row(work, f"{cost.seconds:.1f} s", "–", "–")


def on_processes(folder: Path) -> Iterator[Row]:
    sites = paper_sites(folder)
    command = ("federate", *sites, "--engine", "processes", *OUT)
    short = measuring.latejoin(folder, *command, "--set", "statistics-only=true").seconds
    full = measuring.latejoin(folder, *command).seconds
    twin = latejoin.federate(sites, engine="inprocess")
    same = latejoin.load(folder / "base.bundle").digest == twin.digest
    yield Row(
        "The default session on `processes`",
        f"{full:.0f} s; {'the same' if same else 'another'} bundle as in process",
        f"statistics only, {short:.0f} s",
        f"{full / short:.1f} times",
    )
