"""From historian and lab exports to tables, with an account of every cell that was dropped."""

from softsense.plantdata.export import Export
from softsense.plantdata.lab import align_lab, lab_reports
from softsense.plantdata.reading import Sources, read_export, read_table
from softsense.plantdata.summary import summarise
from softsense.plantdata.writing import write_csv

__all__ = [
    "Export",
    "Sources",
    "align_lab",
    "lab_reports",
    "read_export",
    "read_table",
    "summarise",
    "write_csv",
]
