from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OUTCOME_DONE: Outcome
OUTCOME_FAILED: Outcome
OUTCOME_PERMANENT: Outcome
OUTCOME_SNOOZE: Outcome
OUTCOME_UNSPECIFIED: Outcome

class Cancel(_message.Message):
    __slots__ = ["ticket"]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ticket: int
    def __init__(self, ticket: _Optional[int] = ...) -> None: ...

class Configuration(_message.Message):
    __slots__ = ["check_only", "executor", "jobs_per_process", "journal", "scratch", "settings", "targets"]
    CHECK_ONLY_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    JOBS_PER_PROCESS_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    check_only: bool
    executor: str
    jobs_per_process: int
    journal: str
    scratch: str
    settings: bytes
    targets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, settings: _Optional[bytes] = ..., executor: _Optional[str] = ..., targets: _Optional[_Iterable[str]] = ..., jobs_per_process: _Optional[int] = ..., journal: _Optional[str] = ..., scratch: _Optional[str] = ..., check_only: bool = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Description(_message.Message):
    __slots__ = ["cancel_before_shutdown", "default_jobs_per_process", "default_kill_memory", "kinds", "max_jobs_per_process", "settings", "summary", "windows"]
    CANCEL_BEFORE_SHUTDOWN_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_JOBS_PER_PROCESS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_KILL_MEMORY_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    MAX_JOBS_PER_PROCESS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    WINDOWS_FIELD_NUMBER: _ClassVar[int]
    cancel_before_shutdown: bool
    default_jobs_per_process: int
    default_kill_memory: int
    kinds: _containers.RepeatedScalarFieldContainer[str]
    max_jobs_per_process: int
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    summary: str
    windows: bool
    def __init__(self, settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., kinds: _Optional[_Iterable[str]] = ..., windows: bool = ..., default_jobs_per_process: _Optional[int] = ..., max_jobs_per_process: _Optional[int] = ..., default_kill_memory: _Optional[int] = ..., summary: _Optional[str] = ..., cancel_before_shutdown: bool = ...) -> None: ...

class Drain(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class FollowUp(_message.Message):
    __slots__ = ["job", "payload", "relay"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    RELAY_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    payload: bytes
    relay: bool
    def __init__(self, job: _Optional[bytes] = ..., payload: _Optional[bytes] = ..., relay: bool = ...) -> None: ...

class HostMessage(_message.Message):
    __slots__ = ["cancel", "drain", "window"]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    cancel: Cancel
    drain: Drain
    window: Window
    def __init__(self, window: _Optional[_Union[Window, _Mapping]] = ..., cancel: _Optional[_Union[Cancel, _Mapping]] = ..., drain: _Optional[_Union[Drain, _Mapping]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ["attempt", "id", "kind", "meta", "payload", "queue", "ticket", "timeout"]
    class MetaEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    id: str
    kind: str
    meta: _containers.ScalarMap[str, str]
    payload: bytes
    queue: str
    ticket: int
    timeout: int
    def __init__(self, ticket: _Optional[int] = ..., id: _Optional[str] = ..., queue: _Optional[str] = ..., kind: _Optional[str] = ..., payload: _Optional[bytes] = ..., meta: _Optional[_Mapping[str, str]] = ..., attempt: _Optional[int] = ..., timeout: _Optional[int] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ["log", "output_tail", "progress", "stop_host", "ticket"]
    LOG_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TAIL_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    STOP_HOST_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    log: bytes
    output_tail: bytes
    progress: Progress
    stop_host: str
    ticket: int
    def __init__(self, ticket: _Optional[int] = ..., log: _Optional[bytes] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., stop_host: _Optional[str] = ..., output_tail: _Optional[bytes] = ...) -> None: ...

class PluginMessage(_message.Message):
    __slots__ = ["ends_window", "notes", "results", "worked"]
    ENDS_WINDOW_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    WORKED_FIELD_NUMBER: _ClassVar[int]
    ends_window: int
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    worked: int
    def __init__(self, notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., ends_window: _Optional[int] = ..., worked: _Optional[int] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ["message", "setting"]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SETTING_FIELD_NUMBER: _ClassVar[int]
    message: str
    setting: str
    def __init__(self, setting: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Problems(_message.Message):
    __slots__ = ["problems"]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    def __init__(self, problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["fraction", "message"]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    fraction: float
    message: str
    def __init__(self, fraction: _Optional[float] = ..., message: _Optional[str] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ["delay", "error", "follow_ups", "interrupted", "notes", "out_of_memory", "outcome", "output", "output_truncated", "retire", "ticket", "used_scratch"]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_UPS_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    OUT_OF_MEMORY_FIELD_NUMBER: _ClassVar[int]
    RETIRE_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    USED_SCRATCH_FIELD_NUMBER: _ClassVar[int]
    delay: int
    error: bytes
    follow_ups: _containers.RepeatedCompositeFieldContainer[FollowUp]
    interrupted: bool
    notes: int
    out_of_memory: bool
    outcome: Outcome
    output: bytes
    output_truncated: bool
    retire: bool
    ticket: int
    used_scratch: bool
    def __init__(self, ticket: _Optional[int] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., output: _Optional[bytes] = ..., error: _Optional[bytes] = ..., delay: _Optional[int] = ..., follow_ups: _Optional[_Iterable[_Union[FollowUp, _Mapping]]] = ..., used_scratch: bool = ..., retire: bool = ..., notes: _Optional[int] = ..., interrupted: bool = ..., output_truncated: bool = ..., out_of_memory: bool = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ["default", "doc", "name", "required", "type"]
    DEFAULT_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    default: str
    doc: str
    name: str
    required: bool
    type: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., required: bool = ..., default: _Optional[str] = ..., doc: _Optional[str] = ...) -> None: ...

class Window(_message.Message):
    __slots__ = ["deadline", "jobs", "sequence"]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    deadline: int
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    sequence: int
    def __init__(self, sequence: _Optional[int] = ..., deadline: _Optional[int] = ..., jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ...) -> None: ...

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
