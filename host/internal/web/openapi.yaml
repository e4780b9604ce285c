openapi: 3.1.0
info:
  title: Hostler
  version: "1"
  description: Enqueue jobs, and inspect and control queues. What a backend cannot tell is null.
security:
  - token: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Fails if the host is stuck
      security: []
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/OK"}}
        default: {$ref: "#/components/responses/Failure"}
  /readyz:
    get:
      operationId: readiness
      summary: Fails during an outage or a drain
      security: []
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/OK"}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      security: []
      responses:
        "200":
          description: Done
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/jobs:
    post:
      operationId: enqueue
      summary: Enqueue one job, or JSON Lines
      security: [{token: []}, {enqueue_token: []}]
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Job"}}
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Job"}}
      responses:
        "200":
          description: A duplicate, the job that was waited for, or lines that are all stored
          content:
            application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Receipt"}, {$ref: "#/components/schemas/StoredJob"}]}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Receipt"}}
        "201":
          description: Stored
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "202":
          description: Stored, and unfinished when the wait ended
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "207":
          description: Some lines are not stored
          content:
            application/x-ndjson: {schema: {anyOf: [{$ref: "#/components/schemas/Receipt"}, {$ref: "#/components/schemas/Failure"}]}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: This file
      responses:
        "200":
          description: Done
          content:
            application/yaml: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/ping:
    get:
      operationId: ping
      summary: Reach every backend
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Pings"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues:
    get:
      operationId: listQueues
      summary: Count every queue's jobs
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Queues"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}:
    get:
      operationId: showQueue
      summary: Count one queue's jobs
      parameters:
        - $ref: "#/components/parameters/path_queue"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Queue"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/pause:
    post:
      operationId: pauseQueue
      summary: Stop every host from taking its jobs
      parameters:
        - $ref: "#/components/parameters/path_queue"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Paused"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/resume:
    post:
      operationId: resumeQueue
      summary: Undo a pause
      parameters:
        - $ref: "#/components/parameters/path_queue"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Paused"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/clear:
    post:
      operationId: clearQueue
      summary: Delete the ready and delayed jobs
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/progress"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Change"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Step"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/jobs:
    get:
      operationId: listJobs
      summary: A page of the jobs in one state
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/reverse"
        - $ref: "#/components/parameters/brief"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/state"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Page"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/jobs/{id}:
    get:
      operationId: showJob
      summary: One job
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/path_id"
        - $ref: "#/components/parameters/brief"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/StoredJob"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/jobs/{id}/payload:
    get:
      operationId: showPayload
      summary: The payload's bytes
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/path_id"
      responses:
        "200":
          description: Done
          content:
            application/octet-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/jobs/{id}/result:
    get:
      operationId: showResult
      summary: The result's bytes
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/path_id"
      responses:
        "200":
          description: Done
          content:
            application/octet-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: Make a job dead, killing it if it runs
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/path_id"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/dead:
    get:
      operationId: listDead
      summary: A page of dead jobs
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/reverse"
        - $ref: "#/components/parameters/brief"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/error_group"
        - $ref: "#/components/parameters/older_than"
        - $ref: "#/components/parameters/newer_than"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Page"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/dead/summary:
    get:
      operationId: summarizeDead
      summary: Group dead jobs by their last error
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/error_group"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/older_than"
        - $ref: "#/components/parameters/newer_than"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/progress"
        - $ref: "#/components/parameters/reverse"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Summary"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Step"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/dead/selections:
    get:
      operationId: selectDead
      summary: Count dead jobs, and identify them for a later retry or delete
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/error_group"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/older_than"
        - $ref: "#/components/parameters/newer_than"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/progress"
      responses:
        "200":
          description: A line for each selection, and a last line with the result or an error
          content:
            application/x-ndjson: {schema: {anyOf: [{$ref: "#/components/schemas/Selection"}, {$ref: "#/components/schemas/Step"}]}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/dead/retry:
    post:
      operationId: retryDead
      summary: Run dead jobs again; needs a filter, a selection or all
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/error_group"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/older_than"
        - $ref: "#/components/parameters/newer_than"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/progress"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/delay"
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Change"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Step"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/dead/delete:
    post:
      operationId: deleteDead
      summary: Delete dead jobs; needs a filter, a selection or all
      parameters:
        - $ref: "#/components/parameters/path_queue"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/error_group"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/older_than"
        - $ref: "#/components/parameters/newer_than"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/progress"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/dry_run"
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Change"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Step"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/workers:
    get:
      operationId: listWorkers
      summary: The fleet's hosts and their workers
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/stale"
        - $ref: "#/components/parameters/stuck"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Hosts"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/workers/prune:
    post:
      operationId: pruneWorkers
      summary: Remove stale hosts
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Pruned"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/schedules:
    get:
      operationId: listSchedules
      summary: Schedules and their ticks
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Schedules"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/schedules/{name}/fire:
    post:
      operationId: fireSchedule
      summary: Push its job now
      parameters:
        - $ref: "#/components/parameters/path_name"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Fired"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/schedules/{name}/pause:
    post:
      operationId: pauseSchedule
      summary: Stop it on every host
      parameters:
        - $ref: "#/components/parameters/path_name"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Paused"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/schedules/{name}/resume:
    post:
      operationId: resumeSchedule
      summary: Undo a pause
      parameters:
        - $ref: "#/components/parameters/path_name"
      responses:
        "200":
          description: Done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Paused"}}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    enqueue_token: {type: http, scheme: bearer}
  responses:
    Failure:
      description: An error
      content:
        application/json: {schema: {$ref: "#/components/schemas/Failure"}}
  requestBodies:
    Selection:
      description: A line from selectDead, in place of ids and filters
      content:
        application/json: {schema: {$ref: "#/components/schemas/Selection"}}
  parameters:
    path_queue: {name: queue, in: path, required: true, schema: {type: string}}
    path_id: {name: id, in: path, required: true, schema: {type: string}}
    path_name: {name: name, in: path, required: true, schema: {type: string}}
    queue: {name: queue, in: query, description: A declared queue, schema: {type: string}}
    wait: {name: wait, in: query, description: How long to wait for the result; at most 5m, schema: {type: string, examples: [30s, 7d]}}
    state: {name: state, in: query, description: Defaults to ready, schema: {type: string, enum: [delayed, ready, running, done, dead]}}
    cursor: {name: cursor, in: query, description: That of the page before, schema: {type: string}}
    limit: {name: limit, in: query, description: The most jobs; for a page 100 unless set and at most 1000, schema: {type: integer}}
    reverse: {name: reverse, in: query, description: Start from the other end, schema: {type: boolean}}
    brief: {name: brief, in: query, description: Cut payloads and results and history, schema: {type: boolean}}
    id: {name: id, in: query, description: Only these jobs, schema: {type: array, items: {type: string}}}
    error: {name: error, in: query, description: Part of the last error, schema: {type: string}}
    error_group: {name: error_group, in: query, description: Exactly the jobs of this group of the summary, schema: {type: string, pattern: "^[0-9a-f]{12}$"}}
    kind: {name: kind, in: query, description: Only jobs of this kind, schema: {type: string}}
    older_than: {name: older_than, in: query, description: Died longer ago than this, schema: {type: string, examples: [30s, 7d]}}
    newer_than: {name: newer_than, in: query, description: Died within this time, schema: {type: string, examples: [30s, 7d]}}
    all: {name: all, in: query, description: Every dead job that the filters leave, schema: {type: boolean}}
    dry_run: {name: dry_run, in: query, description: Only count, schema: {type: boolean}}
    spread: {name: spread, in: query, description: Make the jobs due evenly over this time, schema: {type: string, examples: [30s, 7d]}}
    delay: {name: delay, in: query, description: Make the first job due after this time, schema: {type: string, examples: [30s, 7d]}}
    progress: {name: progress, in: query, description: Answer with JSON Lines of progress, schema: {type: boolean}}
    stale: {name: stale, in: query, description: Hosts that have fallen silent, schema: {type: boolean}}
    stuck: {name: stuck, in: query, description: Hosts with a job past its timeout, schema: {type: boolean}}
  schemas:
    Job:
      type: object
      properties:
        queue: {type: string}
        id: {type: string}
        unique: {type: string}
        kind: {type: string}
        meta: {type: object, additionalProperties: {type: string}}
        payload: {description: Any JSON value}
        payload_text: {type: string}
        payload_base64: {type: string, contentEncoding: base64}
        delay: {type: string, examples: [30s, 7d]}
        at: {type: string, format: date-time}
        expires: {type: string}
        priority: {type: integer}
        timeout: {type: string, examples: [30s, 7d]}
        max_attempts: {type: integer}
        backoff: {$ref: "#/components/schemas/Backoff"}
        keep: {type: string, examples: [30s, 7d]}
    Backoff:
      type: object
      properties:
        initial: {type: string, examples: [30s, 7d]}
        factor: {type: number}
        max: {type: string, examples: [30s, 7d]}
        jitter: {type: number}
        delays: {type: array, items: {type: string, examples: [30s, 7d]}}
    StoredJob:
      type: object
      allOf: [{$ref: "#/components/schemas/Job"}]
      properties:
        state: {type: string, enum: [delayed, ready, running, done, dead]}
        attempts: {type: integer}
        lost: {type: integer}
        interruptions: {type: integer}
        enqueued: {type: string, format: date-time}
        ready_since: {type: string, format: date-time}
        lease_ends: {type: string, format: date-time}
        kept_until: {type: string, format: date-time}
        died: {type: string, format: date-time}
        started: {type: string, format: date-time}
        finished: {type: string, format: date-time}
        revived: {type: string, format: date-time}
        host: {type: string}
        result: {description: Any JSON value}
        result_text: {type: string}
        result_base64: {type: string, contentEncoding: base64}
        result_truncated: {type: boolean, description: The job produced more output than its stored result holds.}
        errors: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        progress: {$ref: "#/components/schemas/Progress"}
        logs: {type: array, items: {$ref: "#/components/schemas/LogLine"}}
        unreadable: {type: string}
        body_base64: {type: string, contentEncoding: base64}
        body_dropped: {type: boolean}
        headline: {type: string}
        payload_bytes: {type: integer}
        result_bytes: {type: integer}
        cut: {type: boolean}
    Attempt:
      type: object
      properties:
        attempt: {type: integer}
        at: {type: string, format: date-time}
        cause: {type: string}
        error: {type: string}
    Progress:
      type: object
      properties:
        fraction: {type: number}
        message: {type: string}
    LogLine:
      type: object
      properties:
        at: {type: string, format: date-time}
        text: {type: string}
    Page:
      type: object
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/StoredJob"}}
        cursor: {type: [string, "null"]}
    Receipt:
      type: object
      properties:
        line: {type: integer}
        queue: {type: string}
        id: {type: string}
        duplicate: {type: boolean}
    Failure:
      type: object
      properties:
        line: {type: integer}
        error: {$ref: "#/components/schemas/Problem"}
        result: {description: Any JSON value}
    Problem:
      type: object
      properties:
        code: {type: string}
        message: {type: string}
        field: {type: string}
        id: {type: string}
    Step:
      type: object
      properties:
        progress: {description: Any JSON value}
        result: {description: Any JSON value}
        error: {$ref: "#/components/schemas/Problem"}
    OK:
      type: object
      properties:
        ok: {type: boolean}
    Pings:
      type: object
      properties:
        backends: {type: array, items: {$ref: "#/components/schemas/Ping"}}
    Ping:
      type: object
      properties:
        backend: {type: string}
        ok: {type: boolean}
        server: {type: string}
        seconds: {type: number}
        risks: {type: array, items: {type: string}}
        error: {type: string}
    Queues:
      type: object
      properties:
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
    Queue:
      type: object
      properties:
        name: {type: string}
        backend: {type: string}
        ready: {type: [integer, "null"]}
        delayed: {type: [integer, "null"]}
        running: {type: [integer, "null"]}
        done: {type: [integer, "null"]}
        dead: {type: [integer, "null"]}
        oldest_wait_seconds: {type: [number, "null"]}
        workers: {type: [integer, "null"]}
        paused: {type: [boolean, "null"]}
        no_state: {type: boolean}
        error: {type: string}
    Paused:
      type: object
      properties:
        name: {type: string}
        paused: {type: boolean}
    Change:
      type: object
      properties:
        queue: {type: string}
        dry_run: {type: boolean}
        selected: {type: integer}
        changed: {type: integer}
        moved: {type: integer}
        blocked: {type: integer}
    Selection:
      type: object
      required: [selection]
      properties:
        selection: {type: string}
        count: {type: integer}
    Cancelled:
      type: object
      properties:
        queue: {type: string}
        id: {type: string}
        pending: {type: boolean}
    Summary:
      type: object
      properties:
        total: {type: integer}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        ungrouped: {type: integer}
    Group:
      type: object
      properties:
        error_group: {type: string}
        count: {type: integer}
        cause: {type: string}
        error: {type: string}
        headline: {type: string}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
        example_id: {type: string}
        example: {type: string}
    Hosts:
      type: object
      properties:
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}
    Host:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        machine: {type: string}
        pid: {type: integer}
        version: {type: string}
        state: {type: string}
        queues: {type: array, items: {type: string}}
        started: {type: string, format: date-time}
        seen: {type: string, format: date-time}
        stale: {type: boolean}
        done: {type: integer}
        failed: {type: integer}
        dead: {type: integer}
        by_queue: {type: object, additionalProperties: {$ref: "#/components/schemas/Outcomes"}}
        executors: {type: array, items: {$ref: "#/components/schemas/Executor"}}
    Outcomes:
      type: object
      properties:
        done: {type: integer}
        failed: {type: integer}
        dead: {type: integer}
    Executor:
      type: object
      properties:
        name: {type: string}
        queues: {type: array, items: {type: string}}
        max_workers: {type: integer}
        workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        last_replaced: {type: string}
        fault: {type: string, description: "Why its workers cannot start or run jobs, while that lasts."}
    Worker:
      type: object
      properties:
        pid: {type: integer}
        started: {type: string, format: date-time}
        memory: {type: integer}
        jobs_done: {type: integer}
        running: {type: integer}
        jobs: {type: array, items: {$ref: "#/components/schemas/WorkerJob"}}
    WorkerJob:
      type: object
      properties:
        queue: {type: string}
        id: {type: string}
        kind: {type: string}
        attempt: {type: integer}
        started: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
        stuck: {type: boolean}
    Pruned:
      type: object
      properties:
        pruned: {type: integer}
    Schedules:
      type: object
      properties:
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
    Schedule:
      type: object
      properties:
        name: {type: string}
        queue: {type: string}
        cron: {type: string}
        timezone: {type: string}
        state: {type: string}
        paused: {type: boolean}
        added: {type: boolean}
        next: {type: string, format: date-time}
        last: {type: string, format: date-time}
        runs: {type: integer}
        max_runs: {type: integer}
        until: {type: string, format: date-time}
        error: {type: string}
    Fired:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
