# An agent that is scored on the final state of its environment. To run it without an API key:
#   harness run examples/agent/task.yaml --backend examples/agent/rule_based_model.py:RuleBasedModel
# For a real model, replace --backend with --model PROVIDER/MODEL.
data: requests.csv
system: You are a billing agent. Look up the account first, and refund only its late fee.
prompt: "{{ request }}"
tools: billing.py:Billing
max_steps: 5
scorers:
  balance: {type: python, function: "checks.py:check_balance"}
  looked_up: {type: tool_used, name: get_account}
