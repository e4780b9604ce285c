#!/usr/bin/python3
"""A Hostler plugin that greets people, written from docs/protocol.md.

The payload is {"name": "world"}, and may add "wait": SECONDS.
"""

import json
import os
import queue
import signal
import struct
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

import executor_pb2 as pb

MIB = 1 << 20


def greet(job: pb.Job, greeting: str, cancelled: threading.Event) -> pb.Result:
    """Do the work of one job. All the rest of this file is the protocol."""
    try:
        payload = json.loads(job.payload)
        name, wait = str(payload["name"]), float(payload.get("wait", 0))
    except (ValueError, KeyError, TypeError):
        return pb.Result(outcome=pb.OUTCOME_PERMANENT, error=b'the payload must be like {"name": "world"}')
    if cancelled.wait(wait):
        return pb.Result(outcome=pb.OUTCOME_FAILED, error=b"stopped waiting")
    return pb.Result(outcome=pb.OUTCOME_DONE, output=f"{greeting}, {name}".encode()[:MIB])


class Journal:
    """The records of one window."""

    def __init__(self, file: int, sequence: int) -> None:
        self.file, self.sequence, self.offset = file, sequence, 0

    def write(self, ticket: int, kind: bytes, result: bytes = b"") -> None:
        body = struct.pack("<QQc", self.sequence, ticket, kind) + result
        record = struct.pack("<II", len(body), zlib.crc32(body)) + body
        if os.pwrite(self.file, record + bytes(8), self.offset) < len(record) + 8:
            raise OSError("the journal's disk is full")
        self.offset += len(record)


class Executor:
    def __init__(self) -> None:
        self.greeting = "Hello"
        self.journal_file = -1

    def describe(self, _request: pb.DescribeRequest, _context: grpc.ServicerContext) -> pb.Description:
        setting = pb.Setting(name="greeting", type="string", default=json.dumps(self.greeting), doc="What to say.")
        return pb.Description(summary="Greets people, in Python.", settings=[setting], windows=True)

    def configure(self, config: pb.Configuration, _context: grpc.ServicerContext) -> pb.Problems:
        self.greeting = json.loads(config.settings).get("greeting", self.greeting)
        if not self.greeting:
            return pb.Problems(problems=[pb.Problem(setting="greeting", message="cannot be empty")])
        self.journal_file = os.open(config.journal, os.O_WRONLY)
        return pb.Problems()

    def run(self, messages: Iterator[pb.HostMessage], _context: grpc.ServicerContext) -> Iterator[pb.PluginMessage]:
        windows: queue.Queue[pb.Window | None] = queue.Queue()
        cancels: dict[int, threading.Event] = {}

        def listen() -> None:  # on a thread of its own, to hear Cancel while a job runs
            try:
                for message in messages:
                    if message.HasField("window"):
                        cancels.clear()
                        cancels.update({job.ticket: threading.Event() for job in message.window.jobs})
                        windows.put(message.window)
                    elif message.HasField("cancel") and message.cancel.ticket in cancels:
                        cancels[message.cancel.ticket].set()
            finally:
                windows.put(None)

        threading.Thread(target=listen, daemon=True).start()
        while (window := windows.get()) is not None:
            yield pb.PluginMessage(results=self.run_window(window, cancels), ends_window=window.sequence)

    def run_window(self, window: pb.Window, cancels: dict[int, threading.Event]) -> list[pb.Result]:
        journal = Journal(self.journal_file, window.sequence)
        results: list[pb.Result] = []
        for job in window.jobs:
            journal.write(job.ticket, b"S")
            if results and time.clock_gettime_ns(time.CLOCK_MONOTONIC) > window.deadline:
                journal.write(job.ticket, b"B")
                break
            try:
                result = greet(job, self.greeting, cancels[job.ticket])
            except Exception as error:
                result = pb.Result(outcome=pb.OUTCOME_FAILED, error=repr(error).encode()[:4096])
            result.ticket = job.ticket
            journal.write(job.ticket, b"R", result.SerializeToString())
            results.append(result)
            if journal.offset > 16 * MIB:  # so that the results fit in one message
                break
        return results


def main() -> None:
    if os.environ.get("HOSTLER_PLUGIN") != "executor":
        sys.exit("This is a Hostler plugin. Try: hostler plugin exec ./plugin.py '{\"name\": \"world\"}'")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    executor = Executor()
    unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
    service = grpc.method_handlers_generic_handler("hostler.plugin.v1.Executor", {
        "Describe": unary(executor.describe, pb.DescribeRequest.FromString, pb.Description.SerializeToString),
        "Configure": unary(executor.configure, pb.Configuration.FromString, pb.Problems.SerializeToString),
        "Run": stream(executor.run, pb.HostMessage.FromString, pb.PluginMessage.SerializeToString),
    })
    server = grpc.server(ThreadPoolExecutor(), [service], options=[("grpc.max_receive_message_length", 64 * MIB)])
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "socket")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    server.wait_for_termination()  # The host kills a plugin that has ended its Run call.


if __name__ == "__main__":
    main()
