"""The header of an ECSV table, whose rows are read like any other's."""

import itertools
from typing import Any, NamedTuple

from .text import TextFile


class EcsvHeader(NamedTuple):
    """The unit of each column, and the table's metadata."""

    units: list[str | None]
    meta: dict[str, Any]


def is_ecsv(file: TextFile) -> bool:
    """Whether the first line says so."""
    return bool(file.preamble) and file.preamble[0].text.lstrip().startswith("%ECSV")


def ecsv_header(file: TextFile) -> EcsvHeader | None:
    """None for a file that is not ECSV."""
    if not is_ecsv(file):
        return None
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    comments = itertools.takewhile(lambda line: line.is_comment, file.preamble[1:])
    try:
        described = get_header_from_yaml([line.text for line in comments])
        units = [entry.get("unit") for entry in described["datatype"]]
        meta = dict(described.get("meta", {}))
    except (YamlParseError, ValueError, TypeError, KeyError, AttributeError):
        message = "its ECSV header is damaged. Save the table again."
        raise file.error(message, file.preamble[0]) from None
    return EcsvHeader([unit if isinstance(unit, str) else None for unit in units], meta)
