"""Telling words that a program printed from the same words in source code, a search or a hint.

People paste the code around an error, and a traceback or a CI log echoes it. A message in quotes
is not enough to go by: logs quote messages all the time, and so do those who report one.
"""

import re

# No line of code is longer than this.
_REACH = 300
_CLOSED_STRING = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`""")
# A traceback or a diff may put marks and a line number before the code.
_START = r"[\W\d]*?"
_CODE = re.compile(rf"(?://|/\*)(?!\S*/)|{_START}(?:return|enum)\b.*;$|{_START}case \w+:$")
_STATEMENT = re.compile(
    rf"""{_START}(?:
        assert\ (?!fail) | raise\ [\w.]+\( | throw\ new\  | return\ [\w.]*[("']
      | (?:const|let|var|val|final|static)\ [^"'`]*= | \#define\  | (?:echo|printf)\ ["'-]
      | (?:if|elif|else\ if|while)\b.*(?:[:{{]|;\ then\b.*)$
    ) | .*["']\)*;$""",
    re.VERBOSE,
)
# An exception's repr() and strace's view of a write look like calls, and are real output.
_CALL = re.compile(
    rf"{_START}(?:[\w.]+ :?= )?(?![\w.:]*(?:Error|Exception)\(|write\(\d)"
    r"(?:[a-z_][\w.:>-]*|[A-Z]\w*\.\w+|[A-Z_]{2,}(?=\(\"))!?\("
)
_SEARCH = re.compile(r"""\b(?:[efz]?grep|rg)(?: -\S+(?: \d+)?)* (?:"[^"]*|'[^']*)?$""")
# A query, a rule or a configuration that looks for the words.
_LOOKED_FOR = re.compile(
    r"""(?:\bI?LIKE|\|[=~]|\bcount of|\b[Ss](?:cann|earch)ing [\w ]{0,30}for"""
    r"""|(?i:query|search|patterns?|regex|keywords?|retry_?on|match(?:es)?)["']? ?[=:])"""
    r""" ?\[?(?:["'][^"']*["'], ?)*["']%?[\w.]*$"""
)
_DENIAL = re.compile(
    r"""\b(?:[Nn]o(?: (?:sign|trace) of)?|not an?"""
    r"""|(?:not|\w+n't|never) (?:see|get|find)(?: an?y?)?|without(?: an?y?)?)"""
    r""" ["'`]?(?:java\.lang\.)?$"""
)
# A manual, a comment or a script's hint speaks of an error that has not happened.
_SUPPOSITION = re.compile(
    r"""\b(?:[Ii]f (?:you|it|this) (?:\w+ )?(?:see|get|hit|encounter|run into|fails? with)s?"""
    r"""|(?:may|might|can|could) (?:throw|raise|cause|fail with|result in|lead to)"""
    r"""|(?<![Hh]ow )[Tt]o (?:avoid|prevent)|[Aa]voids|[Pp]revents"""
    r"""|Fix(?:e[sd])?|Handle[sd]?|Resolve[sd])"""
    r"""(?: (?:an?|the|errors?|like|such as))*:? ["'`]?(?:[\w.]+[.:] ?)?$"""
)
# A choice in an issue's form that the reporter did not make.
_UNTICKED = ("- [ ] ", "* [ ] ")
# An error's own hint, or an answer, names a value that was not in force.
_SUGGESTION = re.compile(
    r"(?i)\b(?:try(?:ing)?|e\.g\.|eg\.|for example|such as|consider|should|you (?:can|may|could)"
    r"|usage:|to (?:increase|raise))(?!\w)(?:(?!\. )[^\n]){0,80}$"
)
# A CI log ends with our own report. From its fix to its last line, each setting is a proposal.
_OUR_FIX, _OUR_REACH = ("Fix      ", "**Fix:**"), 20_000
_OUR_END = re.compile(r"From (?:an? |sysstat)|hostforensics: wrote|Made by hostforensics|\n\$ ")


def is_suggestion(text: str, place: int) -> bool:
    """Say whether the setting that starts at a place in a text is only proposed."""
    fix = max(text.rfind(each, max(place - _OUR_REACH, 0), place) for each in _OUR_FIX)
    if fix >= 0 and not _OUR_END.search(text, fix, place):
        return True
    return bool(_SUGGESTION.search(text[max(place - 100, 0) : place]))


def is_mention(text: str, place: int) -> bool:
    """Say whether the words that start at a place in a text are only spoken of."""
    above, _, before = text[max(place - _REACH, 0) : place].rpartition("\n")
    before = before.lstrip()
    if not before:
        return False
    # A long argument has a line of its own.
    if above.endswith("(") and before.lstrip("f").startswith(('"', "'")):
        before = above.rpartition("\n")[2].lstrip() + before
    line = before + text[place : place + _REACH].partition("\n")[0].rstrip()
    if _CODE.match(line) or _SEARCH.search(before) or _LOOKED_FOR.search(before):
        return True
    if _DENIAL.search(before[-40:]) or _SUPPOSITION.search(before[-100:]):
        return True
    if before.startswith(_UNTICKED):
        return True
    # A wording may start with the quote that opens its string.
    unclosed = _CLOSED_STRING.sub("", before + text[place : place + 1])
    if not any(quote in unclosed for quote in "\"'`"):
        return False
    is_argument = unclosed.count("(") > unclosed.count(")")
    return bool(_STATEMENT.match(line) or (is_argument and _CALL.match(line)))
