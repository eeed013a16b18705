"""HTTPS. A file that is of no use is an error: the server never falls back to plain HTTP."""

import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from kcpp._errors import RequestError


def tls_context(files: Sequence[str]) -> ssl.SSLContext:
    """`files` are the certificate and its key, or one file with both."""
    paths = [Path(file).expanduser() for file in files]

    def refuse_passphrase() -> NoReturn:
        raise RequestError(f"the key in {paths[-1]} has a passphrase. Give one without.", "ssl")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        for path in paths:
            path.open("rb").close()  # OpenSSL would not say which file
        context.load_cert_chain(paths[0], paths[-1], refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise RequestError(f"the key in {paths[-1]} is not that of the certificate in {paths[0]}.", "ssl") from None
        cause = f" ({error.reason})" if error.reason else ""
        problem = f"needs a certificate and then its key, in PEM form, and did not find them in {', '.join(files)}"
        raise RequestError(f"{problem}{cause}.", "ssl") from None
    except OSError as error:
        raise RequestError(f"cannot read {error.filename}: {error.strerror}.", "ssl") from None
    return context
