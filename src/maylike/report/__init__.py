"""An evaluation as one HTML file that needs nothing else."""

from maylike.report.page import HTML, write_report

__all__ = ["HTML", "write_report"]
