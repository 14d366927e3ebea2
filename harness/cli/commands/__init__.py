"""The commands. To add one, add its summary below and a module of the same name that defines:

- `USAGE`: the text after the command's name in its usage line.
- `add_arguments(parser)`: declares its arguments.
- `execute_command(arguments)`: calls the Python API, prints the result and returns an `ExitCode`.
  `arguments` is a dict of only those arguments that the user gave.
"""

COMMAND_SUMMARIES = {
    "run": "run a task on a model, and print the accuracy and the cost",
    "sweep": "run tasks with several models, sample counts, seeds or parameters, and rank them",
    "resume": "finish an incomplete run, or add samples, items or budget to a run",
    "rescore": "score a run's stored replies again, without calling the model",
    "show": "print a run's summary, its wrong items, or selected items",
    "export": "print one record per item, as JSON Lines, CSV or JUnit XML",
    "compare": "test whether two runs differ, item by item",
    "pairwise": "let a judge model choose the better of two runs' replies, item by item",
    "calibrate": "check a judge against your labels, and correct the accuracy for its bias",
    "report": "write an HTML page with the metrics, charts and items of runs",
    "view": "browse runs, transcripts and comparisons in a browser",
    "init": "write a task file for a table of questions and answers",
    "list": "list the tasks, the backends and the runs in a directory",
}
