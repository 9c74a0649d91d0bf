from costfit.tasks.outcome.presentation import OutcomePresentation

AuditPresentation = OutcomePresentation
