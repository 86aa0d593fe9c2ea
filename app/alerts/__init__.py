"""From an alert to a named cause: Prometheus in, incidents out. See docs/alerts.md.

responder                  What a serving process runs. Start here
webhook, intake            Alertmanager's alerts, filed under incidents
jobs, polling, diagnoser   Which incidents are due, and the loop that takes them
investigator               One attempt, from the `prometheus` that `config` names
labels, diagnosis          The alerted nodes, and the model's answer with its `evidence`
slack, summary             The outgoing message
store, schemas, export     Reading, confirming and exporting incidents
history, record            What training fetches; the demo's incident
"""
