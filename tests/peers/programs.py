"""Runs Wapiti and CRF++, which `make peers` builds into the folder that FASTCRF_PEERS names."""

import os
import subprocess
from pathlib import Path

import pytest


def program(name):
    if not os.environ.get("FASTCRF_PEERS"):
        pytest.skip("FASTCRF_PEERS does not name a folder with wapiti, crf_learn and crf_test")
    return Path(os.environ["FASTCRF_PEERS"]).absolute() / name


def run(command):
    return subprocess.run(list(map(str, command)), capture_output=True, check=True)


def training_command(peer, templates, data, model, options=""):
    """On one thread. CRF++ also writes `model` with .txt after its name, if the options have -t."""
    if peer == "crfpp":
        return [program("crf_learn"), "-p", 1, *options.split(), templates, data, model]
    patterns = ["-p", templates] if templates else []
    return [program("wapiti"), "train", *patterns, *options.split(), data, model]


def tagging_command(peer, model, data):
    start = [program("crf_test")] if peer == "crfpp" else [program("wapiti"), "label"]
    return [*start, "-m", model, data]


def last_column(output):
    """Of each line of some bytes that is not blank."""
    return [line.split()[-1] for line in output.split(b"\n") if line.strip()]
