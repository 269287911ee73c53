"""The recurrent cells. To add one, write a file like tanh.py and list its class here."""

from typing import Any

from .gru import Gru
from .lstm import Lstm
from .tanh import Tanh

CELLS: dict[str, Any] = {"tanh": Tanh, "gru": Gru, "lstm": Lstm}
