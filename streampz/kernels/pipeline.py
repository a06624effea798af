"""numba's compiler, less the work that a kernel does not need. A new install waits for the rest."""

import operator
from types import FunctionType
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.core.untyped_passes import InlineClosureLikes
from numba.cpython.builtins import do_minmax
from numba.extending import lower_builtin


def _min() -> None:
    """Stands for `min` of some numbers. numba's own compiles a function for each mix of types."""


def _max() -> None:
    """Likewise for `max`."""


@infer_global(_min)
@infer_global(_max)
class _Extreme(AbstractTemplate):
    def generic(self, numbers: Any, keywords: Any) -> Any:
        if all(isinstance(number, types.Number | types.Boolean) for number in numbers):
            return signature(self.context.unify_types(*numbers), *numbers)


@lower_builtin(_min, types.VarArg(types.Any))
def _lower_min(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return do_minmax(context, builder, call.args, values, operator.lt)


@lower_builtin(_max, types.VarArg(types.Any))
def _lower_max(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return do_minmax(context, builder, call.args, values, operator.gt)


class KernelLibrary(JITCodeLibrary):
    """A kernel is optimised once, with its helpers in it. numba would go over each part three times."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # it unpacks the arguments, in much code and little time
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class HelperLibrary(KernelLibrary):
    """A helper is optimised and made into machine code only as a part of each kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):
    library = KernelLibrary

    def define_pipelines(self) -> list[Any]:
        """Kernels have no closures, and no arithmetic on whole arrays to fuse."""
        (pipeline,) = super().define_pipelines()
        needless = InlineClosureLikes, NopythonRewrites
        pipeline.passes = [(step, text) for step, text in pipeline.passes if step not in needless]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        names = {"min": _min, "max": _max} | function.__globals__
        rebound = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
        return super().compile_extra(rebound)


class HelperCompiler(KernelCompiler):
    library = HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # numba finds a helper's code by its entry point, for which any builtin method can stand.
        handle = result.library.__sizeof__
        self.state.targetctx.insert_user_function(handle, result.fndesc, [result.library])
        return result._replace(entry_point=handle)
