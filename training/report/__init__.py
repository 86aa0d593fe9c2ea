"""The training report: one HTML file that shows how a model was chosen and where it errs."""

from upriver.training.report.page import write_report

__all__ = ["write_report"]
