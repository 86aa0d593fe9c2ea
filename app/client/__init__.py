"""A typed client for a running service."""

from upriver.app.client.client import Client
from upriver.app.client.served import ServedModel
from upriver.app.client.transport import ServiceError

__all__ = ["Client", "ServedModel", "ServiceError"]
