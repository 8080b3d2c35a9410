"""Typed values: what some words mean as a date, a duration, a number or a sum of money."""

from spanread.text.values.dates import day_first
from spanread.text.values.mention import Mention
from spanread.text.values.types import ValueType

__all__ = ["Mention", "ValueType", "day_first"]
