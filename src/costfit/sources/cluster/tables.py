from costfit.sources.cluster.layout import OpenTable as OpenTable
from costfit.sources.cluster.layout import open_table as open_table
