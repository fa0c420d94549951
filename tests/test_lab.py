"""The lab notebook runs, and finds what its text says that it does."""

import json
import re
from pathlib import Path

LAB = json.loads((Path(__file__).parent.parent / "docs" / "lab.ipynb").read_text("utf-8"))
CODE = [cell for cell in LAB["cells"] if cell["cell_type"] == "code"]


def test_the_lab_is_stored_without_outputs():
    assert [cell for cell in CODE if cell["outputs"] or cell["execution_count"]] == []


def test_the_lab_ends_with_the_bug_named_and_fixed():
    names = {}
    for cell in CODE:
        exec("".join(cell["source"]), names)
    assert names["found"].mistake == "truncation-as-termination"
    assert names["fixed"].ok


def test_no_question_follows_one_that_changes_the_world():
    text = "".join(line for cell in LAB["cells"] for line in cell["source"])
    questions = re.findall(r"(?m)^\d\. .*", text)
    assert ["living reward" in question for question in questions] == [False, False, True]
