"""Runs Harbor's trials on `producer serve`: `harbor run --env slipway_harbor:Environment`."""

from slipway_harbor.client import ServiceError
from slipway_harbor.environment import Environment

__all__ = ["Environment", "ServiceError"]
