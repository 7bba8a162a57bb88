"""Molecules and reactions as instances, through RDKit: elements and bond types are the tags."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from hgbench.core.errors import HGBenchError, require_extra
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.instances.tagged_graphs import (
    TaggedGraph,
    Vocabulary,
    build_hierarchical_graph,
    compute_disjoint_union,
)

_BOND_TYPES = {1.0: "single", 1.5: "aromatic", 2.0: "double", 3.0: "triple"}
_SIDES = ("reactant", "agent", "product")
MAX_ATOM_COUNT = 20_000
"""RDKit's ring perception takes more than linear time."""
_MAX_CANONICAL_ATOM_COUNT = 2_000
"""RDKit's atom ranking takes up to cubic time, and its SMILES writer overflows the stack."""
CXSMILES_EXTENSION = r" +\|[^|\n]*\|"
_SMILES = re.compile(rf"[!-~]+(?:{CXSMILES_EXTENSION})?")


class InvalidMoleculeError(HGBenchError):
    """A molecule or reaction cannot be read completely. The message is the cause."""


class Compound(NamedTuple):
    key: str
    """The canonical SMILES or, for a macromolecule, a digest. Equal compounds have equal keys."""
    graph: TaggedGraph


class Reaction(NamedTuple):
    reactants: tuple[Compound, ...]
    agents: tuple[Compound, ...]
    products: tuple[Compound, ...]

    @property
    def key(self) -> frozenset[tuple[str, ...]]:
        """A key that is equal for equal reactions, regardless of direction."""
        return frozenset(
            tuple(sorted(compound.key for compound in side))
            for side in (self.reactants, self.products)
        )


def is_reaction(smiles: str) -> bool:
    """Return whether `smiles` has a reaction arrow, which the dative bond `->` is not."""
    return ">" in smiles.partition("|")[0].replace("->", "")


