"""What ties the kit to notebooks: their parameters, their live displays and their execution."""

from retune.fronts import front

__getattr__, __dir__ = front(
    {
        "errors": "DataError",
        "files": "NOTEBOOKS",
        "games": "game_title",
        "notebook.explorer": "Explorer",
        "notebook.parameters": "listed read_config refuse_unknown truth",
        "notebook.run": "Run",
        "notebook.viewer": "recording_viewer",
        "spelling": "readable",
        "sweeps.execute": "execute",
        "tables.advice": "configuration_report verdict_report",
        "tables.analyses": "above_noise aggregates_report comparison_report sensitivity_report thc_report",
        "tables.formats": "write_table",
        "tables.labels": "interval joined show",
        "tables.report": "Report say",
        "tables.returns": "returns_report",
    }
)
