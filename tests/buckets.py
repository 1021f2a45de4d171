"""Object stores on 127.0.0.1: moto for S3 and an emulator for Google's, behind a faulty relay."""

import os
import tempfile

KEY, SECRET, TOKEN = "AKIAMADEUPFORTESTS00", "made-up-secret-8f3a1c", "made-up-token-51be07"
_NOWHERE = "http://127.0.0.1:1"
_NO_FILES = tempfile.TemporaryDirectory()


def isolate_clients():
    """Give every client made-up keys and a loopback endpoint, before any library is imported.

    botocore asks the instance's metadata service, or a container's, unless it is told not to, and
    its `auto` defaults ask for the region. google-auth and gcsfs's telemetry ask Google's, and
    gcsfs asks Google when a raw token expires.
    """
    theirs = ("AWS_", "BOTO_", "GOOGLE_", "GCE_", "GCSFS_", "CLOUDSDK_", "FSSPEC_", "S3FS_")
    for name in [name for name in os.environ if name.startswith(theirs)]:
        del os.environ[name]
    absent = os.path.join(_NO_FILES.name, "absent")  # noqa: PTH118
    os.environ.update(
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=_NOWHERE,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_MAX_ATTEMPTS="1",  # under s3fs, which tries five times
        AWS_CONFIG_FILE=absent,
        AWS_SHARED_CREDENTIALS_FILE=absent,
        BOTO_CONFIG=absent,
        CLOUDSDK_CONFIG=absent,
        FSSPEC_CONFIG_DIR=absent,
        FSSPEC_GS_TOKEN=TOKEN,
        FETCH_RAW_TOKEN_EXPIRY="false",
        STORAGE_EMULATOR_HOST=_NOWHERE,
        NO_GCE_CHECK="true",
        GCSFS_NO_TELEMETRY="1",
        no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    )
