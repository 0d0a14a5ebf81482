"""What a column's name suggests. A hint counts only where the column's values agree with it."""

import re
from enum import Flag, auto
from functools import lru_cache


class Hint(Flag):
    PATIENT = auto()
    IDENTIFIER = auto()
    SERIAL_NUMBER = auto()  # Also an abbreviation: PT is prothrombin time, NO is nitric oxide.
    ROW_NUMBER = auto()  # N alone, which is more often a count or a nodal stage.
    PERSONAL = auto()
    SITE = auto()
    DATE = auto()
    COMMENT = auto()
    CODE = auto()
    QUANTITY = auto()
    FOLLOW_UP_TIME = auto()
    REDCAP_FIELD = auto()
    FORM_STATUS = auto()


_PERSON = r"(patient|subject|subj|participant|person|proband|individual|donor)"
_KEY = r"(id|identifier|no|nr|num|number|code|key|name)"
_UNIT = r"(days?|d|weeks?|wks?|months?|mos?|m|years?|yrs?|y|hours?|h)"
_TIME = rf"(time|duration|period|length|{_UNIT})"
_ENDPOINT = r"(death|event|censor\w*|relapse|recurrence|progression|last (follow ?up|fu|contact))"
_FOLLOW_UP = (
    r"(follow(ed)? ?up|f ?u|fup|surv|survival|os|pfs|dfs|rfs|efs|dss|observation|"
    rf"(\w+ free|overall) survival|{_ENDPOINT})"
)
# Each pattern is searched in the name's lower-case words, which are joined by single spaces.
_PATTERNS = {
    Hint.PATIENT: (
        rf"^({_PERSON}( ?{_KEY})?|(pat|pt) ?{_KEY}|id|pid|mrn|u?subjid|nhs (no|number))$"
        rf"|\b{_PERSON} ?id\b|\bid {_PERSON}\b|(患者|病人|住院|病案|病历)(id|编?号)|номер пациента"
    ),
    Hint.IDENTIFIER: (
        rf"\b(id|ids|identifier|mrn|uid|uuid|ssn|barcode|accession)\b|[编序院案]号|номер|^[№#]$"
        rf"|^(case|record|sample|study|row|chart|specimen) ?{_KEY}$"
    ),
    Hint.SERIAL_NUMBER: (
        r"^(pt|pat|case|record|sample|study|row|index|serial)$|(\b(no|nr|num|number)|#)$"
        r"|(?<!ac)(?<!lip)(?<![ou])(?<!cov)id$"
    ),
    Hint.ROW_NUMBER: r"^n$",
    Hint.PERSONAL: (
        r"^((patient|pt|subject|first|last|given|family|full|sur|fore|middle|maiden|doctor"
        r"|physician|surgeon|clinician) ?)?(name|initials)$|\b(address|e ?mail|(tele)?phone"
        r"|mobile) ?(no|number)?$|^(nom|prénom|vorname|nachname|nombre|apellido|фио|фамилия|имя)$"
        r"|姓名|电话|住址"
    ),
    Hint.SITE: r"\b(site|cent(er|re)|ward|clinic|hospital|region|county|practice|batch|plate)\b",
    Hint.DATE: r"\b(date|datetime|timestamp|dob|dt|datum|fecha)\b|date$|日期|дата",
    Hint.COMMENT: r"\b(comments?|remarks?|notes?|free ?text)( \d+)?$|备注|примечани|комментари",
    Hint.CODE: r"\b(icd|icdo|cpt|drg|snomed|loinc|opcs|zip|zipcode|postcode)\b|\bcode$",
    Hint.QUANTITY: (
        r"\b(counts?|cop(y|ies)|cells?|load|costs?|charges?|income|salary|per|[µμumd]?l|mm|g|kg|iu"
        r"|platelets?|plt|[rw]bc|\w+cytes?|thrombo\w*|weight|volume|area|intensity|reads)\b"
    ),
    Hint.FOLLOW_UP_TIME: (
        rf"^(time|futime|stime|tte|tstop|follow ?up|survival|surv|os|pfs|dfs|time( in)? {_UNIT}"
        rf"|(total )?{_FOLLOW_UP} ?{_TIME}( (in )?{_UNIT})?"
        rf"|{_TIME}( (in )?{_UNIT})? (of |to |until )?{_FOLLOW_UP}( (in )?{_UNIT})?)$"
        r"|(随访|生存)(时间|天数|月数)|время наблюдения"
    ),
    Hint.REDCAP_FIELD: (
        r"^redcap\b|^(event name|repeat (instrument|instance)|data access group|survey identifier)$"
    ),
    Hint.FORM_STATUS: r"\bcomplete( \d+)?$",
}
_COMPILED = {hint: re.compile(pattern) for hint, pattern in _PATTERNS.items()}
_DIGITS = re.compile(r"\d+")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)")


def find_hints(name: str) -> Hint:
    """Return the hints in a column name such as `AdmissionDate` or `follow_up_days`."""
    return _match_patterns(_DIGITS.sub("0", name))  # Numbered columns share one cache entry.


@lru_cache(maxsize=2**16)
def _match_patterns(name: str) -> Hint:
    words = " ".join(re.findall(r"[^\W_]+|[№#]", _WORD_BOUNDARY.sub(" ", name).casefold()))
    hints = Hint(0)
    for hint, pattern in _COMPILED.items():
        if pattern.search(words):
            hints |= hint
    return hints | Hint.IDENTIFIER if Hint.PATIENT in hints else hints
