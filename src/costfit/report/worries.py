from costfit.report.notices import describe_notices, merged  # noqa: F401
