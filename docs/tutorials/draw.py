"""Redraw the tutorials' pictures, by running their examples in this folder."""

import os
import re
from pathlib import Path

os.chdir(Path(__file__).parent)
for page in Path().glob("*.md"):
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))
    exec("\n".join(examples), {})