class MoleculeReader:
    """Parse molecules and reactions, caching each distinct compound."""

    def __init__(self) -> None:
        require_extra("rdkit", "molecules")
        from rdkit import Chem, rdBase

        self._chem = Chem
        self._block_logs = rdBase.BlockLogs
        self.elements = Vocabulary()
        self.bonds = Vocabulary()
        self._compounds: dict[str, Compound] = {}

    def try_parse_compound(self, smiles: str) -> Compound | None:
        """Return the result of `parse_compound`, or None if `smiles` is invalid."""
        with suppress(InvalidMoleculeError):
            return self.parse_compound(smiles)
        return None

    def parse_compound(self, smiles: str) -> Compound:
        """Parse a SMILES or CXSMILES, or raise `InvalidMoleculeError`."""
        if smiles not in self._compounds:
            self._compounds[smiles] = self._create_compound(self._parse_smiles(smiles))
        return self._compounds[smiles]

    def parse_reaction(self, smiles: str) -> Reaction:
        """Parse `reactants>agents>products`, or raise `InvalidMoleculeError`."""
        from rdkit.Chem.rdChemReactions import ReactionFromSmarts

        if not is_reaction(smiles):
            raise InvalidMoleculeError("expected a reaction, as in most rows")
        if " " in smiles:
            smiles = re.sub(r" *([>.]) *(?!\|| )", r"\1", smiles)
        _check_characters(smiles)
        if smiles.count(">") == 2 and not re.search(r" |->|(?:^|[.>])\(", smiles):
            # Without extension, dative bond or group, the cache can skip repeated compounds.
            components = (filter(None, side.split(".")) for side in smiles.split(">"))
            return Reaction(*(tuple(map(self.parse_compound, side)) for side in components))
        with self._translate_errors():
            reaction = ReactionFromSmarts(smiles, useSmiles=True)
            sides = reaction.GetReactants(), reaction.GetAgents(), reaction.GetProducts()
            return Reaction(*(self._convert_templates(side) for side in sides))

    def parse_mol_block(self, block: str) -> Compound:
        """Parse a V2000 or V3000 molfile, or raise `InvalidMoleculeError`.

        Atoms are in the order of the result's `key`, for which `parse_compound` then returns it.
        """
        molecule = self._parse_text(self._chem.MolFromMolBlock, block, "connection table")
        if not molecule.GetNumAtoms():
            raise InvalidMoleculeError("it has no atoms")
        key = self._compute_key(molecule)
        if key not in self._compounds:
            if molecule.HasProp("_smilesAtomOutputOrder"):
                order = re.findall(r"\d+", molecule.GetProp("_smilesAtomOutputOrder"))
                molecule = self._chem.RenumberAtoms(molecule, list(map(int, order)))
            self._compounds[key] = Compound(key, self.convert_molecule(molecule))
        return self._compounds[key]

    def compute_skeleton_key(self, smiles: str) -> str | None:
        """Return a key that ignores charges and stereochemistry, or None if `smiles` is invalid."""
        from rdkit.Chem.MolStandardize.rdMolStandardize import Uncharger

        with suppress(InvalidMoleculeError), self._block_logs():
            molecule = Uncharger().uncharge(self._parse_smiles(smiles))
            return str(self._chem.MolToSmiles(molecule, isomericSmiles=False))
        return None

    def convert_molecule(self, molecule: Any) -> TaggedGraph:
        """Convert an RDKit molecule to a graph tagged with elements and bond types."""
        atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
        # A dative bond has order 1: RDKit itself makes some single bonds to metals dative, and
        # which ones can depend on the atom order.
        bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        return TaggedGraph.from_sequences(
            [self.elements[atom.GetSymbol()] for atom in atoms],
            [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds],
            [self.bonds[_BOND_TYPES.get(bond.GetBondTypeAsDouble(), "other")] for bond in bonds],
        )

    def build_molecule_graph(
        self, molecules: Sequence[TaggedGraph], **fields: Any
    ) -> HierarchicalGraph:
        return build_hierarchical_graph(molecules, self.elements, self.bonds, **fields)

    def build_reaction_graph(
        self, reactions: Sequence[Reaction], **fields: Any
    ) -> HierarchicalGraph:
        """Build one instance of all molecules per reaction, tagging nodes by side and element."""
        tags = Vocabulary()
        codes_by_side = np.array(
            [[tags[f"{side} {element}"] for element in self.elements] for side in _SIDES], np.int32
        )
        instances = [
            compute_disjoint_union(
                [
                    compound.graph._replace(node_tags=codes[compound.graph.node_tags])
                    for codes, side in zip(codes_by_side, reaction, strict=True)
                    for compound in side
                ]
            )
            for reaction in reactions
        ]
        return build_hierarchical_graph(instances, tags, self.bonds, **fields)

    def _create_compound(self, molecule: Any) -> Compound:
        return Compound(self._compute_key(molecule), self.convert_molecule(molecule))

    def _compute_key(self, molecule: Any) -> str:
        if _is_large(molecule):
            return f"macromolecule-{hashlib.sha256(molecule.ToBinary()).hexdigest()[:16]}"
        return str(self._chem.MolToSmiles(molecule))

    def _convert_templates(self, templates: Sequence[Any]) -> tuple[Compound, ...]:
        """Convert one side of an RDKit reaction, whose molecules are not sanitised."""
        molecules = [self._sanitise_molecule(template) for template in templates]
        return tuple(
            self._create_compound(molecule) for molecule in molecules if molecule.GetNumAtoms()
        )

    def _sanitise_molecule(self, molecule: Any) -> Any:
        """Finish as `MolFromSmiles` does, but skip the stereochemistry of a macromolecule."""
        if (atom_count := molecule.GetNumAtoms()) > MAX_ATOM_COUNT:
            raise InvalidMoleculeError(
                f"it has {atom_count:,} atoms; the limit is {MAX_ATOM_COUNT:,}"
            )
        molecule = self._chem.RemoveHs(molecule, updateExplicitCount=True)
        if not _is_large(molecule):
            self._chem.AssignStereochemistry(molecule, cleanIt=True)
        return molecule

    def _parse_smiles(self, smiles: str) -> Any:
        if is_reaction(smiles):
            raise InvalidMoleculeError("expected a molecule, as in most rows, but got a reaction")
        _check_characters(smiles)
        return self._parse_text(self._chem.MolFromSmiles, smiles, "SMILES")

    def _parse_text(self, parse: Any, text: str, format_name: str) -> Any:
        """Call the RDKit function `parse`, which reports failure only by returning None."""
        with self._translate_errors():
            # An atom takes at least a line of a molfile, or a character of a SMILES.
            may_be_large = (text.count("\n") or len(text)) > _MAX_CANONICAL_ATOM_COUNT
            if may_be_large and (molecule := parse(text, sanitize=False)) and _is_large(molecule):
                return self._sanitise_molecule(molecule)
            if (molecule := parse(text)) is not None:
                return molecule
            if (molecule := parse(text, sanitize=False)) is not None:
                self._chem.SanitizeMol(molecule)
        raise InvalidMoleculeError(f"the {format_name} has a syntax error or an unknown element")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with self._block_logs():
                yield
        except (ValueError, RuntimeError) as error:
            raise InvalidMoleculeError(" ".join(str(error).split())[:200]) from error


def _check_characters(smiles: str) -> None:
    """Reject what RDKit would ignore: text after whitespace, and non-ASCII characters."""
    if not smiles:
        raise InvalidMoleculeError("it is empty")
    match = _SMILES.match(smiles)
    if remainder := smiles[match.end() if match else 0 :]:
        raise InvalidMoleculeError(
            f"a SMILES has no whitespace or non-ASCII character, but got {remainder[:40]!a}"
        )


def _is_large(molecule: Any) -> bool:
    return bool(molecule.GetNumAtoms() > _MAX_CANONICAL_ATOM_COUNT)
