# Every argument, with a value that is not its default.
backend "main" {
  url          = "memory:"
  prefix       = "app"
  auto_migrate = false
}

backend "legacy" {
  url   = "broker:"
  state = "main"
}

executor "resize" {
  plugin           = "./bin/resize"
  args             = ["-n", 2]
  sha256           = "ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB"
  dir              = "work"
  user             = "www"
  env              = { CITY = "Zürich", UNSET = null }
  pass_env         = []
  workers          = "3"
  jobs_per_process = 4
  timeout          = "1d12h"
  kill_grace       = "0s"
  kill_memory      = "1.5GiB"
  targets          = ["tube"]

  rotate {
    max_jobs   = 5
    max_age    = "0s"
    max_idle   = "1s"
    max_memory = "256 MB"
  }
}

queue "images" {
  backend      = "main"
  executor     = "resize"
  order        = "lifo"
  priority     = -2
  weight       = 3
  lease        = "5s"
  max_attempts = 0
  max_lost     = 0
  keep_done    = "1d"
  keep_dead    = "720h"
  concurrency  = 20
  rate         = "100/m"
  on_done      = "tube"
  on_failure   = "tube"
  on_dead      = "tube"

  backoff {
    initial = "1h"
    factor  = 1.5
    jitter  = 0
  }
}

queue "tube" {
  backend = "legacy"
  format  = "raw"
  source  = "old"
  verify  = "off"

  backoff {
    delays = ["1s", "1m"]
  }
}

schedule "nightly" {
  cron         = "30 2 * * *"
  timezone     = "Europe/Berlin"
  grace        = "1h"
  overlap      = true
  until        = "2030-01-01T00:00:00+01:00"
  max_runs     = 10
  queue        = "images"
  kind         = "k"
  meta         = { n = 1 }
  unique       = "u"
  priority     = 7
  delay        = "1s"
  expires      = "1h"
  timeout      = "1m"
  max_attempts = 2
  payload_text = <<-TEXT
    één
    twee
  TEXT

  backoff {}
}

signing {
  keys = ["0123456789abcdef0123456789abcdef"]
}

host {
  name          = "one"
  drain_timeout = "1m"

  rotate {
    max_jobs = 9
  }
}
