from costfit.sources.cluster.survey import recount as recount
