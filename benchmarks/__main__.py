"""python -m benchmarks QUESTION [JOB] [NAME ...]

A question alone runs its jobs marked *. NAME limits a job to some tables, or to some of its parts.
Tables are read from COLLABOOST_DATA, and results go to COLLABOOST_RESULTS or benchmarks/results.
`python -m benchmarks publish` copies the results into the docs."""

import ast
import sys
import warnings
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).parent
QUESTIONS = [
    "accuracy",
    "size",
    "evidence",
    "outcomes",
    "confidence",
    "seasons",
    "sites",
    "speed",
    "paper",
    "handover",
]


def jobs_of(question):
    """Each module with a `main`, and its first line. None is imported: most need a peer."""
    modules = {
        path.stem: ast.parse(path.read_text(encoding="utf-8"))
        for path in sorted((FOLDER / question).glob("*.py"))
    }
    return {
        job: ast.get_docstring(module).splitlines()[0]
        for job, module in modules.items()
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body)
    }


def usage():
    lines = [__doc__]
    for question in QUESTIONS:
        package = import_module(f"benchmarks.{question}")
        lines.append(f"\n{question}: {package.__doc__}")
        for job, summary in jobs_of(question).items():
            lines.append(f" {'*' if job in package.DEFAULT_JOBS else ' '} {job:22}{summary}")
    return "\n".join(lines)


def run(question, *names):
    jobs = import_module(f"benchmarks.{question}").DEFAULT_JOBS
    if names and names[0] in jobs_of(question):
        jobs, names = names[:1], names[1:]
    elif names and len(jobs) > 1:
        sys.exit(f"{question} has no job {names[0]!r}. It has {', '.join(jobs_of(question))}.")
    for job in jobs:
        module = import_module(f"benchmarks.{question}.{job}")
        warnings.simplefilter("ignore")  # After the import, as some peers add filters.
        module.main(*names)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [] | ["--help"]:
            print(usage())
        case ["publish"]:
            import_module("benchmarks.publish").main()
        case [question, *names] if question in QUESTIONS:
            run(question, *names)
        case _:
            sys.exit(usage())
