"""Every warning code."""

from reference.markdown import attribute_docs, code, prose, text

from costfit.report import warning_codes

TITLES = {
    "DECISION": "What bears on the decision",
    "METHOD": "Notes on the method",
    "READING": "How the table was read",
    "USE": "Using a model",
}


def page():
    yield "# Warning codes"
    yield from prose(warning_codes.__doc__)[1:]
    for group, title in TITLES.items():
        codes = getattr(warning_codes, group).items()
        yield f"## {title}"
        yield text(attribute_docs(warning_codes)[group])
        for name, each in codes:
            yield f"**{code(name)}**: {text(each.meaning)}. *What to do:* {text(each.remedy)}."
