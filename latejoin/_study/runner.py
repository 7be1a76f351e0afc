"""Performing a study's jobs on several cores. Each is kept as it ends, so none is done twice."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from latejoin._study import experiments, stages
from latejoin._study.design import Study
from latejoin._study.expanders import method_of
from latejoin._study.plan import PLANS
from latejoin._study.results import Job, Results
from latejoin._study.trial import Row, Trial
from latejoin_core.errors import BundleError
from latejoin_core.files import replacing
from latejoin_core.session.progress import Event, Listener, ignore
from latejoin_core.storage.bundle import load

MEASURES: dict[str, Callable[..., list[Row]]] = {
    "verified": experiments.verified,
    "autonomous": experiments.autonomous,
    "screening": experiments.screening,
    "sweeps": experiments.verified,
    "budget": experiments.budget,
    "grouping": stages.grouping,
    "chain": stages.chain,
}

Task = Callable[[], None]


def run_study(study: Study, workers: int, listener: Listener = ignore) -> Results:
    trials, results = [study.trial(seed) for seed in study.seeds], Results(study.seeds)
    with Parallel(workers, return_as="generator_unordered", batch_size=1) as parallel:

        def perform(phase: str, tasks: Sequence[Task]) -> None:
            if tasks:
                listener(Event(phase, 1, len(tasks)))
                for count, _ in enumerate(parallel(map(delayed(_on_one_thread), tasks)), start=1):
                    listener(Event(phase, count + 1, len(tasks)))

        for experiment in study.experiments:
            plan = PLANS[experiment]
            while jobs := [job for job in plan(study, results) if job not in results.runs]:
                missing = [(t, job) for job in jobs for t in trials if not _kept(t, job)]
                perform("federating", _federations(missing))
                perform(experiment, [partial(_measure, trial, job) for trial, job in missing])
                for job in jobs:
                    results.add(job, (_kept(trial, job) for trial in trials))
    return results


def _federations(pairs: Sequence[tuple[Trial, Job]]) -> list[Task]:
    """The sessions that these jobs start from, and that have not been run."""
    sessions = {
        trial.bundle_path(method): partial(trial.federate, method)
        for trial, job in ((trial.scaled(job.scaling), job) for trial, job in pairs)
        for method in map(method_of, job.option.split(stages.LINK))
    }
    return [task for path, task in sessions.items() if not _is_whole(path)]


def _is_whole(bundle: Path) -> bool:
    try:
        return bundle.exists() and bool(load(bundle))
    except BundleError:
        return False


def _on_one_thread(task: Task) -> None:
    """So that sums keep their order, and no figure depends on the number of workers."""
    with threadpool_limits(1):
        task()


def _measure(trial: Trial, job: Job) -> None:
    weight = (job.weight,) if job.weight else ()
    rows = MEASURES[job.kind](trial.scaled(job.scaling), job.option, *weight)
    with replacing(_path(trial, job)) as draft:
        draft.write_text(json.dumps(rows), encoding="utf-8")


def _path(trial: Trial, job: Job) -> Path:
    return trial.folder / f"{job.name}.json"


def _kept(trial: Trial, job: Job) -> list[Row]:
    try:
        return json.loads(_path(trial, job).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return []
