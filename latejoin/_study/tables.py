"""The study's tables. A figure is a mean over the seeds, beside its sample deviation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from latejoin._reports.figures import Picture
from latejoin._reports.page import cell
from latejoin._study.expanders import ADAPTIVE, CONFIGURATIONS, REFERENCES
from latejoin._study.plan import STAGE_SCALING, stage_jobs, strongest
from latejoin._study.results import Job, Results
from latejoin._study.screens import COMPARED_SCREENS
from latejoin._study.stages import LINK

DEVIATION = " (sd)"  # ends the name of the column that holds another's deviation
SCALINGS = {"site": "per-site scaling", "pooled": "pooled scaling"}
NAMES = {
    "finetune": "Finetune",
    "frozen-head": "FrozenHead",
    "global": "Global",
    "local": "Local",
    "dual": "Dual",
    "lwf": "LwF",
    "ewc": "EWC",
    "lwf-fixed": "LwF, φ and old outputs fixed",
    "ewc-fixed": "EWC, φ and old outputs fixed",
    "nearest-mean": "Nearest mean in φ",
    "softmax": "Maximum softmax probability",
    "energy": "Energy",
    "experts": "Experts",
    "prototypes": "Nearest prototype",
    "dbscan": "DBSCAN",
    "hdbscan": "HDBSCAN",
    "k-means": "k-means",
    ADAPTIVE: "adaptive",
}
ACCURACIES = {
    "old": "Old, established sites",
    "joining": "Old, joining site",
    "new": "New",
    "forgetting": "Forgetting",
}
# Under pooled scaling every site reads the test records alike.
POOLED_ACCURACIES = {name: title for name, title in ACCURACIES.items() if name != "joining"}
SCREENING = {
    "auroc": "ROC-AUC",
    "precision": "Average precision",
    "matched_recall": "Recall at equal acceptance",
    "recall": "Recall at τ",
    "acceptance": "Acceptance at τ",
}
GROUPING = {"groups": "Groups", "ari": "Adjusted Rand index", "unassigned": "Unassigned"}
ONE_TO_ONE = {"new_one_to_one": "New, named one to one"}

Cells = dict[str, object]


@dataclass(frozen=True)
class Exhibit:
    """A table, or a figure with the values that it draws."""

    name: str  # of its files
    title: str
    caption: str
    frame: pd.DataFrame
    words: int = 1  # how many columns come before the numbers
    picture: Picture | None = None

    def under(self, scaling: str) -> "Exhibit":
        name = self.name if scaling == "site" else f"{self.name}-{scaling}"
        return replace(self, name=name, title=f"{self.title}, {SCALINGS[scaling]}")


def shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, with each deviation joined to its mean."""
    text = frame.map(cell)
    for name in (name for name in frame if name + DEVIATION in frame):
        spread = text.pop(name + DEVIATION)
        text[name] = text[name].where(frame[name + DEVIATION].isna(), text[name] + " ± " + spread)
    return text


def summaries(results: Results, experiments: Sequence[str]) -> dict[str, list[Exhibit]]:
    """The tables of each experiment. Those under pooled scaling belong to `scaling`."""
    makers = {
        "verified": (_table_2a,),
        "autonomous": (_table_2b, _table_a2),
        "screening": (_table_a1,),
    }
    chosen = [name for name in experiments if name in makers]
    found = {
        name: [make(results, "site").under("site") for make in makers[name]] for name in chosen
    }
    if "scaling" in experiments and chosen:
        pooled = [
            make(results, "pooled").under("pooled") for name in chosen for make in makers[name]
        ]
        found["scaling"] = [_both_scalings(results, chosen), *pooled]
    if "stages" in experiments:
        found["stages"] = [_chains(results), *_stages_alone(results)]
    return found


def _figures(results: Results, job: Job, columns: Mapping[str, str]) -> Cells:
    seeds = results.by_seed(job)
    return {
        title + suffix: float(value)
        for measure, title in columns.items()
        for suffix, value in (("", seeds[measure].mean()), (DEVIATION, seeds[measure].std()))
    }


def _configurations(
    results: Results, kind: str, scaling: str
) -> Iterator[tuple[Cells, Job | None]]:
    """Each configuration's accuracies. A method's rows follow that of its base session."""
    for option in CONFIGURATIONS:
        job = Job(kind, scaling, option)
        if option in (CONFIGURATIONS[0], ADAPTIVE):
            name = "Base session of adaptive" if option == ADAPTIVE else "Base session"
            base = _figures(results, job, {"base": ACCURACIES["old"]})
            yield {"Configuration": name} | base, None
        yield {"Configuration": NAMES[option]} | _figures(results, job, ACCURACIES), job
        if kind == "verified" and option in REFERENCES and results.sweep(scaling, option):
            best = results.best(results.sweep(scaling, option))
            name = f"{NAMES[option]}, best weight"
            yield {"Configuration": name} | _figures(results, best, ACCURACIES), best


