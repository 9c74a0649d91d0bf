"""Write docs/reference from the code: python tests/reference_pages.py"""

from functools import partial
from pathlib import Path

import msgspec
from reference import flags, model_file, pairings, python, rules, warning_codes

from costfit.model.file import readable_json
from costfit.model.fitted import Model
from costfit.tasks.catalogue import summary_schema

FOLDER = Path(__file__).parents[1] / "docs" / "reference"


def markdown(module):
    blocks = ["<!-- Written by tests/reference_pages.py. -->", *module.page()]
    return "\n\n".join(filter(None, blocks)) + "\n"


FILES = {
    "flags.md": partial(markdown, flags),
    "python.md": partial(markdown, python),
    "warnings.md": partial(markdown, warning_codes),
    "pairings.md": partial(markdown, pairings),
    "model-file.md": partial(markdown, model_file),
    "rules.md": partial(markdown, rules),
    "model.schema.json": lambda: readable_json(msgspec.json.schema(Model)),
    "summary.schema.json": lambda: readable_json(summary_schema()),
}

if __name__ == "__main__":
    for name, contents in FILES.items():
        (FOLDER / name).write_text(contents(), "utf-8")
