"""Matches the items of two run files by content where their ids do not identify them.

Without an id column an item's id is its row index, so inserting a row changes the ids after it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from harness.storage.queries import read_changed_items
from harness.storage.records import ItemRow, decode_json
from harness.storage.run_file import RunFile

type _KeyFunction = Callable[[ItemRow], Hashable]


def match_changed_items(base_run: RunFile, new_run: RunFile) -> dict[str, str | None]:
    """Map ids of the new run to the ids of the same questions in the base run, or to None.

    An id that is not in the result names the same question in both runs, if both have it.
    """
    changed = read_changed_items(base_run, new_run)
    matcher = _Matcher(changed.base_items, changed.new_items)
    matcher.match_by_key(attrgetter("prompt", "fields"), allow_duplicates=True)
    matcher.match_by_key(attrgetter("prompt", "id"))
    matcher.match_by_key(attrgetter("prompt"))
    # If no prompt recurs, the template was reworded, and the fields identify the questions.
    if changed.are_all_prompts_changed and not matcher.base_ids:
        matcher.match_by_key(_get_fields_key)
        matcher.match_by_id(_has_same_question_fields)
    return matcher.base_ids | dict.fromkeys(matcher.unmatched_new_items)


class _Matcher:
    def __init__(self, base_items: list[ItemRow], new_items: list[ItemRow]) -> None:
        self.unmatched_base_items = {item.id: item for item in base_items}
        self.unmatched_new_items = {item.id: item for item in new_items}
        self.base_ids: dict[str, str | None] = {}

    def match_by_key(self, get_key: _KeyFunction, allow_duplicates: bool = False) -> None:
        """Match the items that have equal keys; those with a duplicate key in order, if allowed."""
        base_index = _index_ids(self.unmatched_base_items.values(), get_key)
        for key, new_ids in _index_ids(self.unmatched_new_items.values(), get_key).items():
            base_ids = base_index.get(key, [])
            if allow_duplicates or len(base_ids) == len(new_ids) == 1:
                for base_id, new_id in zip(base_ids, new_ids, strict=False):
                    self._add_match(base_id, new_id)

    def match_by_id(self, is_match: Callable[[ItemRow, ItemRow], bool]) -> None:
        """Match the items that have equal ids and satisfy `is_match`."""
        for item_id in self.unmatched_base_items.keys() & self.unmatched_new_items.keys():
            if is_match(self.unmatched_base_items[item_id], self.unmatched_new_items[item_id]):
                self._add_match(item_id, item_id)

    def _add_match(self, base_id: str, new_id: str) -> None:
        del self.unmatched_base_items[base_id]
        del self.unmatched_new_items[new_id]
        self.base_ids[new_id] = base_id


def _index_ids(items: Iterable[ItemRow], get_key: _KeyFunction) -> dict[Hashable, list[str]]:
    ids_by_key = defaultdict(list)
    for item in items:
        ids_by_key[get_key(item)].append(item.id)
    return ids_by_key


def _get_fields_key(item: ItemRow) -> Hashable:
    """Return the fields, or the id of an item that has none."""
    return (item.id,) if item.fields == "{}" else item.fields


def _has_same_question_fields(base_item: ItemRow, new_item: ItemRow) -> bool:
    """Return whether the common fields are equal, except for the field of a corrected gold."""
    base_fields = {name: str(value) for name, value in decode_json(base_item.fields).items()}
    new_fields = {name: str(value) for name, value in decode_json(new_item.fields).items()}
    common_names = [name for name in base_fields if name in new_fields]
    changed_names = [name for name in common_names if base_fields[name] != new_fields[name]]
    if not changed_names:
        return bool(common_names) or not (base_fields and new_fields)
    question_name = max(common_names, key=lambda name: len(base_fields[name]))
    is_relabelled = base_item.gold != new_item.gold and len(changed_names) == 1
    return is_relabelled and question_name not in changed_names
