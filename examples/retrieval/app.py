"""A small retrieval-augmented application: `--backend examples/retrieval/app.py:answer`."""

import json
import re
from pathlib import Path

DOCUMENTS = json.loads(Path(__file__).with_name("documents.json").read_bytes())
RETRIEVED_DOCUMENT_COUNT = 2


def extract_keywords(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))


def retrieve_documents(question: str) -> list[str]:
    """Return the ids of the documents that share the most keywords with `question`."""
    keywords = extract_keywords(question)

    def count_shared_keywords(document_id: str) -> int:
        return len(keywords & extract_keywords(DOCUMENTS[document_id]))

    ranked_ids = sorted(DOCUMENTS, key=count_shared_keywords, reverse=True)
    return ranked_ids[:RETRIEVED_DOCUMENT_COUNT]


def answer(prompt: str) -> dict:
    """Quote the best document. A real application would pass the documents to a model here.

    `text` is the reply. The harness stores every other key, and gives it to scorers as metadata.
    """
    document_ids = retrieve_documents(prompt)
    best_id = document_ids[0]
    return {"text": f"{DOCUMENTS[best_id]} [{best_id}]", "document_ids": document_ids}
