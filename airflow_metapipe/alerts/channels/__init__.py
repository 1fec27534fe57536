"""Sends a notice to Slack, Teams, a webhook or a mailbox."""

from airflow_metapipe.alerts.channels.delivery import deliver
from airflow_metapipe.alerts.channels.notice import Notice

__all__ = ["Notice", "deliver"]
