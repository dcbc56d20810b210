"""Operations in terms of layers, shared by the importers. Nothing here knows a file format."""

from ferrule.formats.lowering.context import ImportBuilder, Lowering, blaming, refuse_operators

__all__ = ["ImportBuilder", "Lowering", "blaming", "refuse_operators"]
