"""Times the MySQL load into a warehouse on S3, beside the same load into the data directory."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow.fs

import cases
import databases
from lakes import REGION, Bucket, new_bucket
from loads import OURS, print_table, take_turns
from measure import positive
from product import Job

ON_S3 = "Headrace on S3"
PREFIX = "warehouse"
TARGET = 1.5


def main() -> None:
    options = parse_options()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    print(
        f"TLS off, {len(os.sched_getaffinity(0))} cores, medians of {options.rounds} rounds. "
        "Every load's checksum is compared with its source's. The store shares those cores, "
        "and its CPU time and memory are not counted."
    )
    with (
        databases.created(*urls) as (mysql, postgres),
        tempfile.TemporaryDirectory(dir=options.scratch) as folder,
        new_bucket() as bucket,
    ):
        case = cases.mysql(cases.Data(mysql, postgres, Path(folder).resolve(), options.rows))
        case = replace(
            case,
            jobs={OURS: case.jobs[OURS], ON_S3: in_bucket(case.jobs[OURS], bucket)},
            peers={},
            # A prefix serves one installation, and each turn starts a new one.
            prepare=partial(bucket.files().delete_dir_contents, bucket.name),
        )
        turns = take_turns(case, options.binary.resolve(), options.rounds, options.scratch)
    print(f"\n{case.title}, {case.expected[0]:,} rows\n")
    print_table(turns)
    pairs = zip(turns[ON_S3], turns[OURS], strict=True)
    ratio = median(remote.cost.seconds / local.cost.seconds for remote, local in pairs)
    print(f"\nOn S3 the load takes {ratio:.2f} times as long. The target is at most {TARGET}.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def in_bucket(job: Job, bucket: Bucket) -> Job:
    path = f"{bucket.name}/{PREFIX}"
    variables = {
        "HEADRACE_WAREHOUSE": f"s3://{path}",
        "AWS_ENDPOINT_URL": bucket.endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": bucket.key,
        "AWS_SECRET_ACCESS_KEY": bucket.secret,
    }

    def fetch(folder: Path) -> None:
        files = bucket.files()
        for file in files.get_file_info(pyarrow.fs.FileSelector(path, recursive=True)):
            if file.is_file:
                copy = folder / Path(file.path).relative_to(path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(files.open_input_file(file.path).read())

    return replace(job, server_variables=variables, fetch_warehouse=fetch)


if __name__ == "__main__":
    main()
