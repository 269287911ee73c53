"""The recurrent cells. To add one, write a file like tanh.py and list its class here."""

from typing import Any

from moby_rnn.models.recurrent.cells.gru import Gru
from moby_rnn.models.recurrent.cells.lstm import Lstm
from moby_rnn.models.recurrent.cells.tanh import Tanh

CELLS: dict[str, Any] = {"tanh": Tanh, "gru": Gru, "lstm": Lstm}
