"""The commissioning report as an HTML file, and its charts for notebooks."""

from softsense.report.charts import figures
from softsense.report.page import write_report

__all__ = ["figures", "write_report"]
