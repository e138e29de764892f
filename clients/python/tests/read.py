"""Print what each file means to the client, as a line of JSON, for test/python to compare with the command line."""

import json
import sys

from google.protobuf.json_format import MessageToDict

from muster import InvalidSpec
from muster._manifest import request_of

for path in sys.argv[1:]:
    try:
        print(json.dumps({"request": MessageToDict(request_of(path))}, sort_keys=True))
    except InvalidSpec as error:
        print(json.dumps({"error": str(error)}))
