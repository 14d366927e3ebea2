"""The Python scorers of task.yaml."""

import re

from harness import Item, ScoringContext


def check_retrieval(item: Item, context: ScoringContext) -> bool:
    """Return whether the application retrieved the document that contains the answer."""
    return item.fields["document_id"] in context.metadata["document_ids"]


def check_citations(reply: str, context: ScoringContext) -> bool:
    """Return whether `reply` cites only documents that the application retrieved."""
    cited_ids = re.findall(r"\[(\d+)\]", reply)
    return set(cited_ids) <= set(context.metadata["document_ids"])
