"""`orsf compile`: fill the cache of the Numba backend."""

from typing import Any

import click


@click.command("compile")
def compile_backend() -> None:
    """Compile the Numba backend and cache the result, as when building a container image.

    The cache is for this kind of processor. NUMBA_CACHE_DIR sets its directory.
    """
    from orsf_ref.registry import get_backend

    backend: Any = get_backend("numba")
    directories = backend.fill_cache(lambda description: click.echo(f"Compiling {description}."))
    click.echo(f"The cache is complete, in {' and '.join(map(str, directories))}")
