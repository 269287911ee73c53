"""How kernels are compiled and chosen by type.

Kernels release the GIL, never allocate and do not check bounds: their callers validate ids and
own the buffers. Compiled code is kept until any file with `kernels.jit import` in it is edited.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler
from numba.extending import intrinsic, overload

from moby_rnn.kernels.cache import Cache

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
    dispatcher._cache = Cache(function)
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
