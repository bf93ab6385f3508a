"""Images from undersampled k-space. The peers take 30 steps, with a penalty that suits them."""

import functools
from argparse import Namespace

import numpy as np
from images import Scan, command_entries, grid, phantom, python_entries
from trial import Outcome, Trial


def picture(by_command: bool, trial: Trial) -> Outcome:
    """sketchfit's image is accurate if it is within 1 dB of the peer's, or better."""
    rows = trial.size(tiny=(32, 64), ragged=(65, 160), large=(192, 320))
    shape, coils = (rows, round(rows * trial.random.uniform(0.7, 1.4))), trial.choose([1, 2, 5, 8])
    y, x = grid(shape)
    texture = trial.choose([0, 0.3]) * np.sin(9 * x * y + 7 * x) * np.cos(11 * y)
    scan = Scan(phantom(shape) * (1 + texture), coils)
    program = trial.options.programs / "sketchfit"
    options = Namespace(iterations=[30], penalties=[3e-3], program=program, device=trial.device)
    if by_command:
        entries = command_entries(scan, trial.folder, options)
    else:
        entries = python_entries(scan, options)
    ours = entries.pop(next(iter(entries)))
    outcome = trial.race(f"{shape[0]} x {shape[1]}, {coils} coils", ours, entries, scan.error, 0)
    outcome.tolerance = 1.12 * min(peer.error for peer in outcome.peers)
    return outcome


FEATURES = {
    "image, Python": functools.partial(picture, False),
    "image, command": functools.partial(picture, True),
}
