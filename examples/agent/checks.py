"""The Python scorer of task.yaml."""

from harness import Item, ScoringContext


def check_balance(item: Item, context: ScoringContext) -> bool:
    """Score the environment's final state, whatever the agent claims to have done."""
    account = context.environment.accounts[item.fields["account_id"]]
    return account["balance"] == int(item.fields["expected_balance"])
