"""Serve the protocol: `python -m orsf_ref_conformance backend NAME`, or `solver NAME`."""

import json
import os
import sys

from orsf_ref_conformance.server import SERVER_FACTORIES, Server


def serve_stdin(server: Server) -> None:
    """Respond to each line of standard input. A plugin's own output goes to standard error."""
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as output:
        os.dup2(2, 1)
        for line in sys.stdin:
            print(json.dumps(server.handle_request(json.loads(line))), file=output, flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SERVER_FACTORIES:
        sys.exit("Usage: python -m orsf_ref_conformance {backend,solver} NAME")
    serve_stdin(SERVER_FACTORIES[sys.argv[1]](sys.argv[2]))
