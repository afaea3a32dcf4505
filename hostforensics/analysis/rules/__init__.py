"""One file for each diagnosis. A rule turns evidence into a finding and its sign."""

import functools
import importlib
import inspect
import pkgutil

from hostforensics.analysis.diagnosis import Diagnosis


@functools.cache
def all_rules() -> list[type[Diagnosis]]:
    """Return the diagnosis of each file in this folder, in the order in which they rank."""
    names = [each.name for each in pkgutil.iter_modules(__path__) if not each.ispkg]
    found = [
        rule
        for module in (importlib.import_module(f"{__name__}.{name}") for name in names)
        for _, rule in inspect.getmembers(module, inspect.isclass)
        if issubclass(rule, Diagnosis) and rule.__module__ == module.__name__
    ]
    return sorted(found, key=lambda rule: rule.rank)
