"""The build backend that pip calls, and so pre-commit: a release gets its wheel, and maturin builds anything else."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Mapping

import maturin
import release

# maturin warns when it is not the project's backend.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"

# `prepare_metadata_for_build_wheel` is left out, since maturin's needs Rust. pip then reads the wheel's own metadata.
build_editable = maturin.build_editable
build_sdist = maturin.build_sdist
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    try:
        return release.download_wheel(Path(wheel_directory)).name
    except release.NoWheel as reason:
        print(f"addrlint: building from source: {reason}", file=sys.stderr)
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
