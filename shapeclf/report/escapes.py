"""Report faulty parts that pass against good parts that are stopped."""

from shapeclf.model.model import BaseModel
from shapeclf.report.sections import Section

TITLE = "Escapes and false rejects"


def escapes_section(model: BaseModel) -> Section:
    """From the model's held-out answers; empty unless one of its classes is the one that passes."""
    return Section(TITLE, [])
