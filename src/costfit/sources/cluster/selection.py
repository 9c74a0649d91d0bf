from costfit.sources.cluster.reading import Selection as Selection
