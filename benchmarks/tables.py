"""Regenerate the tables and the plot of docs/performance.md from benchmarks/results/."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from penlogit.plots.style import PALETTE, apply_style, new_axes

RESULTS_DIRECTORY = Path(__file__).parent / "results"
DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
CASE_COLUMNS = ["problem", "penalty", "grid"]


def select_peer_results(results):
    return results[(results.solver != "penlogit") & (results.outcome != "failed")]


def compute_speedups(results):
    """Return penlogit's rows, each joined to its fastest peer's in the `*_peer` columns.

    A peer that timed out gives a lower bound on the speed-up. It has no model, so accuracy and
    violation are those of the fastest peer that finished.
    """
    peer_results = select_peer_results(results).sort_values("seconds", kind="stable")
    # `first` skips missing values, column by column.
    fastest = peer_results.groupby(CASE_COLUMNS, as_index=False).first()
    table = results[results.solver == "penlogit"].merge(
        fastest, how="left", on=CASE_COLUMNS, suffixes=("", "_peer")
    )
    return table.assign(
        speedup=table.seconds_peer / table.seconds,
        is_paper_problem=table.problem.str.startswith("simulation"),
        label=table.penalty.where(table.grid == "own", table.penalty + ", fixed grid"),
    )


def format_markdown_table(rows):
    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def format_versions(results):
    peer_results = select_peer_results(results).dropna(subset="version")
    versions = peer_results.groupby("solver").version.first()
    return ", ".join(f"{name} {version}" for name, version in versions.items()) + "."


def build_paper_rows(speedups):
    for label, cases in speedups[speedups.is_paper_problem].groupby("label", sort=False):
        geometric_mean = np.exp(np.log(cases.speedup).mean())
        yield {
            "Penalty": label,
            "penlogit, ms": f"{1000 * cases.seconds.min():.0f}–{1000 * cases.seconds.max():.0f}",
            "Fastest peer": ", ".join(cases.solver_peer.value_counts().index),
            "Speed-up": f"{geometric_mean:.1f}×",
            "Smallest speed-up": f"{cases.speedup.min():.1f}×",
            "Accuracy": f"{cases.accuracy.mean():.2%} / {cases.accuracy_peer.mean():.2%}",
            "Largest violation": f"{cases.violation.max():.0e} / {cases.violation_peer.max():.0e}",
        }


def build_other_rows(speedups):
    for case in speedups[~speedups.is_paper_problem].itertuples():
        peer_time, speedup = "failed", ""
        if pd.notna(case.speedup):
            bound_prefix = "> " if case.outcome_peer == "stopped" else ""
            peer_time = f"{case.solver_peer} {bound_prefix}{case.seconds_peer:.3g}"
            speedup = f"{bound_prefix}{case.speedup:.1f}×"
        accuracy, violation = f"{case.accuracy:.1%}", f"{case.violation:.0e}"
        if case.outcome_peer == "done":
            accuracy += f" / {case.accuracy_peer:.1%}"
            violation += f" / {case.violation_peer:.0e}"
        yield {
            "Data": case.problem,
            "Penalty": case.penalty,
            "penlogit, s": f"{case.seconds:.3g}",
            "Fastest peer, s": peer_time,
            "Speed-up": speedup,
            "Accuracy": accuracy,
            "Violation": violation,
        }


def build_limit_rows(limits):
    for row in limits.itertuples():
        yield {"Measurement": row.description, "Value": f"{row.value:.3g} {row.unit}".strip()}


def build_early_stopping_rows(early_stopping):
    for row in early_stopping.itertuples():
        yield {
            "Penalty": row.penalty,
            "Data sets": row.draws,
            "Another α chosen": row.changed,
            "Accuracy lost, points": f"{row.cost:z.3f} ± {row.se:.3f}",
        }


def plot_speedups(speedups, path):
    apply_style()
    axes = new_axes(figsize=(8, 4.4))
    labels = list(speedups.label.unique())
    series = [
        ("The paper's 18 problems", speedups[speedups.is_paper_problem], "o", -0.13),
        ("Other data", speedups[~speedups.is_paper_problem], "D", 0.17),
    ]
    for (name, cases, marker, y_offset), color in zip(series, PALETTE, strict=False):
        y = cases.label.map(labels.index) + y_offset
        axes.scatter(cases.speedup, y, s=18, marker=marker, color=color, alpha=0.7, label=name)
    axes.axvline(1, color="#777777")
    axes.set(xscale="log", xlabel="The fastest peer's time divided by penlogit's")
    ticks = [1, 3, 10, 30, 100, 300]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=2)
    axes.figure.savefig(path, dpi=130)


def replace_sections(page_path, sections):
    """Replace the text between `<!-- name -->` and `<!-- end -->` with `sections[name]`."""
    page = page_path.read_text("utf-8")
    for name, text in sections.items():
        pattern = f"(?s)(<!-- {name} -->\n).*?(\n<!-- end -->)"
        page, match_count = re.subn(pattern, rf"\1\n{text}\n\2", page)
        if match_count != 1:
            raise ValueError(f"{page_path} must have one section {name!r}; found {match_count}.")
    page_path.write_text(page, "utf-8")


def main():
    results = pd.read_csv(RESULTS_DIRECTORY / "speed.csv", dtype={"version": str})
    limits = pd.read_csv(RESULTS_DIRECTORY / "limits.csv", keep_default_na=False)
    early_stopping = pd.read_csv(RESULTS_DIRECTORY / "early_stop.csv")
    speedups = compute_speedups(results)
    sections = {
        "versions": format_versions(results),
        "paper": format_markdown_table(build_paper_rows(speedups)),
        "other": format_markdown_table(build_other_rows(speedups)),
        "limits": format_markdown_table(build_limit_rows(limits)),
        "stops": format_markdown_table(build_early_stopping_rows(early_stopping)),
    }
    replace_sections(DOCS_DIRECTORY / "performance.md", sections)
    plot_speedups(speedups, DOCS_DIRECTORY / "performance.png")


if __name__ == "__main__":
    main()
