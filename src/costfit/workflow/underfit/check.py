from costfit.workflow.underfit import underfit_notices  # noqa: F401
