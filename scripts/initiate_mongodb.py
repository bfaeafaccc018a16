"""Makes a new server a replica set of one, with the user of HEADRACE_TEST_MONGODB_URL as root."""

import os
import time
from typing import Any
from urllib.parse import urlsplit

from pymongo import MongoClient

url = urlsplit(os.environ["HEADRACE_TEST_MONGODB_URL"])
host = f"{url.hostname}:{url.port}"
client: MongoClient[dict[str, Any]] = MongoClient(host, directConnection=True)
members = [{"_id": 0, "host": host}]
# A test's commit need not wait for the disk.
settings = {
    "_id": "tests",
    "members": members,
    "writeConcernMajorityJournalDefault": False,
}
client.admin.command("replSetInitiate", settings)
deadline = time.monotonic() + 60
while not client.admin.command("hello")["isWritablePrimary"]:
    if time.monotonic() > deadline:
        raise SystemExit("The server did not become primary.")
    time.sleep(0.05)
client.admin.command("createUser", url.username, pwd=url.password, roles=["root"])
