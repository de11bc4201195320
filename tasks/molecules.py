"""A CSV file of SMILES, as graphs with OGB's nine atom fields."""

import importlib
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
from rdkit import Chem, rdBase

from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.limits import MOST_SMILES_CHARACTERS
from sfgda.tasks.progress import tracked
from sfgda.tasks.raw import Columns, RawGraphs
from sfgda.tasks.spreadsheets import column_name, read_sheet
from sfgda.tasks.tu import bare_graphs

SMILES_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles")
ID_NAMES = ("id", "mol_id", "molecule_id", "compound_id", "name")
# Our name for each field, and ogb's.
ATOM_FIELDS = {
    "element": "atomic_num",
    "chirality": "chirality",
    "bonds": "degree",
    "charge": "formal_charge",
    "hydrogens": "numH",
    "radical electrons": "number_radical_e",
    "hybridisation": "hybridization",
    "aromatic": "is_aromatic",
    "in a ring": "is_in_ring",
}


@cache
def ogb_features() -> ModuleType:
    """Importing ogb starts a version check over the network, unless the package `outdated` seems to be absent."""
    hidden = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("ogb.utils.features")
    finally:
        del sys.modules["outdated"]
        if hidden:
            sys.modules["outdated"] = hidden


def atom_values(field: str) -> list[str]:
    """What each of a field's numbers stands for."""
    values = ogb_features().allowable_features[f"possible_{ATOM_FIELDS[field]}_list"]
    symbol = Chem.GetPeriodicTable().GetElementSymbol
    return [symbol(value) if field == "element" and value != "misc" else str(value) for value in values]


def read_molecules(path: Path, columns: Columns, labelled: bool, usual_label: str = "") -> RawGraphs:
    """With `labelled`, a label column must be found. Without, `usual_label` is a further name to look for."""
    try:
        rows = read_sheet(path, *([name] for name in ([columns.smiles] if columns.smiles else SMILES_NAMES)))
    except SfgdaError as error:
        raise SfgdaError(f"{error}{' --smiles-column names another.' * ('no header' in str(error))}") from None
    if not rows:
        raise SfgdaError(f"{path} has a header and no rows.")
    headings = [name for name in max(rows, key=lambda row: len(row.cells)).cells if name]
    of_smiles = _column(path, headings, columns.smiles, SMILES_NAMES)
    of_label = _column(path, headings, columns.label, ["label", usual_label])
    of_id = _column(path, headings, columns.id, [name for name in ID_NAMES if name != of_label])
    if labelled and not of_label:
        of_label = _only_other(path, [name for name in headings if name not in (of_smiles, of_id)])
    smiles, ids = [row[of_smiles] for row in rows], [row[of_id] if of_id else "" for row in rows]
    atoms, bonds, problems = _parse(smiles)
    if not atoms:
        raise SfgdaError(f"No SMILES in {path} can be read. In row {rows[0].line}: {problems[0]}.")
    sizes = np.array([len(fields) for fields in atoms])
    edges = np.concatenate(bonds).T + np.repeat(np.cumsum(sizes) - sizes, [len(pairs) for pairs in bonds])
    return RawGraphs(
        str(path),
        bare_graphs(edges, sizes),
        ids if any(ids) else list(range(1, len(rows) + 1)),
        [row[of_label] for row in rows] if of_label else None,
        dict(zip(ATOM_FIELDS, np.concatenate(atoms).T)),
        smiles=smiles,
        problems=problems,
        label_column=of_label,
    )


def _column(path: Path, headings: Collection[str], named: str, usual: Sequence[str]) -> str:
    if named and column_name(named) not in headings:
        raise unknown("column", named, headings, f"{path} has {', '.join(headings)}.")
    return column_name(named) or next((name for name in usual if name in headings), "")


def _only_other(path: Path, others: Sequence[str]) -> str:
    if not others:
        raise SfgdaError(f"{path} has no column of labels, and training needs one.")
    if len(others) > 1:
        raise SfgdaError(
            f"The label column of {path} is ambiguous: none is named 'label', and it could be {' or '.join(others)}. "
            "Name it with --label-column (label_column in YAML and Python)."
        )
    return others[0]


def _parse(smiles: Sequence[str]) -> tuple[list[np.ndarray], list[np.ndarray], dict[int, str]]:
    """The atoms and bonds of each readable molecule, and the problem of each other row."""
    atoms, bonds, problems = [], [], {}
    fields_of = ogb_features().atom_to_feature_vector
    with rdBase.BlockLogs():
        for row, text in enumerate(tracked(smiles, "Reading molecules", len(smiles))):
            molecule = _molecule(text)
            if isinstance(molecule, str):
                problems[row] = molecule
                continue
            # By index, which is twice as quick as RDKit's iterators.
            its_atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
            its_bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
            pairs = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in its_bonds]
            atoms.append(np.array([fields_of(atom) for atom in its_atoms], np.uint8))
            bonds.append(np.array(pairs, np.int32).reshape(-1, 2))
    return atoms, bonds, problems


def _molecule(text: str) -> Chem.Mol | str:
    """The molecule, or why there is none."""
    if not text:
        return "the SMILES is empty"
    if len(text) > MOST_SMILES_CHARACTERS:
        return f"the SMILES is longer than the limit of {MOST_SMILES_CHARACTERS:,} characters"
    if not re.fullmatch(r"[!-~]+( \|.*\|)?", text):  # RDKit would read up to there and drop the rest
        return "the SMILES has a space or a character that is not ASCII"
    if (molecule := Chem.MolFromSmiles(text)) is not None:
        return molecule
    unchecked = Chem.MolFromSmiles(text, sanitize=False)
    faults = () if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    return " ".join(faults[0].Message().split()) if faults else "the SMILES has a syntax error"
