from costfit.tables.frames import is_stream as is_stream
from costfit.tables.frames import read_stream as read_stream
