"""A Numba extension that passes a named tuple between kernels by pointer.

By default Numba passes every field of every array in a tuple as a separate argument: hundreds a
call, which is slow to compile and to run. `address_of(value)` has the same attributes as `value`.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate


class Reference(types.Type):
    """The type of a pointer to a named tuple of type `target`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}Reference")

    @property
    def key(self) -> Any:
        return self.target

    def get_field_type(self, name: str) -> Any:
        """Return the type of attribute `name`. A nested named tuple is a reference too."""
        field_type = self.target[self.target.fields.index(name)]
        return Reference(field_type) if isinstance(field_type, types.NamedTuple) else field_type


@extending.register_model(Reference)
class _ReferenceModel(extending.models.PrimitiveModel):
    def __init__(self, models: Any, reference: Reference) -> None:
        pointer_type = models.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(models, reference, pointer_type)


@extending.infer_getattr
class _ReferenceAttributes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return reference.get_field_type(name)


@extending.lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    is_nested = isinstance(reference.get_field_type(name), Reference)
    return address if is_nested else builder.load(address)


def _address_of(context: Any, target: Any) -> Any:
    """Return a reference to a named tuple, valid until the calling function returns."""

    def copy_to_stack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(target)(target), copy_to_stack


address_of: Any = extending.intrinsic(_address_of)
