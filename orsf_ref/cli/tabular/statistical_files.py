"""Read a Stata, SPSS or SAS file, with its value labels and its declared missing values."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from orsf_ref.cli.tabular.chunks import Chunk, ColumnMetadata
from orsf_ref.cli.tabular.limits import check_expansion

STATISTICAL_FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
}
"""For each extension, the format's name and pyreadstat's function."""


def read_statistical_file(path: Path, encoding: str) -> tuple[Chunk, str]:
    """Return all rows, and a description. Declared and extended missing values are nulls."""
    import pyreadstat

    description, function_name = STATISTICAL_FORMATS[path.suffix.lower()]
    read = getattr(pyreadstat, function_name)
    # The default leaves the encoding to the file's own declaration.
    options: Any = {"output_format": "dict", "encoding": None if encoding == "utf-8" else encoding}
    try:
        _, metadata = read(path, metadataonly=True, **options)
        row_count = metadata.number_rows or 0
        check_expansion(path, False, rows=row_count, cells=row_count * metadata.number_columns)
        columns, metadata = read(path, **options)
        labels = metadata.variable_value_labels
        if description.startswith("SAS") and (catalog := _find_catalog(path)):
            stored = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
            formats = {_strip_width(key): value for key, value in stored.items()}
            keys = metadata.variable_to_label
            labels = {name: formats.get(_strip_width(key)) for name, key in keys.items()}
            description += f", with the value labels in {catalog.name}"
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"{path.name} cannot be read in {description} format: {error}. If it is intact, name "
            "its text's encoding, such as --encoding cp1252."
        ) from None
    arrays = [pa.array(values, from_pandas=True) for values in columns.values()]
    column_metadata = {
        j: ColumnMetadata(labels=_select_labels(labels[name], arrays[j]))
        for j, name in enumerate(columns)
        if labels.get(name)
    }
    line_numbers = 1 + np.arange(len(arrays[0]) if arrays else 0)
    return Chunk(list(columns), arrays, line_numbers, "row", column_metadata), description


def _find_catalog(path: Path) -> Path | None:
    """Return the catalog in which SAS keeps the value labels, if it is beside the data."""
    candidates = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, candidates), None)


def _strip_width(sas_format: str) -> str:
    """Return a SAS format's name, which cannot end in a digit: SEX for SEX8."""
    return sas_format.rstrip(".0123456789")


def _select_labels(labels: dict[Any, str], array: Any) -> dict[Any, str]:
    """Keep the non-blank labels of values that occur, which excludes those of missing values."""
    values = array.drop_null().unique().to_pylist()
    return {value: labels[value] for value in values if labels.get(value, "").strip()}
