"""Compiles src_c/ and fastcrf/_native/. The rest of the packaging is in pyproject.toml."""

import os
import platform
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

NATIVE = "fastcrf._native"
# Cython's own code for typed memoryviews, which would otherwise be compiled into every module.
SUPPORT = f"{NATIVE}.fastcrf_runtime"
GENERATED = Path("build/generated")
HEADERS = sorted(map(str, Path("src_c").rglob("*.h")))
MSVC = sys.platform == "win32"
PLATFORM = sysconfig.get_platform()
if PLATFORM.endswith("universal2"):
    # python.org's macOS build compiles for two processors at once, and no flags suit both.
    PLATFORM = PLATFORM.replace("universal2", platform.machine())
    os.environ.update(_PYTHON_HOST_PLATFORM=PLATFORM, ARCHFLAGS=f"-arch {platform.machine()}")

# Never -march=native or -ffast-math: a wheel must run anywhere, and -inf and NaN carry meaning.
# Contraction is off so that a sum rounds the same wherever it is inlined.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
FLAGS += ["-falign-loops=64"]  # or an edit elsewhere can move a kernel's speed by a tenth
if MSVC:
    FLAGS = ["/O2", "/std:c11"]  # which brings the standard preprocessor that vector_x86.h expects
FLAGS += os.environ.get("FASTCRF_CFLAGS", "").split()  # unlike CFLAGS, these have the last word
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
# PLATFORM names the operating system's processor, and a 32-bit Python may run on a 64-bit one.
IS_64_BIT = sys.maxsize > 2**32
if IS_64_BIT and PLATFORM.endswith(("x86_64", "amd64")):
    INSTRUCTION_SETS["avx2"] = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["/arch:AVX512"] if MSVC else ["-mavx512f", "-mfma"]
elif IS_64_BIT and PLATFORM.endswith(("aarch64", "arm64")) and not MSVC:
    INSTRUCTION_SETS["neon"] = []
if only := os.environ.get("FASTCRF_BUILD_ISA"):  # for a quick build that stays on this machine
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}


def translate(sources: dict[str, list[str]], **options: str) -> dict[str, str]:
    """Run Cython on the modules' sources, and return each one's C file."""
    modules = cythonize(
        [Extension(name, files) for name, files in sources.items()],
        build_dir=str(GENERATED),
        include_path=[".", "src_c"],
        compiler_directives={
            "language_level": 3,
            "binding": False,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
        **options,
    )
    return {module.name: module.sources[0] for module in modules}


def extension(name: str, source: str, flags: list[str], depends: list[str]) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=["src_c"],
        depends=HEADERS + depends,
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=FLAGS + flags,
    )


def kernel_extension(kernels: str, isa: str, bits: int) -> Extension:
    """The one kernel source under another name, for one instruction set and precision."""
    name = f"{isa}_f{bits}"
    wrapper = Path(kernels).with_name(f"{name}.c")
    text = (
        f"#define FASTCRF_{isa.upper()}\n"
        f"#define FASTCRF_BITS {bits}\n"
        f"#define PyInit_kernels PyInit_{name}\n"
        '#include "kernels.c"\n'
    )
    if not wrapper.exists() or wrapper.read_text() != text:
        wrapper.write_text(text)
    return extension(f"{NATIVE}.{name}", str(wrapper), INSTRUCTION_SETS[isa], [kernels])


(kernels,) = translate({f"{NATIVE}.kernels": ["src_c/kernels.pyx"]}).values()
sources = {
    ".".join(path.with_suffix("").parts): [path.as_posix()]
    for path in sorted(Path("fastcrf/_native").rglob("*.pyx"))
}
modules = translate(sources | {SUPPORT: []}, shared_utility_qualified_name=SUPPORT)
setup(
    ext_modules=[
        *(kernel_extension(kernels, isa, bits) for isa in INSTRUCTION_SETS for bits in (32, 64)),
        *(extension(name, source, [], []) for name, source in modules.items()),
    ],
    options={"build_ext": {"parallel": os.cpu_count()}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
