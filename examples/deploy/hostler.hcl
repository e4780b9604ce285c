# The configuration in the image that the Dockerfile builds.

backend "main" {
  url = env("QUEUE_URL")
}

executor "work" {
  plugin = "process"
  # Below the container's limit, so that a greedy job is killed alone.
  workers     = 4
  kill_memory = "200MiB"

  config {
    command = ["cat"] # your program here
  }
}

queue "default" {
  executor = "work"
}

host {
  listen        = ":7420"
  token         = env("API_TOKEN")
  drain_timeout = "25s"
}