def _table_2a(results: Results, scaling: str) -> Exhibit:
    rows = list(_configurations(results, "verified", scaling))
    patterns = len(results.runs[Job("verified", scaling, ADAPTIVE)]) // len(results.seeds)
    caption = f"Each seed is first averaged over {patterns} subsets of the late classes."
    if swept := [job for _, job in rows if job and job.weight]:
        weights = " and ".join(f"{job.weight:g} for {NAMES[job.option]}" for job in swept)
        caption += f" The best weights, {weights}, were picked on the test records."
    frame = pd.DataFrame([cells for cells, _ in rows])
    return Exhibit("table-2a", "Table 2(a): verified labels", caption, frame)


def _table_2b(results: Results, scaling: str) -> Exhibit:
    rows = [
        cells | (_naming(results, job) if job else {})
        for cells, job in _configurations(results, "autonomous", scaling)
    ]
    caption = (
        "A group counts as the condition that most of its members have. Where that match is not "
        "one to one, a split condition costs nothing; “named one to one” makes it cost."
    )
    return Exhibit("table-2b", "Table 2(b): no labels", caption, pd.DataFrame(rows))


def _naming(results: Results, job: Job) -> Cells:
    matched = f"{results.runs[job]['one_to_one'].sum()} of {len(results.seeds)}"
    return _figures(results, job, ONE_TO_ONE) | {"Seeds matched one to one": matched}


def _table_a2(results: Results, scaling: str) -> Exhibit:
    runs = results.frame([Job("autonomous", scaling, option) for option in ("dual", ADAPTIVE)])
    frame = runs[list(GROUPING)].rename(columns=GROUPING)
    frame.insert(0, "Method", runs["option"].replace("dual", "paper"))
    frame.insert(1, "Seed", runs["seed"].astype(str))
    frame["One to one"] = runs["one_to_one"].map({True: "yes", False: "no"})
    caption = "The index is taken over the records in a group. Unassigned records train nothing."
    return Exhibit("table-a2", "Table A2: grouping", caption, frame, words=2)


def _table_a1(results: Results, scaling: str) -> Exhibit:
    jobs = [Job("screening", scaling, screen) for screen in COMPARED_SCREENS]
    rows = [{"Score": NAMES[job.option]} | _figures(results, job, SCREENING) for job in jobs]
    caption = (
        "On the joining site's pool. Equal acceptance is each score's 0.9 quantile on the pool's "
        "familiar records. τ is the threshold that the established sites set beforehand."
    )
    return Exhibit("table-a1", "Section 6.1 and table A1: screening", caption, pd.DataFrame(rows))


def _both_scalings(results: Results, kinds: Sequence[str]) -> Exhibit:
    measures = {
        "verified": {"base": "Base session", "old": "Verified, old", "new": "Verified, new"},
        "autonomous": {"old": "No labels, old", "new": "No labels, new"},
        "screening": {name: SCREENING[name] for name in ("auroc", "recall", "acceptance")},
    }
    rows = []
    for kind in kinds:
        options = {"paper": "experts" if kind == "screening" else "dual", ADAPTIVE: ADAPTIVE}
        for measure, title in measures[kind].items():
            row: Cells = {"Measure": title}
            for method, option in options.items():
                for scaling, name in (("site", "per site"), ("pooled", "pooled")):
                    job = Job(kind, scaling, option)
                    row |= _figures(results, job, {measure: f"{method}, {name}"})
            rows.append(row)
    caption = "The same splits under both. The paper's method is the experts, DBSCAN and Dual."
    return Exhibit("scaling", "Per-site against pooled scaling", caption, pd.DataFrame(rows))


def _stages_alone(results: Results) -> Iterator[Exhibit]:
    about = {
        "screening": ("Screening", SCREENING, "The strongest has the highest ROC-AUC."),
        "grouping": (
            "Grouping",
            {"matched": "Records grouped rightly"} | GROUPING,
            "Each is given exactly the pool's late records. All but adaptive work in the principal "
            "components of φ; adaptive screens them again, as it always does. The strongest groups "
            "most records rightly, named one to one.",
        ),
        "verified": (
            "Expansion",
            POOLED_ACCURACIES,
            "Each is given verified labels, as in table 2(a). The strongest has the highest "
            "harmonic mean of old and new accuracy.",
        ),
    }
    for kind, (stage, columns, caption) in about.items():
        jobs = stage_jobs(kind)
        rows = [{stage: NAMES[job.option]} | _figures(results, job, columns) for job in jobs]
        title = f"{stage} alone. Strongest: {NAMES[strongest(results, kind)]}"
        yield Exhibit(f"stage-{stage.lower()}", title, caption, pd.DataFrame(rows))


def _chains(results: Results) -> Exhibit:
    jobs = {
        " → ".join(NAMES[name] for name in job.option.split(LINK)): job
        for job in results.jobs("chain")
    }
    jobs["adaptive as a whole"] = Job("autonomous", STAGE_SCALING, ADAPTIVE)
    rows = [
        {"Screening, grouping, expansion": name}
        | _figures(results, job, POOLED_ACCURACIES)
        | _naming(results, job)
        for name, job in jobs.items()
    ]
    caption = (
        "The paper's chain, then each stage swapped for its strongest, then all three. The "
        "strongest were picked on these same seeds, which flatters them."
    )
    return Exhibit(
        "stage-chains", "The stages chained, with no labels", caption, pd.DataFrame(rows)
    )
