"""Performing a study's jobs on several cores. Each is kept as it ends, so none is done twice."""

import json
from collections.abc import Callable, Sequence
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

Task = tuple[Callable[..., None], Trial, object]


def run_study(study: Study, workers: int, listener: Listener = ignore) -> Results:
    trials, results = [study.trial(seed) for seed in study.seeds], Results(study.seeds)
    with Parallel(workers, return_as="generator_unordered", batch_size=1) as parallel:

        def perform(phase: str, tasks: Sequence[Task]) -> None:
            if tasks:
                listener(Event(phase, 1, len(tasks)))
                finished = parallel(delayed(_on_one_thread)(*task) for task in tasks)
                for count, _ in enumerate(finished, start=1):
                    listener(Event(phase, count + 1, len(tasks)))

        for experiment in study.experiments:
            while jobs := _unfinished(PLANS[experiment](study, results), results):
                pairs = [(job, trial.scaled(job.scaling)) for job in jobs for trial in trials]
                missing = [(job, trial) for job, trial in pairs if _kept(trial, job) is None]
                perform("federating", _federations(missing))
                perform(experiment, [(_measure, trial, job) for job, trial in missing])
                for job, trial in pairs:
                    results.rows[job, trial.settings.seed] = _kept(trial, job) or []
    return results


def _unfinished(jobs: list[Job], results: Results) -> list[Job]:
    return [job for job in jobs if (job, results.seeds[0]) not in results.rows]


def _federations(pairs: Sequence[tuple[Job, Trial]]) -> list[Task]:
    """The sessions that these jobs start from, and that have not been run."""
    sessions = {
        trial.bundle_path(method): (Trial.federate, trial, method)
        for job, trial in pairs
        for method in map(method_of, job.option.split(stages.LINK))
    }
    return [task for path, task in sessions.items() if not _is_whole(path)]


def _is_whole(bundle: Path) -> bool:
    try:
        return bundle.exists() and bool(load(bundle))
    except BundleError:
        return False


def _on_one_thread(work: Callable[..., None], trial: Trial, argument: object) -> None:
    """So that sums keep their order, and no figure depends on the number of workers."""
    with threadpool_limits(1):
        work(trial, argument)


def _measure(trial: Trial, job: Job) -> None:
    weight = (job.weight,) if job.weight else ()
    rows = MEASURES[job.kind](trial, job.option, *weight)
    with replacing(_path(trial, job)) as draft:
        draft.write_text(json.dumps(rows), encoding="utf-8")


def _path(trial: Trial, job: Job) -> Path:
    return trial.folder / f"{job.name}.json"


def _kept(trial: Trial, job: Job) -> list[Row] | None:
    try:
        return json.loads(_path(trial, job).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
