"""First-order formulas in TPTP's syntax as instances: DAGs in which equal subterms are one node."""

from typing import Any

from lark import Lark, Token, Transformer

from hgbench.data.instances.tagged_graphs import TaggedGraph, Vocabulary

_GRAMMAR = r"""
?formula: unit (CONNECTIVE unit)* -> add_connective
?unit: QUANTIFIER "[" variable ("," variable)* "]" ":" unit -> add_quantifier
     | "~" unit -> add_negation
     | "(" formula ")"
     | term EQUALS term -> add_connective
     | term
?term: variable
     | NUMBER -> add_number
     | SYMBOL ["(" term ("," term)* ")"] -> add_application
variable: VARIABLE -> add_variable

CONNECTIVE: "<=>" | "=>" | "&" | "|"
QUANTIFIER: /!(?!=)/ | "?"
EQUALS: /!=|=(?!>)/
VARIABLE: /[A-Z]\w*/
SYMBOL: /\$?[a-z]\w*/
NUMBER: /\d+/
%ignore /\s+/
"""


class FormulaReader(Transformer):
    """Parse formulas into tagged DAGs.

    A node's tag is its connective, `var`, `number`, or a symbol's first letter with its arity.
    Symbol names only determine which subterms are equal, and are discarded.
    """

    def __init__(self) -> None:
        super().__init__()
        self.tags = Vocabulary()
        self._parser = Lark(
            _GRAMMAR, start="formula", parser="lalr", transformer=self, maybe_placeholders=False
        )
        self._nodes: dict[tuple[str, tuple[int, ...]], int] = {}
        self._node_tags: list[int] = []

    def read(self, formula: str) -> TaggedGraph:
        self._nodes = {}
        self._node_tags = []
        self._parser.parse(formula)
        edges = [(node, child) for (_, children), node in self._nodes.items() for child in children]
        return TaggedGraph.from_sequences(self._node_tags, edges)

    def add_connective(self, children: list[Any]) -> int:
        """Add one n-ary node: TPTP allows an unbracketed chain only of a single connective."""
        if len(children) == 1:
            return int(children[0])
        return self._intern_node(children[1], children[1], children[::2])

    def add_quantifier(self, children: list[Any]) -> int:
        return self._intern_node(children[0], children[0], children[1:])

    def add_negation(self, children: list[int]) -> int:
        return self._intern_node("~", "~", children)

    def add_application(self, children: list[Any]) -> int:
        symbol, *arguments = children
        return self._intern_node(symbol, f"{symbol[0]}/{len(arguments)}", arguments)

    def add_variable(self, children: list[Token]) -> int:
        return self._intern_node(children[0], "var", [])

    def add_number(self, children: list[Token]) -> int:
        return self._intern_node(children[0], "number", [])

    def _intern_node(self, name: str, tag: str, children: list[int]) -> int:
        key = str(name), tuple(children)
        if key not in self._nodes:
            self._nodes[key] = len(self._node_tags)
            self._node_tags.append(self.tags[str(tag)])
        return self._nodes[key]
