"""An emulator of Google Cloud Storage on loopback."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer
from unittest.mock import patch

from gcp_storage_emulator import server
from gcp_storage_emulator.handlers import buckets, objects
from gcp_storage_emulator.storage import Storage


def get(request, response, storage):
    """The emulator lacks `alt=media` here, and the generation's header. TensorStore reads with both."""
    if request.query.get("alt") != ["media"]:
        return objects.get(request, response, storage)
    objects.download(request, response, storage)
    if response.status < 300:
        found = storage.get_file_obj(request.params["bucket_name"], request.params["object_id"])
        response["x-goog-generation"] = found["generation"]


@contextmanager
def emulated(bucket):
    """Yields the variables that point a new process at it."""
    storage = Storage(use_memory_fs=True)
    buckets.create_bucket(bucket, storage)
    routes = [
        (pattern, {verb: get if action is objects.get else action for verb, action in verbs.items()})
        for pattern, verbs in server.HANDLERS
    ]
    http = HTTPServer(("127.0.0.1", 0), partial(server.RequestHandler, storage), bind_and_activate=False)
    http.request_queue_size = 128
    with patch.object(server, "HANDLERS", routes), http:
        http.server_bind()
        http.server_activate()
        threading.Thread(target=http.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        try:
            yield storage, {"STORAGE_EMULATOR_HOST": url, "TENSORSTORE_GCS_HTTP_URL": url}
        finally:
            http.shutdown()
