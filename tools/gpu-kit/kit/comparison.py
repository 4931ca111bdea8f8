"""Runs a group of probes on the simulator and on the device, and compares every word."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kit import FOLDER
from kit.isolation import Record, UnsupportedError
from kit.probe import FLOATS, Probe, Words, element, input_words, module
from kit.probes import Group


def run(folder: Path, device: str, **variables: str) -> Words:
    command = [f"{FOLDER}/bin/cute-run", "probes.ptx", "X=x.npy", "--save=Y=y.npy"]
    done = subprocess.run(
        [*command, f"--device={device}"],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=30 if device == "gpu" else None,  # the worker's own limit would leave it running
        check=False,
    )
    if done.returncode:
        is_unsupported = "the PTX is for sm_" in done.stderr
        raise (UnsupportedError if is_unsupported else RuntimeError)(done.stderr)
    return np.asarray(np.load(folder / "y.npy"))


def numbers(words: Words, name: str) -> NDArray[np.float64]:
    """The floats in each thread's words."""
    exponent_bits, fraction_bits = FLOATS[name]
    bits = words.view(f"u{element(name)[1] // 8}").astype(np.uint64)
    fraction = (bits & np.uint64(2**fraction_bits - 1)).astype(np.float64) / 2**fraction_bits
    exponent = (bits >> np.uint64(fraction_bits)).astype(np.int64)
    sign, exponent = 1 - 2 * (exponent >> exponent_bits), exponent % 2**exponent_bits
    top = 2**exponent_bits - 1
    power = np.clip(exponent, 1, top - 1) - top // 2
    finite = np.ldexp(fraction + (exponent > 0), power)
    return np.asarray(sign * np.where(exponent < top, finite, np.where(fraction, np.nan, np.inf)))


def differences(probe: Probe, simulated: Words, real: Words) -> NDArray[np.bool_]:
    """For each round and thread, whether the results disagree."""
    name, bits = element(probe.result)
    if name not in FLOATS or bits == 8:
        return np.asarray((simulated != real).any(axis=-1))
    a, b = numbers(simulated, name), numbers(real, name)
    same = (np.isnan(a) & np.isnan(b)) | ((a == b) & (np.signbit(a) == np.signbit(b)))
    if probe.tolerance:
        least_normal = 2.0 ** (2 - 2 ** (FLOATS[name][0] - 1))
        scale = np.maximum(abs(a), 1 if probe.is_absolute else least_normal)
        with np.errstate(invalid="ignore"):
            same |= np.isfinite(a) & (abs(a - b) <= probe.tolerance * scale)
    return np.asarray(~same.all(axis=-1))


def in_hexadecimal(words: Words) -> str:
    return " ".join(f"{word:08x}" for word in words)


def compare(device: str, group: Group) -> Record:
    """On `sim`, a simulator whose approximations err by their whole bound stands in for the GPU."""
    inputs = np.stack([input_words(probe, seed) for seed, probe in enumerate(group.probes)])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "probes.ptx").write_text(module(group.probes, group.target))
        np.save(folder / "x.npy", inputs)
        real = run(folder, device, CUTESIM_APPROX_ERROR="1")
        simulated = run(folder, "sim", CUTESIM_APPROX_ERROR="0")
    disagreements = {}
    for i, probe in enumerate(group.probes):
        places = np.argwhere(differences(probe, simulated[i], real[i]))
        if len(places):
            first = (i, *places[0])
            disagreements[probe.name] = {
                "threads": len(places),
                "first_thread": int(first[-1]),
                "inputs": in_hexadecimal(inputs[first]),
                "simulator": in_hexadecimal(simulated[first]),
                "device": in_hexadecimal(real[first]),
            }
    record = {"status": "right", "probes": len(group.probes), "disagreements": disagreements}
    if disagreements:
        record |= {
            "status": "wrong",
            "message": f"{len(disagreements)}: {', '.join(disagreements)}",
        }
    return record
