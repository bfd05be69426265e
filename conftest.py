"""No test, nor any process that one starts, may reach Google Cloud or look for credentials for it."""

import os
import socket
from pathlib import Path

# Held but not listening, so a gs:// address is refused at once unless a test has started the emulator.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
_NOWHERE = f"http://127.0.0.1:{_closed.getsockname()[1]}"
_NO_FILE = str(Path(__file__).with_name("no-credentials"))

os.environ.update(
    # gcsfs, without its gRPC client or its probe of the metadata server.
    STORAGE_EMULATOR_HOST=_NOWHERE,
    FSSPEC_GCS='{"token": "anon"}',
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
    GCSFS_NO_TELEMETRY="1",
    EPATH_USE_TF="false",
    # google-auth, which Orbax asks, stops at a named file that is missing.
    GOOGLE_APPLICATION_CREDENTIALS=_NO_FILE,
    CLOUDSDK_CONFIG=_NO_FILE,
    NO_GCE_CHECK="true",
    # TensorStore.
    TENSORSTORE_GCS_BACKEND="gcs",
    TENSORSTORE_GCS_HTTP_URL=_NOWHERE,
    GOOGLE_AUTH_TOKEN_FOR_TESTING="none",
)
