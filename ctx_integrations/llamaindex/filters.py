"""LlamaIndex's `MetadataFilters` as the filter of an index."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.vector_stores import FilterCondition, MetadataFilter, MetadataFilters

# By the names of `FilterOperator`. `$eq`, `$in` and the rest are the same words in lower case.
_OPPOSITES = {"eq": "ne", "ne": "eq", "in": "nin", "nin": "in"}
_OF_A_LIST = {"any": "$or", "all": "$and"}


def as_filter(filter: Any) -> Any:
    """`MetadataFilters` or one `MetadataFilter` as a mapping. Anything else stays as it is.

    What the index has no operator for becomes an unknown one, which matches nothing and warns.
    """
    return (
        _converted(filter, negated=False) if isinstance(filter, MetadataFilter | MetadataFilters) else filter
    )


def with_plain_filter(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A retriever's arguments with `filter` as a mapping. LlamaIndex's name, `filters`, works too."""
    plain = dict(arguments)
    if (filters := plain.pop("filters", None)) is not None:
        if plain.get("filter") is not None:
            raise ValueError("give filter or filters, and not both: they are two names for one argument")
        plain["filter"] = filters
    return plain | ({"filter": as_filter(plain["filter"])} if "filter" in plain else {})


def _converted(filter: MetadataFilter | MetadataFilters, *, negated: bool) -> dict[str, Any]:
    if isinstance(filter, MetadataFilter):
        return _condition(filter, negated)
    if not filter.filters:
        return {"$or": []} if negated else {}
    # NOT means that none of the parts holds, which is the opposite of OR.
    negated ^= filter.condition == FilterCondition.NOT
    needs_all = filter.condition in (None, FilterCondition.AND)
    parts = [_converted(part, negated=negated) for part in filter.filters]
    return {"$and" if needs_all != negated else "$or": parts}


def _condition(filter: MetadataFilter, negated: bool) -> dict[str, Any]:
    name, key = filter.operator.name.lower(), filter.key
    if negated:
        name = _OPPOSITES.get(name, f"not_{name}")
    values = filter.value if isinstance(filter.value, list) else [filter.value]
    if name in _OF_A_LIST:
        return {_OF_A_LIST[name]: [{key: {"$contains": value}} for value in values]}
    return {key: {f"${name}": values if name in ("in", "nin") else filter.value}}
