"""The task for `answer: judge`."""

from harness.ask import Ask
from harness.item import Item
from harness.scorers.judge import ask_judge, build_judge_prompt, read_verdict
from harness.tables.row import Row
from harness.task import Outcome
from harness.taskfile.file_task import FileTask
from harness.taskfile.rows import create_item_row
from harness.taskfile.scorers import build_judged_item


class JudgedTask(FileTask):
    """A task whose replies a second model scores by a rubric."""

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        assert self.spec.judge
        reply = (await self.solve(item, ask)).strip()
        if not reply:
            return Outcome()
        rubric = self._render_rubric(create_item_row(item))
        item = build_judged_item(self.spec, item)
        scale = self.spec.judge.scale
        prompt = build_judge_prompt(item, reply, rubric, scale)
        return Outcome(score=read_verdict(await ask_judge(ask, prompt, item), scale))

    def _prepare_item(self, item: Item, row: Row) -> None:
        self._render_rubric(row)  # raises for an unknown column before any call is made

    def _render_rubric(self, row: Row) -> str:
        assert self._templates.rubric
        return self._templates.rubric.render(row)
