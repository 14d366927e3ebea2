"""A rule-based substitute for a model, so that the example runs without an API key."""

import json
import re

from harness import Reply, Request


def build_tool_call_reply(name: str, **arguments: object) -> Reply:
    return Reply(text="", tool_calls=[{"id": name, "name": name, "arguments": arguments}])


class RuleBasedModel:
    """Looks up the account in the request, and refunds its late fee if it has one."""

    capabilities = ("tools",)

    async def complete(self, request: Request) -> Reply:
        account_id = re.findall(r"A-\d+", request.prompt)[0]
        results = [message["content"] for message in request.messages if message["role"] == "tool"]
        if not results:
            return build_tool_call_reply("get_account", account_id=account_id)
        late_fee = json.loads(results[0])["late_fee"]
        if late_fee == 0:
            return Reply(text="This account has no late fee.")
        if len(results) == 1:
            return build_tool_call_reply("issue_refund", account_id=account_id, amount=late_fee)
        return Reply(text=f"I refunded {late_fee}. {results[-1]}")
