"""Keeping compiled kernels on disk. Numba has no public way to change any rule here."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache


def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


PACKAGE_DIGEST = _package_digest()


class _NamedByPackage(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba looks at a kernel's own file alone, and misses a change in a function that it calls."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{PACKAGE_DIGEST}"


class _Folder(FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs a compilation, and nothing more."""

    _impl_class = _NamedByPackage

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self._forget()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._forget()  # The index is written first, and may now point at another's code.

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _without_write_check(locator: type) -> type[_Folder]:
    unchecked = type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
    naming = type("_Naming", (_NamedByPackage,), {"_locator_classes": [unchecked]})
    return type("_ReadOnlyFolder", (_Folder,), {"_impl_class": naming})


_UNCHECKED_FOLDERS = list(map(_without_write_check, _NamedByPackage._locator_classes))


def _read_only_folders(function: Callable[..., object]) -> Iterator[_Folder]:
    for kind in _UNCHECKED_FOLDERS:
        with suppress(RuntimeError):  # This kind of place does not apply.
            folder = kind(function)
            if os.access(folder.cache_path, os.R_OK) and not os.access(folder.cache_path, os.W_OK):
                yield folder


class KernelCache(NullCache):  # type: ignore[misc]
    """Numba passes over a folder that it cannot write to, though an image may have it filled."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._writable = NullCache()
        with suppress(RuntimeError):  # Numba found no folder that it can write to.
            self._writable = _Folder(function)
        self._folders = [self._writable, *_read_only_folders(function)]

    def load_overload(self, sig: object, target_context: object) -> object:
        found = (folder.load_overload(sig, target_context) for folder in self._folders)
        return next((each for each in found if each is not None), None)

    def save_overload(self, sig: object, data: object) -> None:
        self._writable.save_overload(sig, data)
