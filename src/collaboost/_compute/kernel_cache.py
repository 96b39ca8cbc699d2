"""Keeping compiled kernels on disk. Numba has no public way to change either rule here."""

import hashlib
from contextlib import suppress
from pathlib import Path

from numba.core.caching import CompileResultCacheImpl, FunctionCache


def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


PACKAGE_DIGEST = _package_digest()


class _NamedByPackage(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba looks at a kernel's own file alone, and misses a change in a function that it calls."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{PACKAGE_DIGEST}"


class KernelCache(FunctionCache):  # type: ignore[misc]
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
