"""The agent's environment. Each sample gets its own instance, whose methods are the tools."""

from harness import ToolError


class Billing:
    def __init__(self) -> None:
        self.accounts = {
            "A-100": {"balance": 135, "late_fee": 15},
            "A-200": {"balance": 80, "late_fee": 0},
            "A-300": {"balance": 350, "late_fee": 40},
        }

    def get_account(self, account_id: str) -> dict[str, int]:
        """Return an account's balance, and the late fee that the balance includes."""
        if account_id not in self.accounts:
            raise ToolError(f"unknown account_id {account_id!r}")
        return self.accounts[account_id]

    def issue_refund(self, account_id: str, amount: int) -> str:
        """Subtract an amount from an account's balance."""
        account = self.get_account(account_id)
        account["balance"] -= amount
        return f"The new balance is {account['balance']}."
