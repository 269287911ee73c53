"""How kernels are compiled, cached on disk and chosen by type.

Kernels release the GIL, never allocate and do not check bounds: their callers validate ids and
own the buffers.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
import platformdirs
from numba.core import caching, codegen, compiler
from numba.extending import intrinsic, overload

Function = Callable[..., Any]
_njit: Function = numba.njit  # its annotations lack options that it has

# Without `_nrt`, array views cost no atomic reference counts. `fastmath` is limited to fused
# multiply-adds, so sums keep their order and NaNs can be seen.
_OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


def _source_digest() -> str:
    """Hash this folder, and every other file of the package that imports this module."""
    here = Path(__file__).parent
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(here.parent.rglob("*.py")):
        source = path.read_bytes()
        if path.parent == here or b"kernels.jit import" in source:
            digest.update(source)
    return digest.hexdigest()[:20]


_DIGEST = _source_digest()
CACHE_DIR = Path(
    os.environ.get("MOBY_RNN_CACHE") or platformdirs.user_cache_dir("moby-rnn"), "kernels", _DIGEST
)


class _Locator(caching._CacheLocator):
    """Files a kernel under the digest of all kernel source.

    Numba's own locators go by the path and the content of one file. They would run old code after
    an edit to a callee elsewhere, and compile again in each temporary copy of the project.
    """

    def __init__(self, function: Function) -> None:
        self._module = function.__module__

    @classmethod
    def from_function(cls, py_func: Function, py_file: str) -> "_Locator":
        return cls(py_func)

    def get_cache_path(self) -> str:
        return str(CACHE_DIR)

    def get_source_stamp(self) -> str:
        return _DIGEST

    def get_disambiguator(self) -> str:
        return self._module


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first loads all of Numba's compiler, which finished code does not need.
        with suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock

        # Unlocked, two processes can give one file name to two signatures. A cache that cannot
        # be written only costs time.
        with suppress(OSError), FileLock(CACHE_DIR / "lock"):
            super().save_overload(sig, data)


class _Part(codegen.JITCodeLibrary):
    """The code of a function that only kernels call, which stays as LLVM code until one does.

    Numba would optimise it and make machine code of it, and do both again for every caller above.
    """

    codegen: Any = SimpleNamespace(set_env=lambda name, env: None)  # no Python objects to refer to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Part(target.codegen(), "part"), *rest)


_PART_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _PartCompiler}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    dispatcher = _njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _njit(**_PART_OPTIONS)(function)


def inline(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return _njit(forceinline=True, **_PART_OPTIONS)(function)


def emitter(function: Function) -> Function:
    """Let kernels call LLVM code. Given types, `function` returns a signature and an emitter."""
    typed: Function = intrinsic(prefer_literal=True)(function)
    return typed


def implements(generic: Function, kind: type) -> Callable[[Function], Function]:
    """Make a function the body of `generic` in kernels, when the first argument is a `kind`.

    `kind` is a named tuple. The choice is made at compile time.
    """

    def register(function: Function) -> Function:
        @overload(generic, jit_options=_PART_OPTIONS | {"forceinline": True}, strict=False)
        def choose(*args: Any) -> Function | None:
            return function if getattr(args[0], "instance_class", None) is kind else None

        return function

    return register
