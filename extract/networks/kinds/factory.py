"""FILE.py:FACTORY: a user's function that builds their network."""

import inspect
import sys
from contextlib import redirect_stdout

from ...data.encodings import PICKLE_SUFFIXES
from ...data.text import pickle_refusal
from ...support.errors import RoleRulesError
from ...support.usercode import describe_failure, load_function, source_file
from ..checked import CheckedNetwork
from ..site import Setup
from . import NetworkKind


def _load(reference: str, device: str, setup: Setup) -> CheckedNetwork:
    if reference.endswith(PICKLE_SUFFIXES):
        raise RoleRulesError(
            f"{pickle_refusal(reference)} For a network, write a function that builds it, "
            "and name that as FILE.py:FACTORY."
        )
    with redirect_stdout(sys.stderr):
        factory = load_function(reference)
        try:
            takes_device = "device" in inspect.signature(factory).parameters
            network = factory(device=device) if takes_device else factory()
            if device != "cpu" and not takes_device and hasattr(network, "to"):
                network = network.to(device)
        except Exception as error:
            raise RoleRulesError(f"{reference} failed: {describe_failure(error)}") from error
    return CheckedNetwork(network, reference)


KIND = NetworkKind(
    matches=lambda name: ".py:" in name, load=_load, files=lambda n: [source_file(n)]
)
