"""How kernels are compiled and chosen by type.

Kernels release the GIL, never allocate and do not check bounds: their callers validate ids and
own the buffers. Compiled code is kept until any file with `kernels.jit import` in it is edited.
"""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import llvmlite.binding
import numba
from numba.core import cgutils, codegen, compiler
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from moby_rnn.kernels.cache import LINKS, Cache

Function = Callable[..., Any]
_njit: Function = numba.njit  # its annotations lack options that it has

# Without `_nrt`, array views cost no atomic reference counts. There is no `fastmath`, so LLVM may
# neither reorder nor fuse anything, and every processor rounds alike.
_OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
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


def kernel(function: Function) -> Any:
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


def shared(*kinds: Any) -> Callable[[Function], Function]:
    """Compile a large function once for all kernels, which then call it by its address."""

    def define(function: Function) -> Function:
        name, dispatcher = f"moby_rnn_shared_{function.__name__}", kernel(function)

        @cache
        def link() -> None:
            dispatcher.compile(kinds)
            code = dispatcher.overloads[kinds]
            address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
            llvmlite.binding.add_symbol(name, address)

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            kind = context.call_conv.get_function_type(sig.return_type, kinds)
            callee = cgutils.get_or_insert_function(builder.module, kind, name)
            return context.call_conv.call_function(builder, callee, sig.return_type, kinds, args)[1]

        def typer(a: Any, b: Any, c: Any, d: Any, e: Any = None, f: Any = None) -> Any:
            link()
            return numba.none(*kinds)

        LINKS[name] = link
        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(emit)
        return function

    return define
