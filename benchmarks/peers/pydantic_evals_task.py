"""The benchmark's task for pydantic-evals.

Usage: python pydantic_evals_task.py BASE_URL SAMPLE_COUNT CONCURRENCY
"""

import json
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

base_url = sys.argv[1]
sample_count = int(sys.argv[2])
concurrency = int(sys.argv[3])
client = AsyncOpenAI(base_url=base_url, api_key="none")


async def generate_answer(question):
    messages = [{"role": "user", "content": question}]
    reply = await client.chat.completions.create(model="mock", messages=messages)
    return reply.choices[0].message.content.split()[-1]


rows = map(json.loads, Path("sums.jsonl").read_text().splitlines())
cases = [Case(inputs=row["question"], expected_output=str(row["answer"])) for row in rows]
dataset = Dataset(name="sums", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(
    generate_answer, max_concurrency=concurrency, repeat=sample_count, progress=False
)
print(report.averages())
