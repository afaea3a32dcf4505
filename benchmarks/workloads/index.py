"""Parses the sources in a folder again and again, and keeps an index of their names."""

import ast
import collections
import json
import sys
from pathlib import Path

sources = [path.read_text() for path in Path(sys.argv[1]).rglob("*.py")]
index = collections.defaultdict(list)
for turn in range(60):
    for number, text in enumerate(sources):
        nodes = ast.walk(ast.parse(text))
        names = [(each.id, each.lineno) for each in nodes if isinstance(each, ast.Name)]
        for name, line in json.loads(json.dumps(names)):
            index[name].append((turn, number, line))
