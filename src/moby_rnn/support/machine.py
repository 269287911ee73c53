"""What this process may use of the machine."""

import psutil

from moby_rnn.support.errors import MobyError


def check_memory(needed: float, cure: str) -> None:
    installed = psutil.virtual_memory().total
    if needed > 0.8 * installed:
        raise MobyError(
            f"training would need about {needed / 1e9:.0f} GB of memory and this machine has "
            f"{installed / 1e9:.0f} GB: {cure}"
        )
